"""Decodes, with Pillow, every image that the native JPEG decoder does not take."""

import contextlib
import io
import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline._codecs import opencv
from feedline._codecs.diagnosis import why_not_an_image
from feedline._codecs.options import DecodeOptions, Undecodable, too_large
from feedline._codecs.private_pillow import pillow
from feedline._types import Bytes

_ORIENTATION = 0x0112
# For each EXIF orientation, the member of PIL.Image.Transpose that undoes it.
_UPRIGHT = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}
_PNG_METADATA = (b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp", b"exif\0")
_DEEP_RAW_MODE = re.compile(r";16[BLN]")


class PillowImage:
    """An image whose size is known, and whose pixels are decoded on demand."""

    def __init__(self, data: bytes, options: DecodeOptions, orientation: int | None = None) -> None:
        """`orientation` overrides the file's, for a caller that has planned with it already."""
        self._options = options
        self._data = data
        # Whether it was decoded with pixels missing.
        self.truncated = False
        with self._decoding(lenient=options.truncated) as module:
            self._image = image = _open(module, data)
            width, height = image.size
            if width * height > options.max_pixels:
                raise Undecodable(too_large(height, width, options.max_pixels))
            self.deep = _is_deep(image)
            self._twelve_bits = "I;12" in str(image.tile)
            stated = _orientation(image, data) if orientation is None else orientation
            self.stored_mode = opencv.stored_mode(image)

        if options._as_opencv and image.format not in opencv.TURNED_FORMATS:
            stated = 1

        # Pillow turns a TIFF upright by itself, and reports the size after that.
        if image.format == "TIFF":
            self._turn = None if options.exif else _UPRIGHT.get({6: 8, 8: 6}.get(stated, stated))
        else:
            self._turn = _UPRIGHT.get(stated) if options.exif else None
        transposed = self._turn is not None and stated >= 5
        self.height, self.width = (width, height) if transposed else (height, width)

    def pixels(self) -> Bytes:
        """HWC. It can be called once, and frees Pillow's copy."""
        if self._options.truncated:
            # A strict decode comes first, since a lenient one does not tell what it forgave.
            with contextlib.suppress(Undecodable):
                return self._decode(reopen=True, lenient=False)
            self.truncated = True
        return self._decode(reopen=False, lenient=self.truncated)

    def _decode(self, reopen: bool, lenient: bool) -> Bytes:
        with (
            self._decoding(lenient) as module,
            contextlib.closing(_open(module, self._data) if reopen else self._image) as image,
        ):
            if self._options._as_opencv:
                image = opencv.load(module, image, self._options.mode)
            image.load()
            if self._turn is not None:
                image = image.transpose(self._turn)
            if image.size != (self.width, self.height):
                raise Undecodable("its header gives two different sizes")
            if image.mode.startswith(("I", "F")):
                image = module.fromarray(_to_8_bits(np.asarray(image), self._twelve_bits))
            if image.mode != self._options.mode:
                image = image.convert(self._options.mode)
            return np.asarray(image).reshape(self.height, self.width, -1)

    @contextlib.contextmanager
    def _decoding(self, lenient: bool) -> Iterator[Any]:
        with pillow(self._options.max_pixels, lenient) as module:
            try:
                yield module
            except (Undecodable, MemoryError):
                raise
            except Exception as error:  # each of Pillow's parsers fails in its own way
                raise Undecodable(f"the image is damaged or truncated ({error})") from error


def _to_8_bits(values: Any, twelve_bits: bool) -> Bytes:
    """Scales deep grey, which Pillow would clip to white. Floats run to 1, or else to 255."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values)
        white = 1 if values.max() <= 1 else 255
    else:
        white = 4095 if twelve_bits else 65535
    scaled = values.clip(0, white).astype(np.float32) * np.float32(255 / white)
    pixels: Bytes = np.rint(scaled).astype(np.uint8)
    return pixels


def _open(module: Any, data: bytes) -> Any:
    with contextlib.suppress(module.UnidentifiedImageError):
        return module.open(io.BytesIO(data))
    # Plugins that the program has registered, such as pillow-heif.
    if public := sys.modules.get("PIL.Image"):
        for factory, accepts in list(public.OPEN.values()):
            if not factory.__module__.startswith("PIL.") and accepts and accepts(data[:16]):
                return factory(io.BytesIO(data), "")
    raise Undecodable(why_not_an_image(data))


def _orientation(image: Any, data: bytes) -> int:
    # A PNG's metadata may follow its pixels, so asking for it decodes the whole image.
    if image.format == "PNG":
        if not any(marker in data for marker in _PNG_METADATA):
            return 1
        image.load()
    try:
        return int(image.getexif().get(_ORIENTATION, 1))
    except Exception:  # malformed metadata leaves the pixels intact
        return 1


def _is_deep(image: Any) -> bool:
    if image.mode.startswith(("I", "F")):
        return True
    return any(
        _DEEP_RAW_MODE.search(str(arguments)) or (codec.startswith("ppm") and _over_255(arguments))
        for codec, _, _, arguments in image.tile
    )


def _over_255(ppm_arguments: Any) -> bool:
    return isinstance(ppm_arguments, tuple) and ppm_arguments[-1] > 255
