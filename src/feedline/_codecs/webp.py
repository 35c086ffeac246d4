"""Decodes plain WebP files with Pillow's libwebp, and without the copies of Pillow's own path."""

import functools
import struct
from typing import Any

import numpy as np

from feedline._codecs.options import MAX_PIXELS, DecodeOptions
from feedline._codecs.pillow import PillowImage
from feedline._codecs.private_pillow import pillow, plugin
from feedline._types import Bytes

_HEADER_BYTES = 30
_SIDE = (1 << 14) - 1


class WebPImage:
    """A still picture without alpha or metadata, whose size is in its first bytes."""

    deep = False
    orientation = 1

    def __init__(self, data: bytes, options: DecodeOptions, height: int, width: int) -> None:
        self._data, self._options = data, options
        self.height, self.width = height, width
        self.truncated = False

    @classmethod
    def open(cls, data: bytes, options: DecodeOptions) -> "WebPImage | None":
        """None for a file that needs all of Pillow."""
        height, width = _plain_size(data)
        is_taken = 0 < height * width <= options.max_pixels and options.mode == "RGB"
        return cls(data, options, height, width) if is_taken and _library() else None

    def padded_pixels(self) -> Bytes:
        """HWC, with an unused fourth channel."""
        try:
            frame, _ = _library().WebPAnimDecoder(self._data).get_next()
        except OSError:  # for which Pillow's own path has the words
            image = PillowImage(self._data, self._options)
            pixels, self.truncated = image.padded_pixels(), image.truncated
            return pixels
        return np.frombuffer(frame, np.uint8).reshape(self.height, self.width, 4)


@functools.cache
def _library() -> Any:
    """None if Pillow was built without it."""
    with pillow(MAX_PIXELS):
        return getattr(plugin("WebP"), "_webp", None)


def _plain_size(data: bytes) -> tuple[int, int]:
    """Zeros unless it is a whole file in the simple format, lossy or lossless, and has no alpha."""
    if len(data) < _HEADER_BYTES or not data.startswith(b"RIFF"):
        return 0, 0
    length, kind, first, bits = struct.unpack_from("<I8s4xBI", data, 4)
    if length + 8 > len(data):
        return 0, 0
    if kind == b"WEBPVP8 " and data[23:26] == b"\x9d\x01\x2a":
        width, height = struct.unpack_from("<HH", data, 26)
        return height & _SIDE, width & _SIDE
    if kind == b"WEBPVP8L" and first == 0x2F and not bits >> 28:
        return (bits >> 14 & _SIDE) + 1, (bits & _SIDE) + 1
    return 0, 0
