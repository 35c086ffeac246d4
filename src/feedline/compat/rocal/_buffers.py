"""Fills the arrays and addresses that scripts pass."""

import contextlib
import ctypes
import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._containers.outputs import bytes_at, inspect_output
from feedline._containers.tensors import TensorInfo
from feedline.compat.rocal._constants import MemoryType
from feedline.compat.rocal._devices import Devices, has_gpu, upload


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
) -> Iterator[NDArray[Any]]:
    """Checks the buffer, and yields a host array whose contents end up in it.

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
    elif has_gpu():
        yield (staged := np.empty(shape, dtype))
        upload(staged, info)
    else:
        raise ValueError("the buffer is said to be on a device, and there is no GPU")


def fill(buffer: Any, values: NDArray[Any], *where: Any, takes_bytes: bool = False) -> None:
    """`where` are the memory type and the devices."""
    memory_type, devices = where or (None, None)
    with filling(buffer, values.shape, values.dtype, memory_type, devices, takes_bytes) as out:
        out[...] = values


def _means_host(memory_type: Any, devices: Devices | None) -> bool | None:
    if memory_type is None:
        return None
    on_device = MemoryType.parse("the memory type", memory_type) == MemoryType.DEVICE_MEMORY
    return not on_device or (devices is not None and devices.fell_back)
