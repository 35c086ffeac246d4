"""Decodes single images."""

from typing import Any

import numpy as np

from feedline.compat.mxnet import _pictures
from feedline.compat.mxnet._failures import as_mxnet_errors
from feedline.compat.mxnet.ndarray import NDArray

__all__ = ["imdecode"]


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """A file's bytes as a uint8 array of (height, width, channels). EXIF is ignored, as in MXNet.

    Args:
        flag: 1 for three channels, 0 for one.
        to_rgb: False gives BGR.
        out: an array of the result's shape, to be filled and returned.
    """
    if isinstance(buf, NDArray | np.ndarray):
        buf = np.asarray(buf, np.uint8).tobytes()
    if not isinstance(buf, bytes | bytearray | memoryview):
        raise ValueError(f"buf must be bytes or an array of them, not a {type(buf).__name__}")
    with as_mxnet_errors("imdecode"):
        pixels = _pictures.decode(bytes(buf), flag, exif=False)
        if not to_rgb:
            pixels = _pictures.swap_red_and_blue(pixels)
        if out is None:
            return NDArray(pixels)
        if out.shape != pixels.shape:
            raise ValueError(f"out has the shape {out.shape}, and the image {pixels.shape}")
    np.asarray(out)[...] = pixels
    return out
