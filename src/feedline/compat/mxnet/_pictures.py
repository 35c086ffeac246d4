"""Decodes and encodes single images as OpenCV does."""

import io
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline import DataError, apply
from feedline._interface.engine import decode_with
from feedline._interface.formats import MAX_PIXELS, Mode, PillowImage, Undecodable, pillow
from feedline._interface.support import Bytes
from feedline.transforms import Decode, Transform

MODES: dict[int, Mode] = {1: "L", 3: "RGB", 4: "RGBA"}

_MOST_PNG_COMPRESSION = 9
# `imdecode` reads the size of these files itself, and so cannot let OpenCV turn them.
_JFIF_OR_PNG = re.compile(rb"\xff\xd8\xff\xe0..JFIF\0|\x89PNG", re.DOTALL)


@dataclass(frozen=True)
class OpenCVDecode(Decode):
    """Decodes with OpenCV's rules for grey and alpha."""

    _as_opencv = True


def decode(data: bytes, flag: int, *steps: Transform, exif: bool = True) -> Bytes:
    """Decodes to HWC in RGB(A) order. `flag` is 0 for grey, 1 for colour and -1 for as stored."""
    if flag not in (-1, 0, 1):
        raise ValueError(f"the colour flag must be -1, 0 or 1, not {flag!r}")
    mode: Mode = "RGB" if flag else "L"
    if flag == -1:
        try:
            mode, exif = PillowImage(data, OpenCVDecode()).stored_mode, False
        except Undecodable as error:
            raise _unusable(error) from None
    options = OpenCVDecode(mode, exif)
    if steps:
        pixels: Bytes = apply([options, *steps], data, layout="NHWC")
        return pixels
    # A third quicker for a small image, since there is no recipe to plan.
    return decode_with(options, data)


def imdecode_turns(data: bytes) -> bool:
    """Whether MXNet's `imdecode` turns or mirrors this file by its orientation tag."""
    if _JFIF_OR_PNG.match(data):
        return False
    try:
        return PillowImage(data, OpenCVDecode()).orientation != 1
    except Undecodable:  # decoding reports it
        return False


def _unusable(cause: object) -> DataError:
    return DataError(f"the image cannot be used: {cause}")


def swap_red_and_blue(pixels: Bytes) -> Bytes:
    """Converts between RGB(A) and BGR(A)."""
    channels = pixels.shape[2]
    if channels < 3:
        return pixels
    swapped = pixels.copy()
    swapped[..., 0], swapped[..., 2] = pixels[..., 2], pixels[..., 0]
    return swapped


def as_pixels(image: Any) -> Bytes:
    """Returns an image as uint8 of HWC. Other types are rounded and clipped."""
    values = np.asarray(image)
    if values.ndim == 2:
        values = values[..., None]
    if values.ndim != 3 or values.shape[2] not in MODES or not values.size:
        raise ValueError(f"img must have the shape (H, W) or (H, W, 1, 3 or 4), not {values.shape}")
    return values if values.dtype == np.uint8 else np.rint(values).clip(0, 255).astype(np.uint8)


def encode(pixels: Bytes, extension: str, quality: int) -> bytes:
    """Returns the image file for pixels of HWC in RGB(A) order."""
    with pillow(MAX_PIXELS) as module:
        format_ = module.EXTENSION.get(extension.lower())
        if format_ not in module.SAVE:
            raise ValueError(f"img_fmt must be an extension such as '.jpg', not {extension!r}")
        options: dict[str, Any] = {}
        if format_ == "JPEG":
            pixels, options["quality"] = pixels[..., :3], min(max(quality, 0), 100)
        elif format_ == "PNG":
            options["compress_level"] = min(max(quality, 0), _MOST_PNG_COMPRESSION)
        elif format_ == "WEBP":
            options["lossless"] = True
        file = io.BytesIO()
        image = module.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.save(file, format_, **options)
    return file.getvalue()
