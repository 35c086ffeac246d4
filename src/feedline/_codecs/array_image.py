"""An image that is an array in memory, among images that are files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._codecs import depth, modes, rasters
from feedline._codecs.options import MAX_PIXELS, DecodeOptions, Undecodable
from feedline._codecs.private_pillow import pillow
from feedline._plan.ops import MAX_CHANNELS
from feedline._types import Bytes


class ArrayImage:
    """Takes on the mode that the recipe decodes to, as if it had been in a file."""

    orientation = 1
    truncated = False

    def __init__(self, array: NDArray[Any], options: DecodeOptions) -> None:
        self._array = array = array[..., None] if array.ndim == 2 else array
        if problem := why_no_image(array.shape, array.dtype):
            raise Undecodable(problem)
        self.height, self.width, _ = array.shape
        self.deep = array.dtype != np.uint8
        self._options = options

    def pixels(self) -> Bytes:
        """HWC, with 8 bits."""
        array, options = self._array, self._options
        if self.deep:
            array = np.rint(self._checked() * np.float32(depth.gain_of(array))).astype(np.uint8)
        if array.shape[2] == options.channels:
            return array
        with pillow(MAX_PIXELS) as module:
            image = module.fromarray(array[..., 0] if array.shape[2] == 1 else array)
            image = modes.convert(module, image, options)
        return np.asarray(image).reshape(self.height, self.width, -1)

    padded_pixels = pixels

    def deep_pixels(self) -> NDArray[Any] | None:
        """HWC, with all its bits; or None where only `pixels` can tell what to make of alpha."""
        return depth.in_mode(self._checked(), self._options)

    def _checked(self) -> NDArray[Any]:
        rasters.refuse_unknown_range(self._array, 16)
        return self._array


def why_no_image(shape: tuple[int, ...], dtype: np.dtype[Any]) -> str | None:
    """None for the HWC shape and the type of an array that can be an image."""
    has_range = dtype in (np.uint8, np.uint16) or dtype.kind == "f"
    if has_range and len(shape) == 3 and all(shape) and shape[2] <= MAX_CHANNELS:
        return None
    return (
        "an image must be a file name, a file's bytes, a Pillow image, or a uint8 array (or "
        f"uint16, or floats from 0 to 1) of (height, width, at most {MAX_CHANNELS} channels), not "
        f"{dtype} of shape {shape}; declare others as fl.Raster or fl.Mask with fl.Typed"
    )
