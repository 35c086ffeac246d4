"""Runs torchvision's steps on a lazy image, with torchvision's own random numbers.

So code that reseeds, in order to treat an image and its mask alike, keeps working. A step that is
not named here is simply called, and the image notes any crop, resize or flip that it makes.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode

from feedline._plan.output import DataType, Format
from feedline.torch import _sampling, _stages
from feedline.torch._edits import Flip, Rescale
from feedline.torch._lazy import LazyImage, OpenedImage, real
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


def run(steps: Iterable[Any], image: Any) -> Any:
    """What a Compose of the steps makes of any value."""
    steps, done = list(steps), 0
    if isinstance(image, OpenedImage) and image.mode == "RGB" and steps and _stages.moves(steps[0]):
        image = image.as_rgb() or image
    while done < len(steps):
        if type(image) is not LazyImage:
            image, count = steps[done](image), 1
        else:
            image, count = _on_lazy(steps[done:], image)
        done += count
    return image


def _on_lazy(steps: Sequence[Any], image: LazyImage) -> tuple[Any, int]:
    """Runs the first step, or the first few as one, and says how many."""
    step = steps[0]
    if not _stages.is_unchanged(step):
        return step(real(image)), 1
    name = name_of(step)
    if name == "RandomResizedCrop" and step.interpolation in _RESAMPLES and len(step.size) == 2:
        cropped = image.crop(_sampling.window(step, *image.size))
        return cropped.resize(step.size[::-1], _RESAMPLES[step.interpolation]), 1
    if name in _FLIPS:
        return image.edited(_FLIPS[name]) if _sampling.happens(step.p) else image, 1
    if name == "ColorJitter":
        return image.edited(*_sampling.jitters(step)), 1
    if _pipelines.is_compose(step):
        return run(members(step), image), 1
    if _pipelines.is_preset(step):
        return run(_pipelines.preset_steps(step), image), 1
    if (values := _stages.Values.of(steps)) is not None:
        return _tensor(image, values), values.steps
    return step(image), 1


def _tensor(image: LazyImage, values: _stages.Values) -> Any:
    pending = image._pending.then(Rescale(values.scales, values.biases))
    tensor = torch.from_numpy(pending.render(_FLOATS if values.is_float else _BYTES))
    return tensor.as_subclass(tv_tensors.Image) if values.is_wrapped else tensor
