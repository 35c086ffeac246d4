from feedline._backends.to_tensor import to_tensor

__all__ = ["to_tensor"]
