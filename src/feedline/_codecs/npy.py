"""Reads .npy files from their bytes."""

import io
import math
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

MAGIC = np.lib.format.MAGIC_PREFIX


def read_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the type. Raises ValueError."""
    npy = np.lib.format
    try:
        old = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            file
        )
    except Exception as error:  # NumPy's parser fails in many ways on damaged bytes
        raise ValueError(f"it is not a .npy file ({error})") from None
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are not loaded; save an array of numbers")
    return shape, fortran, dtype


def view(data: bytes) -> NDArray[Any]:
    """The array, read-only and without a copy unless its bytes have to be swapped."""
    file = io.BytesIO(data)
    shape, fortran, dtype = read_header(file)
    if file.tell() + math.prod(shape) * dtype.itemsize > len(data):
        raise ValueError(f"it is too short for the shape {shape}")
    array = np.ndarray(shape, dtype, data, file.tell(), order="F" if fortran else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
