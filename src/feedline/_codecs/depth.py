"""Images of more than 8 bits. They are scaled by their type's range, never by their own."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._codecs import rasters, tiff
from feedline._codecs.options import DecodeOptions
from feedline._types import Bytes

_DEEP_RAW_MODE = re.compile(r";16[BLN]")
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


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

    def to_floats(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Grey from 0 to 1."""
        rasters.refuse_unknown_range(stored, self.bits)
        white = 1 if stored.dtype.kind == "f" else 2**self.bits - 1
        values = (stored.astype(np.float32) + self.signed * 2 ** (self.bits - 1)) / white
        return np.asarray(1 - values) if self.white_is_zero else values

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


def stored_bands(image: Any) -> int:
    """The bands in an opened image's file. Pillow calls 16-bit grey with alpha RGBA."""
    return 2 if _raw_modes(image) == {"LA;16B"} else len(image.getbands())


def stored_values(image: Any, reopen: Callable[[], Any]) -> NDArray[Any]:
    """An opened image's numbers with all their bits.

    Of 16-bit colour Pillow keeps only the high bytes. Told the other byte order, it keeps the low.
    """
    modes = _raw_modes(image)
    if image.mode.startswith(("I", "F")) or not any(map(_DEEP_RAW_MODE.search, modes)):
        return np.asarray(image)
    if modes == {"LA;16B"}:
        return np.asarray(_with_raw_modes(image, lambda _: "RGBA")).view(">u2").astype(np.uint16)
    low = _with_raw_modes(reopen(), lambda mode: mode[:-1] + _OTHER_BYTE[mode[-1]])
    values: NDArray[Any] = np.asarray(image).astype(np.uint16) << 8 | np.asarray(low)
    return values


def gain_of(pixels: NDArray[Any]) -> float:
    """What brings 16-bit or float pixels to the range 0 to 255."""
    return 255.0 if pixels.dtype.kind == "f" else 255 / 65535


def in_mode(pixels: NDArray[Any], options: DecodeOptions) -> NDArray[Any] | None:
    """16-bit or float HWC pixels in the wanted mode; or None if alpha may have to be blended."""
    if pixels.shape[2] == options.channels:
        return pixels
    has_alpha = pixels.shape[2] % 2 == 0
    colors, alpha = (pixels[..., :-1], pixels[..., -1:]) if has_alpha else (pixels, None)
    if has_alpha and options.mode != "RGBA":
        spread = np.ptp(colors, axis=(0, 1)).max() * gain_of(pixels)
        if options.background is not None or spread <= 4:
            return None
    if options.mode == "L":
        white = np.float32(255 / gain_of(pixels))
        return colors if colors.shape[2] == 1 else (colors @ _LUMA / white)[..., None]
    colors = np.broadcast_to(colors, (*pixels.shape[:2], 3))
    if options.mode == "RGB":
        return colors
    opaque = np.full_like(pixels[..., :1], round(255 / gain_of(pixels)))
    return np.dstack([colors, opaque if alpha is None else alpha])


def _raw_modes(image: Any) -> set[str]:
    firsts = (
        tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args
        for tile in image.tile
    )
    return {mode for mode in firsts if isinstance(mode, str)}


def _with_raw_modes(image: Any, change: Callable[[str], str]) -> Any:
    for number, tile in enumerate(image.tile):
        args = tile.args
        changed = (change(args[0]), *args[1:]) if isinstance(args, tuple) else change(args)
        image.tile[number] = tile._replace(args=changed)
    return image


def _over_255(ppm_arguments: Any) -> bool:
    return isinstance(ppm_arguments, tuple) and ppm_arguments[-1] > 255
