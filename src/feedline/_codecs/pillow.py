"""Decodes, with Pillow, every image that the native decoders do not take."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._codecs import depth, heif, modes, opencv, png_metadata, rasters, tiff
from feedline._codecs.depth import GreyScale, is_deep
from feedline._codecs.diagnosis import is_arithmetic_jpeg, why_undecodable
from feedline._codecs.options import DecodeOptions, Undecodable, too_large
from feedline._codecs.private_pillow import pillow
from feedline._types import Bytes

_ORIENTATION = 0x0112
# For each EXIF orientation, the member of PIL.Image.Transpose that undoes it.
_UPRIGHT = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}
# The same members, for arrays.
_TURNS: dict[int | None, Callable[[NDArray[Any]], NDArray[Any]]] = {
    0: lambda array: array[:, ::-1],
    1: lambda array: array[::-1],
    2: np.rot90,
    3: lambda array: array[::-1, ::-1],
    4: lambda array: np.rot90(array, -1),
    5: lambda array: array.swapaxes(0, 1),
    6: lambda array: array[::-1, ::-1].swapaxes(0, 1),
}
# How Pillow's decoders report that an allocation failed.
_OUT_OF_MEMORY = ("out of memory", "decoder error -9")


class PillowImage:
    """An image whose size is known, and whose pixels are decoded on demand."""

    def __init__(self, data: bytes, options: DecodeOptions, orientation: int | None = None) -> None:
        """`orientation` overrides the file's, for a caller that has planned with it already."""
        self._options = options
        self._data = data
        # Whether it was decoded with pixels missing.
        self.truncated = False
        if (scans := _native.count_jpeg_scans(data)) > _native.MOST_JPEG_SCANS:
            raise Undecodable(
                f"the JPEG has {scans:,} scans, each a pass over the whole picture, and the limit "
                f"is {_native.MOST_JPEG_SCANS}; save it again with an ordinary encoder"
            )
        with self._decoding(lenient=options.truncated) as module:
            if not options._is_drop_in:
                rasters.refuse_extra_planes(data)
            self._image = image = open_image(module, data)
            width, height = image.size
            if width * height > options.max_pixels:
                raise Undecodable(too_large(height, width, options.max_pixels))
            self.deep = is_deep(image)
            self._grey_scale = GreyScale.of(image, options._is_drop_in)
            stated = _orientation(image, data) if orientation is None else orientation
            self.stored_mode = opencv.stored_mode(image)

        if options._as_opencv and image.format not in opencv.TURNED_FORMATS:
            stated = 1
        self.orientation = stated

        # Pillow turns a TIFF upright by itself, and reports the size after that.
        if image.format == "TIFF":
            self._turn = None if options.exif else _UPRIGHT.get({6: 8, 8: 6}.get(stated, stated))
        else:
            self._turn = _UPRIGHT.get(stated) if options.exif else None
        transposed = self._turn is not None and stated >= 5
        self.height, self.width = (width, height) if transposed else (height, width)

    def pixels(self) -> Bytes:
        """HWC. It can be called once, and frees Pillow's copy."""
        return self.padded_pixels()[..., : self._options.channels]

    def padded_pixels(self) -> Bytes:
        """The same as Pillow holds them, with an unused fourth channel after RGB."""
        if self._options.truncated:
            # A strict decode comes first, since a lenient one does not tell what it forgave.
            with contextlib.suppress(Undecodable):
                return self._decode(reopen=True, lenient=False)
            self.truncated = True
        return self._decode(reopen=False, lenient=self.truncated)

    def deep_pixels(self) -> NDArray[Any] | None:
        """HWC, as uint16 or as floats from 0 to 1; or None where only `pixels` can give them."""
        options = self._options
        if options._is_drop_in or options.truncated or "transparency" in self._image.info:
            return None
        with self._decoding(lenient=False) as module:
            image = open_image(module, self._data)
            if self._grey_scale is None and image.mode not in ("RGB", "RGBA"):
                return None
            values = depth.stored_values(image, lambda: open_image(module, self._data))
        if self._grey_scale is not None and (
            self._grey_scale != GreyScale() or values.dtype != np.uint16
        ):
            values = self._grey_scale.to_floats(values)
        if values.dtype == np.uint8:
            return None
        values = _TURNS.get(self._turn, np.asarray)(np.atleast_3d(values))
        return (
            depth.in_mode(values, options)
            if values.shape[:2] == (self.height, self.width)
            else None
        )

    def _decode(self, reopen: bool, lenient: bool) -> Bytes:
        with (
            self._decoding(lenient) as module,
            contextlib.closing(open_image(module, self._data) if reopen else self._image) as image,
        ):
            if self._options._as_opencv:
                image = opencv.load(module, image, self._options.mode)
            image.load()
            if self._turn is not None:
                image = image.transpose(self._turn)
            if image.size != (self.width, self.height):
                raise Undecodable("its header gives two different sizes")
            if self._grey_scale is not None:
                image = module.fromarray(self._grey_scale.to_8_bits(image))
            return _as_array(module, modes.convert(module, image, self._options))

    @contextlib.contextmanager
    def _decoding(self, lenient: bool) -> Iterator[Any]:
        with pillow(self._options.max_pixels, lenient) as module:
            try:
                yield module
            except (Undecodable, MemoryError):
                raise
            except Exception as error:  # each of Pillow's parsers fails in its own way
                if str(error).lower().startswith(_OUT_OF_MEMORY):
                    raise MemoryError from error
                raise Undecodable(why_undecodable(self._data, error)) from error


def open_image(module: Any, data: bytes) -> Any:
    """Reads a file's header with the private `PIL.Image`, or with a plugin of the program's."""
    with contextlib.suppress(module.UnidentifiedImageError):
        image = module.open(io.BytesIO(data))
        if image.format == "TIFF":
            tiff.correct_raw_modes(image)
        elif len(data) > image.decodermaxblock and is_arithmetic_jpeg(data):
            image.decodermaxblock = len(data)  # libjpeg cannot wait for more of such a scan
        return image
    if heif.SIGNATURE.match(data):
        return heif.open_image(module, data)
    # Plugins that the program has registered.
    if public := sys.modules.get("PIL.Image"):
        for factory, accepts in list(public.OPEN.values()):
            if not factory.__module__.startswith("PIL.") and accepts and accepts(data[:16]):
                return factory(io.BytesIO(data), "")
    raise Undecodable(why_undecodable(data))


def _as_array(module: Any, image: Any) -> Bytes:
    """Copies once and without the GIL, where `np.asarray` copies twice and holds it."""
    mode = "RGBX" if image.mode == "RGB" else image.mode
    array = np.empty((image.height, image.width, len(mode)), np.uint8)
    module.frombuffer(mode, image.size, array, "raw", mode, 0, 1).im.paste(
        image.im, (0, 0, *image.size)
    )
    return array


def _orientation(image: Any, data: bytes) -> int:
    # A PNG's metadata may follow its pixels, so asking for it decodes the whole image.
    if image.format == "PNG":
        if not png_metadata.may_have_orientation(data):
            return 1
        image.load()
    try:
        return int(image.getexif().get(_ORIENTATION, 1))
    except Exception:  # malformed metadata leaves the pixels intact
        return 1
