"""The functions of `fn`. Each adds a node to the current graph."""
