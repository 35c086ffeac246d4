"""Reduces samples to 8 bits by the range of their type, never by what one image holds."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._codecs import rasters, tiff
from feedline._types import Bytes

_DEEP_RAW_MODE = re.compile(r";16[BLN]")


@dataclass(frozen=True)
class GreyScale:
    """How grey is stored where Pillow's `convert` would clip or misread it."""

    bits: int = 16
    signed: bool = False
    white_is_zero: bool = False

    @classmethod
    def of(cls, image: Any, drop_in: bool) -> "GreyScale | None":
        """None for an opened image that Pillow converts rightly."""
        deep = image.mode.startswith(("I", "F"))
        if image.format != "TIFF":
            return cls() if deep else None
        page = tiff.Page(image.tag_v2)
        if drop_in:
            return cls(page.bits) if deep else None
        return (
            cls(page.bits, page.is_signed, page.white_is_zero) if deep or page.is_signed else None
        )

    def to_8_bits(self, image: Any) -> Bytes:
        """Grey, and alpha after it if one level is declared transparent."""
        stored = np.asarray(image)
        if stored.dtype == np.uint8:
            return stored ^ np.uint8(128) if self.signed else stored
        rasters.refuse_unknown_range(stored, self.bits)
        white = 1 if stored.dtype.kind == "f" else 2**self.bits - 1
        values = stored + 2 ** (self.bits - 1) if self.signed else stored
        scaled = values.clip(0, white).astype(np.float32) * np.float32(255 / white)
        grey: Bytes = np.rint(255 - scaled if self.white_is_zero else scaled).astype(np.uint8)
        if "transparency" in image.info:
            return np.dstack([grey, (stored != image.info["transparency"]) * np.uint8(255)])
        return grey


def is_deep(image: Any) -> bool:
    """Whether an opened image has more than 8 bits a channel."""
    if image.mode.startswith(("I", "F")):
        return True
    return any(
        _DEEP_RAW_MODE.search(str(arguments)) or (codec.startswith("ppm") and _over_255(arguments))
        for codec, _, _, arguments in image.tile
    )


def _over_255(ppm_arguments: Any) -> bool:
    return isinstance(ppm_arguments, tuple) and ppm_arguments[-1] > 255
