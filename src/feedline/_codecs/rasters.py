"""Refuses rasters: valid files that hold more than a picture of 8 bits can carry."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._codecs import tiff
from feedline._codecs.options import Undecodable
from feedline._signatures import Signature

_CODESTREAM = b"\xff\x4f\xff\x51"
# Resampling in float32 overshoots by about this much.
_ROUNDING = 1e-6


def refuse_extra_planes(data: bytes) -> None:
    """Refuses bands beyond colour and alpha, and stacks of pages."""
    if Signature.TIFF.matches(data):
        pages = tiff.pages(data)
        if first := next(pages, None):
            _refuse_bands(first.bands, first.picture_bands)
            if first.holds_volume or not all(page.accompanies(first) for page in pages):
                raise _raster("it is a TIFF stack of several pages", "choose the page")
    elif Signature.JPEG_2000.matches(data) and (start := data.find(_CODESTREAM)) >= 0:
        (bands,) = struct.unpack_from(">H", data, start + 40)
        # A JP2 file declares its alpha in a "cdef" box, as it does the rare CMYK in "colr".
        may_have_alpha = not start or b"cdef" in data[:start]
        is_cmyk = b"colr\1\0\0\0\0\0\x0c" in data[:start]
        _refuse_bands(bands, 4 if is_cmyk else (3 if bands > 2 else 1) + may_have_alpha)


def refuse_unknown_range(values: NDArray[Any], bits: int) -> None:
    """Refuses numbers whose type does not say which is black and which is white."""
    remedy = "scale all files by one range"
    if values.dtype.kind != "f":
        if bits > 16:
            raise _raster(f"it holds {bits}-bit integers, whose range is unknown", remedy)
    elif np.isnan(low := values.min()):
        raise _raster("its floats include NaN, which is outside the range 0 to 1", "fill the gaps")
    elif low < -_ROUNDING or values.max() > 1 + _ROUNDING:
        found = f"from {low:.7g} to {values.max():.7g}"
        raise _raster(f"its floats run {found}, outside the range 0 to 1", remedy)


def _refuse_bands(bands: int, picture_bands: int) -> None:
    if bands > picture_bands:
        raise _raster(
            f"it has {bands} bands, {bands - picture_bands} of them beyond colour and alpha",
            "choose the bands",
        )


def _raster(found: str, remedy: str) -> Undecodable:
    return Undecodable(
        f"{found}; that is not supported as an image: declare the field as fl.Raster with "
        f"fl.Typed, which keeps its values and bands, or {remedy} in a data set of your own"
    )
