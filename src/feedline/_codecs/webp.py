"""Decodes plain WebP files by calling the libwebp that Pillow has loaded.

Pillow takes every file for an animation, and copies it through three canvases.
"""

import ctypes
import functools
import struct
from typing import Any

import numpy as np

from feedline._codecs.options import MAX_PIXELS, DecodeOptions
from feedline._codecs.pillow import PillowImage
from feedline._codecs.private_pillow import pillow, plugin
from feedline._types import Bytes

# The container's length, the format, the length of its one chunk, and how that begins.
_HEADER = struct.Struct("<4sI8sI10s")
_SIDE = (1 << 14) - 1


class WebPImage:
    """A still picture without alpha or metadata, whose size is in its first bytes."""

    deep = truncated = False
    orientation = 1

    def __init__(self, data: bytes, options: DecodeOptions, height: int, width: int) -> None:
        self._data, self._options = data, options
        self.height, self.width = height, width

    @classmethod
    def open(cls, data: bytes, options: DecodeOptions) -> "WebPImage | None":
        """None for a file that needs Pillow."""
        height, width = _plain_size(data)
        is_taken = 0 < height * width <= options.max_pixels and options.mode == "RGB"
        return cls(data, options, height, width) if is_taken and _decoder() else None

    def padded_pixels(self) -> Bytes:
        """HWC, with an unused fourth channel."""
        out = np.empty((self.height, self.width, 4), np.uint8)
        if _decoder()(self._data, len(self._data), out.ctypes.data, out.size, 4 * self.width):
            return out
        # Pillow says what is wrong with it.
        return PillowImage(self._data, self._options).padded_pixels()


@functools.cache
def _decoder() -> Any:
    """None if Pillow was built without libwebp, or has it linked in privately."""
    with pillow(MAX_PIXELS):
        module = getattr(plugin("WebP"), "_webp", None)
    if function := module and getattr(ctypes.CDLL(module.__file__), "WebPDecodeRGBAInto", None):
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        function.argtypes, function.restype = [pointer, size, pointer, size, ctypes.c_int], pointer
    return function


def _plain_size(data: bytes) -> tuple[int, int]:
    """Zeros unless it is a whole file of one chunk, lossy or lossless, and has no alpha."""
    if len(data) < _HEADER.size:
        return 0, 0
    magic, length, kind, chunk, start = _HEADER.unpack_from(data)
    if magic != b"RIFF" or not len(data) == 8 + length == 20 + chunk + chunk % 2:
        return 0, 0
    if kind == b"WEBPVP8 " and start[3:6] == b"\x9d\x01\x2a":
        width, height = struct.unpack("<HH", start[6:])
        return height & _SIDE, width & _SIDE
    bits = int.from_bytes(start[1:5], "little")
    if kind == b"WEBPVP8L" and start[0] == 0x2F and not bits >> 28:
        return (bits >> 14 & _SIDE) + 1, (bits & _SIDE) + 1
    return 0, 0
