"""Which PNG files the native decoder takes. Pillow decodes the others, and judges all damage."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._codecs.options import DecodeOptions
from feedline._types import Bools, Ints


class PngHeaders(NamedTuple):
    """A column for each property of a batch's files. Sizes are 0 where there is no such PNG."""

    heights: Ints
    widths: Ints
    channels: Ints
    bits: Ints
    orientations: Ints
    # Whether one grey level or colour is declared transparent.
    keyed: Ints

    @classmethod
    def of(cls, blobs: _native.Blobs) -> "PngHeaders":
        table = np.empty((len(cls._fields), len(blobs)), np.int64)
        _native.describe_pngs(blobs, table)
        return cls(*table)

    def within(self, max_pixels: int) -> Bools:
        pixels = self.heights * self.widths
        return (pixels > 0) & (pixels <= min(max_pixels, 2**62))

    def native_images(self, options: DecodeOptions) -> Bools:
        """The rows that can be images without Pillow."""
        taken = self.within(options.max_pixels)
        if options._as_opencv:
            taken &= (options.mode == "RGB") & (self.bits <= 8) & (self.orientations == 1)
        # Pillow has its own ways to match a transparent colour.
        shows_alpha = options.mode == "RGBA" or options.background is not None
        taken &= (self.keyed == 0) | ((self.bits <= 8) & (not shows_alpha))
        return taken

    def images(self, rows: Ints) -> dict[int, "PngImage"]:
        kinds = _IMAGES[self.bits[rows] // 16, self.orientations[rows]]
        return dict(zip(rows.tolist(), kinds.tolist(), strict=True))


class PngImage:
    """Stands for any file that the native threads decode, and that has this depth and turn."""

    def __init__(self, deep: bool, orientation: int) -> None:
        self.deep, self.orientation = deep, orientation


_IMAGES = np.array([[PngImage(deep, turn) for turn in range(9)] for deep in (False, True)])


def decode(data: bytes, shape: tuple[int, ...], bits: int) -> NDArray[Any] | None:
    """The numbers of a file with this `_native.png_layout`, or None if it is irregular."""
    values = np.empty(shape, np.uint16 if bits == 16 else np.uint8)
    return values if _native.decode_png(data, values.reshape(-1).view(np.uint8)) else None
