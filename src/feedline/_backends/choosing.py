"""Chooses the back end from a loader's `device`, `backend` and `framework`."""

import re
from typing import Any, Literal, TypeAlias

from feedline import _checks
from feedline._backends.base import Backend
from feedline._backends.cpu import CpuBackend
from feedline._data.frameworks import FrameworkName

BackendName: TypeAlias = Literal["auto", "cpu", "gpu"]


def open_backend(device: Any, backend: BackendName, framework: FrameworkName | None) -> Backend:
    """Checks the loader's arguments, and returns the back end for them."""
    # The kernels may become the default once `make gpu-check` has passed on a card.
    use_kernels = _checks.choice("backend", backend, ("auto", "cpu", "gpu")) == "gpu"
    name = str(device)
    if name == "cpu":
        if use_kernels:
            raise ValueError('backend="gpu" needs a GPU device; pass device="cuda" too')
        return CpuBackend("numpy" if framework is None else framework)
    if not re.fullmatch(r"cuda(:(0|[1-9]\d*))?", name):
        raise ValueError(f'device must be "cpu", "cuda" or such as "cuda:1", not {device!r}')
    if framework not in (None, "torch"):
        raise ValueError(
            f"batches on {name} are PyTorch tensors, so framework cannot be {framework!r}; "
            "leave out one of device and framework"
        )
    _checks.import_extra("torch", "gpu")
    from feedline._backends.gpu.backend import GpuBackend

    return GpuBackend(name, use_kernels)
