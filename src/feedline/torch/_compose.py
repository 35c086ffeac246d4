"""Runs torchvision's transforms on a lazy image, with torchvision's own random numbers.

So code that reseeds, in order to treat an image and its mask alike, keeps working. A transform that
is not named here is simply called, and the image notes any crop, resize or flip that it makes.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode

from feedline._plan.output import DataType, Format
from feedline.torch import _conversion, _sampling
from feedline.torch._edits import Flip, Rescale
from feedline.torch._lazy import LazyImage, OpenedImage, loaded
from feedline.transforms import _pipelines
from feedline.transforms._equivalents import name_of
from feedline.transforms._foreign import members

_RESAMPLES = {
    mode: Image.Resampling[mode.name]
    for mode in InterpolationMode
    if mode.name in Image.Resampling.__members__
}
_FLIPS = {
    "RandomHorizontalFlip": Flip(is_vertical=False),
    "RandomVerticalFlip": Flip(is_vertical=True),
}
_BYTES, _FLOATS = (
    Format(DataType.UINT8, channels_last=False),
    Format(DataType.FLOAT32, channels_last=False),
)


def run(transforms: Iterable[Any], image: Any) -> Any:
    """Returns what a Compose of the transforms makes of any value."""
    transforms, done = list(transforms), 0
    if (
        isinstance(image, OpenedImage)
        and image.mode == "RGB"
        and transforms
        and _conversion.moves(transforms[0])
    ):
        image = image.as_rgb() or image
    while done < len(transforms):
        if type(image) is not LazyImage:
            image, count = transforms[done](image), 1
        else:
            image, count = _on_lazy(transforms[done:], image)
        done += count
    return image


def _on_lazy(transforms: Sequence[Any], image: LazyImage) -> tuple[Any, int]:
    """Runs the first transform, or the first few as one. Returns the result and their number."""
    transform = transforms[0]
    if not _conversion.is_unchanged(transform):
        return transform(loaded(image)), 1
    name = name_of(transform)
    if (
        name == "RandomResizedCrop"
        and transform.interpolation in _RESAMPLES
        and len(transform.size) == 2
    ):
        cropped = image.crop(_sampling.window(transform, *image.size))
        return cropped.resize(transform.size[::-1], _RESAMPLES[transform.interpolation]), 1
    if name in _FLIPS:
        return image.edited(_FLIPS[name]) if _sampling.happens(transform.p) else image, 1
    if name == "ColorJitter":
        return image.edited(*_sampling.jitters(transform)), 1
    if _pipelines.is_compose(transform):
        return run(members(transform), image), 1
    if _pipelines.is_preset(transform):
        return run(_pipelines.preset_transforms(transform), image), 1
    if (values := _conversion.Conversion.of(transforms)) is not None:
        return _tensor(image, values), values.transforms
    return transform(image), 1


def _tensor(image: LazyImage, values: _conversion.Conversion) -> Any:
    pending = image._pending.then(Rescale(values.scales, values.biases))
    tensor = torch.from_numpy(pending.render(_FLOATS if values.is_float else _BYTES))
    return tensor.as_subclass(tv_tensors.Image) if values.is_wrapped else tensor
