"""Mean images, in the format of `mx.nd.save`."""

import math
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from feedline import DataError
from feedline._interface.support import files, write_whole

_LIST = struct.pack("<QQQ", 0x112, 0, 1)
_OLD_MARK, _MARK, _NUMPY_MARK = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_CPU, _FLOAT32 = 1, 0
_NAME = b"mean_img"


def load_mean(location: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Reads a mean image, which must have this shape. Raises DataError."""
    with files.reading(location) as file:
        content = file.read()
    try:
        stored, start = _read_header(content)
    except (struct.error, ValueError):
        cause = "it is not one dense float32 array saved by MXNet; delete it to have it made anew"
        raise DataError(cause, location) from None
    if stored != shape:
        cause = f"the mean image has the shape {stored}, but data_shape is {shape}"
        raise DataError(f"{cause}; delete it to have it made anew", location)
    if len(content) < start + 4 * math.prod(shape):
        raise DataError("it is cut short; delete it to have it made anew", location)
    return np.frombuffer(content, "<f4", math.prod(shape), start).astype(np.float32).reshape(shape)


def save_mean(path: Path, mean: NDArray[np.float32]) -> None:
    """Writes a mean image atomically. Raises DataError."""
    header = struct.pack("<IiI3qiii", _MARK, 0, 3, *mean.shape, _CPU, 0, _FLOAT32)
    names = struct.pack("<QQ", 1, len(_NAME)) + _NAME
    try:
        write_whole(path, _LIST + header + mean.astype("<f4").tobytes() + names)
    except OSError as error:
        raise DataError(f"the mean image cannot be written: {error.strerror}", path) from error


def _read_header(content: bytes) -> tuple[tuple[int, ...], int]:
    """Returns the array's shape, and where its values start."""
    at = len(_LIST)

    def take(layout: str) -> tuple[int, ...]:
        nonlocal at
        values = struct.unpack_from(f"<{layout}", content, at)
        at += struct.calcsize(f"<{layout}")
        return values

    (mark,) = take("I")
    storage = take("i")[0] if mark in (_MARK, _NUMPY_MARK) else 0
    # The oldest form has no mark, and starts with its rank.
    shape = take(f"{take('I')[0]}q" if mark in (_OLD_MARK, _MARK, _NUMPY_MARK) else f"{mark}I")
    if not content.startswith(_LIST) or storage != 0 or take("iii")[2] != _FLOAT32:
        raise ValueError
    return shape, at
