"""The loader: the order of samples, their sharing among ranks, and passes over them."""
