"""A loader's way to a GPU."""

import re
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from feedline import _checks

if TYPE_CHECKING:
    from feedline._backends.gpu.backend import Gpu

Backend: TypeAlias = Literal["auto", "cpu", "gpu"]


def open_gpu(device: Any, backend: Backend, framework: str | None) -> "Gpu | None":
    """None for the CPU."""
    # The kernels may become the default once `make gpu-check` has passed on a card.
    use_kernels = _checks.choice("backend", backend, ("auto", "cpu", "gpu")) == "gpu"
    name = str(device)
    if name == "cpu":
        if use_kernels:
            raise ValueError('backend="gpu" needs a GPU device; pass device="cuda" too')
        return None
    if not re.fullmatch(r"cuda(:(0|[1-9]\d*))?", name):
        raise ValueError(f'device must be "cpu", "cuda" or such as "cuda:1", not {device!r}')
    if framework not in (None, "torch"):
        raise ValueError(
            f"batches on {name} are PyTorch tensors, so framework cannot be {framework!r}; "
            "leave out one of device and framework"
        )
    _checks.import_extra("torch", "gpu")
    from feedline._backends.gpu.backend import Gpu

    return Gpu(name, use_kernels)
