"""MXNet's exception."""

__all__ = ["MXNetError"]


class MXNetError(RuntimeError):
    """A wrong argument, or data that cannot be loaded. In that case it is a `fl.DataError` too."""
