"""Fills the arrays and addresses that scripts pass."""

import contextlib
import ctypes
import math
import sys
from collections.abc import Iterator
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np

from feedline._interface.support import TensorInfo, as_torch, bytes_at, inspect_output, is_torch
from feedline.compat.rocal._constants import MemoryType
from feedline.compat.rocal._devices import Devices, has_gpu
from feedline.compat.rocal._memory import assign, dtype_of


def is_address(buffer: Any) -> bool:
    return isinstance(buffer, ctypes.c_void_p | Integral) and not isinstance(buffer, bool)


@contextlib.contextmanager
def filling(
    buffer: Any,
    shape: tuple[int, ...],
    dtype: Any,
    memory_type: Any = None,
    devices: Devices | None = None,
    takes_bytes: bool = False,
) -> Iterator[Any]:
    """Checks the buffer, and yields a view of it: NumPy's on the host, and PyTorch's on a device.

    Without a `memory_type`, an array may lie anywhere and an address is the host's.
    """
    dtype, count = np.dtype(dtype), math.prod(shape)
    on_host = _means_host(memory_type, devices)
    if is_address(buffer):
        address = int((buffer.value or 0) if isinstance(buffer, ctypes.c_void_p) else buffer)
        if address <= 0:
            raise ValueError(f"the buffer's address is {address}")
        info = TensorInfo(address, shape, (), dtype, on_host is not False)
    else:
        if isinstance(buffer, bytes | bytearray | memoryview | ctypes.Array):
            buffer = np.asarray(memoryview(buffer))
        info = inspect_output("the buffer", buffer)
        as_bytes = takes_bytes and str(info.dtype) == "uint8"
        if str(info.dtype) != str(dtype) and not as_bytes:
            raise TypeError(f"the buffer must hold {dtype}, not {info.dtype}")
        if math.prod(info.shape) != (needed := count * dtype.itemsize if as_bytes else count):
            raise ValueError(
                f"the buffer must hold {needed:,} values, for the shape {shape}, "
                f"but it has the shape {info.shape}"
            )
        if on_host not in (None, info.on_host):
            where = "host" if info.on_host else "device"
            raise ValueError(
                f"the memory type is {memory_type!r}, but the buffer is on the {where}"
            )
    if info.on_host:
        yield bytes_at(info.address, count * dtype.itemsize).view(dtype).reshape(shape)
    elif not has_gpu():
        raise ValueError("the buffer is said to be on a device, and there is no GPU")
    elif is_torch(buffer):
        if not buffer.is_cuda:
            raise ValueError(f"the buffer must be on the host or a GPU, not on {buffer.device}")
        yield buffer.detach().view(shape)
    else:
        yield (view := _on_device(info.address, shape, dtype))
        # Its owner may read it on any stream.
        sys.modules["torch"].cuda.current_stream(view.device).synchronize()


def fill(
    buffer: Any,
    values: Any,
    memory_type: Any = None,
    devices: Devices | None = None,
    takes_bytes: bool = False,
) -> None:
    shape = tuple(values.shape)
    with filling(buffer, shape, dtype_of(values), memory_type, devices, takes_bytes) as out:
        assign(out, values)


def _means_host(memory_type: Any, devices: Devices | None) -> bool | None:
    if memory_type is None:
        return None
    on_device = MemoryType.parse("the memory type", memory_type) == MemoryType.DEVICE_MEMORY
    return not on_device or (devices is not None and devices.device_is_host)


def _on_device(address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    interface = {"data": (address, False), "shape": shape, "typestr": dtype.str, "version": 2}
    try:
        return as_torch(SimpleNamespace(__cuda_array_interface__=interface))
    except RuntimeError as error:
        raise ValueError(
            f"the address {address:#x} is said to be on a device, but no GPU has it; "
            "pass the array itself, or types.HOST_MEMORY"
        ) from error
