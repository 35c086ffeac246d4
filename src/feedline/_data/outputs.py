"""Checks the buffers that a caller gives to be filled."""

import ctypes
import math
from typing import Any

import numpy as np

from feedline._data.frameworks import is_jax, is_torch
from feedline._data.tensors import TensorInfo, inspect
from feedline._errors import TensorBatchError
from feedline._types import Bytes


def inspect_output(name: str, buffer: Any) -> TensorInfo:
    """Describes an output buffer, and refuses one that cannot be filled in place."""
    try:
        info = inspect(buffer)
    except TensorBatchError:
        raise TypeError(
            f"{name} must be a NumPy, PyTorch or DLPack array, not a {type(buffer).__name__}"
        ) from None
    if _is_read_only(buffer):
        raise ValueError(f"{name} is read-only")
    stride = 0 if isinstance(info.dtype, str) else info.dtype.itemsize
    stride = 2 if str(info.dtype) == "bfloat16" else stride
    for length, found in zip(reversed(info.shape), reversed(info.strides), strict=True):
        if length > 1 and stride and found != stride and math.prod(info.shape):
            raise ValueError(
                f"{name} must be contiguous, but has the shape {info.shape} "
                f"and the strides {info.strides}"
            )
        stride *= length
    return info


def bytes_at(address: int, size: int) -> Bytes:
    """Returns a view of host memory, which does not keep its owner alive."""
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


def _is_read_only(buffer: Any) -> bool:
    if isinstance(buffer, np.ndarray):
        return not buffer.flags.writeable
    if is_torch(buffer) or not hasattr(buffer, "__dlpack__"):
        return False
    try:
        buffer.__dlpack__()
    except BufferError:  # the oldest kind of capsule cannot say so, and is therefore refused
        return True
    return is_jax(buffer)
