"""The kind for pictures whose colours the transforms change."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._codecs.array_image import ArrayImage, why_no_image
from feedline._codecs.images import Images, RawImages, open_images
from feedline._codecs.options import DecodeOptions, result_or_cause
from feedline._codecs.stored import Pictures
from feedline._errors import BadSamples
from feedline._fields.kind import Opening, each_row
from feedline._fields.pictures import PictureKind
from feedline._plan.layer import Role
from feedline._plan.ops import MAX_CHANNELS
from feedline._runtime.ranges import Fetched, Ranges

MODES = ("L", "LA", "RGB", "RGBA")


@dataclass(frozen=True)
class Image(PictureKind):
    """A picture that takes every step. A sample may have several, and a list of them is a clip.

    A value is a file's name or bytes, a Pillow image, or an array of uint8, uint16 or floats from
    0 to 1. NumPy's arrays have their channels last, and PyTorch's have them first.

    Args:
        mode: "RGB", "L", "RGBA" or "LA". A `T.Decode` with another mode than RGB overrides it.
        scale: its size over that of the sample's first picture, as in super-resolution.
        layout: "HWC" or "CHW", for arrays that do not have their framework's order.
    """

    mode: str = "RGB"

    _role = Role.IMAGE
    _openable = (Ranges, Pictures, RawImages)

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.choice("mode", self.mode, MODES)

    def _from_pillow(self, image: Any) -> NDArray[Any]:
        if image.mode == "F" or image.mode.startswith("I"):
            array = np.asarray(image)
            return array.astype(array.dtype.newbyteorder("="), copy=False)
        if image.has_transparency_data and image.mode not in ("LA", "RGBA"):
            image = image.convert("LA" if image.mode in ("L", "La") else "RGBA")
        return np.asarray(image if image.mode in MODES else image.convert("RGB"))

    def _has_channels_first(self, shape: tuple[int, ...], from_torch: bool) -> bool:
        first, last = shape[0] <= MAX_CHANNELS, shape[2] <= MAX_CHANNELS
        is_open = self.layout is not None or first == last
        return super()._has_channels_first(shape, from_torch) if is_open else first

    def _checked(self, array: NDArray[Any]) -> NDArray[Any]:
        if not array.size:
            raise ValueError(f"an image cannot be empty, but its shape is {array.shape}")
        if problem := why_no_image(array.shape, array.dtype):
            raise TypeError(problem)
        return array

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        if type(column) is Ranges:
            return column
        is_block = isinstance(column, np.ndarray) and column.ndim in (3, 4)
        if not (is_block and column.dtype == np.uint8):
            return super()._prepared(name, column)
        (first,) = each_row(name, self._one, column[:1])
        if column.ndim == 4 and self._has_channels_first(column.shape[1:], False):
            column = column.transpose(0, 2, 3, 1)
        count, (height, width, channels) = len(column), first.shape
        sides = np.full(count, height), np.full(count, width)
        return RawImages(column.ravel(), np.arange(count) * first.size, *sides, channels)

    def _open(self, column: Any, opening: Opening) -> Images:
        options = opening.decode if self.mode == "RGB" else opening.decode._in_mode(self.mode)
        if isinstance(column, RawImages):
            if column.channels == options.channels:
                return column
            column = Pictures.of(column.arrays())
        ranges, arrays = (column, {}) if type(column) is Ranges else (column.ranges, column.arrays)
        if len(arrays) == len(ranges.files) and all(a.dtype == np.uint8 for a in arrays.values()):
            return _packed([arrays[row] for row in range(len(arrays))], options)
        if options.channels == 2:
            raise ValueError('the mode "LA" is for uint8 arrays; files take "L", "RGB" or "RGBA"')
        opening.workers.shared.attend_to_marks()
        return open_images(Fetched(ranges, opening.workers), options, opening.workers, arrays)

    def _channels(self, decode: DecodeOptions) -> int:
        return decode._in_mode(self.mode).channels


def _packed(arrays: list[NDArray[Any]], options: DecodeOptions) -> RawImages:
    outcomes = [result_or_cause(ArrayImage(array, options).pixels) for array in arrays]
    if causes := {row: cause for row, cause in enumerate(outcomes) if isinstance(cause, str)}:
        raise BadSamples(causes)
    return RawImages.pack([array for array in outcomes if not isinstance(array, str)])
