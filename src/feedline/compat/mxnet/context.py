"""MXNet's names for devices. Arrays are always in host memory."""

from typing import Self

from feedline._interface.support import _checks

__all__ = ["Context", "cpu", "cpu_pinned", "current_context", "gpu", "num_gpus"]

_TYPES = ("cpu", "gpu", "cpu_pinned", "cpu_shared")


class Context:
    """A device's type and number. Any can be named, but no array can be put on a GPU."""

    def __init__(self, device_type: "str | Context", device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id = device_type.device_id
            device_type = device_type.device_type
        self.device_type: str = _checks.choice("device_type", device_type, _TYPES)
        self.device_id: int = device_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.device_type, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Self:
        require_host(self)
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def cpu(device_id: int = 0) -> Context:
    """Returns the context of host memory."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """Returns the context of pinned memory, which is ordinary host memory here."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """Returns the name of a GPU, on which no array can be put."""
    return Context("gpu", device_id)


def current_context() -> Context:
    """Returns `cpu()`."""
    return cpu()


def num_gpus() -> int:
    """Returns 0, since arrays cannot be put on a GPU."""
    return 0


def require_host(context: Context | None) -> None:
    if not isinstance(context, Context | None):
        raise TypeError(f"a context must be one such as mx.cpu(), not {context!r}")
    if context is not None and context.device_type == "gpu":
        raise NotImplementedError(
            f"feedline's MXNet arrays cannot be put on {context}; hand the array to your "
            "framework, as in torch.from_dlpack(array).cuda()"
        )
