"""Copies and allocations that work on NumPy arrays and on pinned or GPU tensors alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._interface.engine import BufferPool
from feedline._interface.support import Framework, inspect, is_torch, memory_owner, torch_dtype


def dtype_of(values: Any) -> np.dtype[Any]:
    return np.dtype(inspect(values).dtype)


def empty_beside(values: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """Allocates an array in the same kind of memory as `values`."""
    if not is_torch(values):
        return np.empty(shape, dtype)
    return values.new_empty(shape, dtype=torch_dtype(dtype), pin_memory=values.is_pinned())


def assign(out: Any, values: Any) -> None:
    """Copies `values` into `out`. Only a copy within a GPU is asynchronous."""
    if is_torch(out) or is_torch(values):
        adopt = Framework("torch").adopt
        adopt(out).copy_(adopt(values))
    else:
        out[...] = values


def beside(out: Any, values: Any) -> Any:
    """Returns the values on the device of `out`."""
    return Framework("torch").adopt(values).to(out.device) if is_torch(out) else as_numpy(values)


def on_host(values: Any) -> Any:
    if not is_torch(values) or values.is_cpu:
        return values
    # Pinned memory is recycled, and the card writes it many times as fast as fresh pages.
    return values.new_empty(values.shape, device="cpu", pin_memory=True).copy_(values)


def as_numpy(values: Any) -> NDArray[Any]:
    array: NDArray[Any] = on_host(values).numpy() if is_torch(values) else values
    return array


def as_pinned(values: Any, pinned: BufferPool) -> Any:
    """Returns the values in pinned memory, without a copy if they fill a block of `pinned`."""
    if is_torch(values):
        return on_host(values)
    if values.dtype.kind not in "biufc" or not values.size:
        return values
    # PyTorch keeps a block from reuse during a script's upload only if its own tensor is uploaded.
    is_pinned = is_torch(owner := memory_owner(values))
    block = owner if is_pinned else memory_owner(pinned.take(values.nbytes))
    tensor = block.view(torch_dtype(values.dtype)).view(values.shape)
    if not is_pinned:
        tensor.numpy()[...] = values
    return tensor
