"""Stand-ins for other libraries' data loading. They translate arguments and results only."""

__all__ = ["mxnet", "rocal"]
