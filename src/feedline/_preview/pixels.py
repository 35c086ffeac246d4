"""From the images of a batch, in any framework, type and layout, back to what the eye can read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from feedline._codecs.stored import to_pillow
from feedline._data.frameworks import is_torch
from feedline.transforms._base import Node
from feedline.transforms._values import Normalize, ToDtype, ToTensor

_BEHIND_ALPHA = (128, 128, 128, 255)
# Further than rounding to bfloat16 takes a value past the ends of its range.
_SLACK = 8


def on_host(array: Any) -> NDArray[Any]:
    if is_torch(array):
        array = (array.float() if array.is_floating_point() else array).cpu()
    values = np.asarray(array)
    return values.astype(np.float32) if values.dtype.name == "bfloat16" else values


def as_picture(image: Any, channels_last: bool, steps: Sequence[Node]) -> Image.Image:
    """`steps` made the image. What they did to the meaning of its numbers is undone."""
    pixels = on_host(image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    elif not channels_last:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.dtype != np.uint8:
        pixels = _levels(np.nan_to_num(pixels.astype(np.float32)), steps).round().astype(np.uint8)
    picture = to_pillow(pixels).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, _BEHIND_ALPHA), picture)


def stretched(raster: NDArray[Any], channels_last: bool) -> Image.Image:
    """The first band as grey, or the first three as colours, over their whole range."""
    bands = raster if channels_last else raster.transpose(1, 2, 0)
    bands = bands[..., : 3 if bands.shape[2] > 2 else 1].astype(np.float64)
    known = bands[np.isfinite(bands)]
    least, most = (known.min(), known.max()) if known.size else (0, 0)
    levels = np.nan_to_num((bands - least) * 255 / (most - least or 1)).clip(0, 255)
    return to_pillow(levels.round().astype(np.uint8))


def _levels(values: NDArray[Any], steps: Sequence[Node]) -> NDArray[Any]:
    typing = [step for step in steps if _sets_the_numbers(step)]
    for step in reversed(typing):
        if isinstance(step, Normalize) and np.size(step.mean) in (1, values.shape[2]):
            values = values * np.asarray(step.std) + np.asarray(step.mean)
    if typing and (not isinstance(typing[0], ToDtype) or typing[0].scale):
        values = values * 255
    elif not typing and (values.min() < -_SLACK or values.max() < _SLACK):
        # A user's function has chosen the range.
        values = (values - values.min()) * 255 / max(np.ptp(values), 1e-12)
    return values.clip(0, 255)


def _sets_the_numbers(step: Node) -> bool:
    return isinstance(step, Normalize | ToTensor) or (
        isinstance(step, ToDtype) and step.dtype != "uint8"
    )
