"""Hugging Face's image processors as steps of a recipe."""

import inspect
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._codecs.stored import to_pillow
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import Step, Transform
from feedline.transforms._resize import Resize
from feedline.transforms._values import Normalize, ToDtype

_BASE = "transformers.image_processing_utils.BaseImageProcessor"
_PILLOW_BACKEND = "transformers.image_processing_backends.PilBackend"


def is_processor(step: object) -> bool:
    return _BASE in map(_full_name, type(step).__mro__)


def steps_of(processor: Any) -> Step:
    """Steps that give the processor's `pixel_values`: native ones, or else a call of it."""
    if (steps := _native_steps(processor)) is not None:
        return steps
    is_other_backend = getattr(processor, "backend", "pil") != "pil"
    warnings.warn(
        f"{type(processor).__name__} has no native equivalent here, "
        "so it runs in Python: more slowly"
        + ('; most that are loaded with backend="pil" have one' if is_other_backend else ""),
        stacklevel=1,
    )
    return PixelValues(processor)


@dataclass(frozen=True)
class PixelValues:
    """Calls a processor on one image."""

    processor: Any

    def __call__(self, image: NDArray[Any]) -> NDArray[Any]:
        made = self.processor(to_pillow(image))
        if list(made) != ["pixel_values"] or np.ndim(made["pixel_values"][0]) != 3:
            raise ValueError(
                f"{type(self.processor).__name__} makes {', '.join(made)}, and a step can give "
                "only one image; call it on the loader's batches instead"
            )
        return np.asarray(made["pixel_values"][0]).transpose(1, 2, 0)

    def __repr__(self) -> str:
        return type(self.processor).__name__


@dataclass(frozen=True)
class _CenterCrop(Transform):
    """Unlike torchvision's, it rounds the corner down, also where that lies outside the image."""

    height: int
    width: int

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        down = np.maximum(self.height - plan.heights, 0)
        across = np.maximum(self.width - plan.widths, 0)
        if (small := (down + across) > 0).any():
            sides = [(across + 1) // 2, (down + 1) // 2, across // 2, down // 2]
            plan.where(small).pad([side[small] for side in sides])
        top, left = (plan.heights - self.height) // 2, (plan.widths - self.width) // 2
        plan.crop(top, left, self.height, self.width)


def _native_steps(processor: Any) -> list[Step] | None:
    """None unless it is the Pillow back end's plain pipeline. torchvision's rounds otherwise."""
    if not _only_configures(type(processor)) or getattr(processor, "do_pad", None):
        return None
    steps: list[Step] = []
    if processor.do_resize:
        size = {key: value for key, value in dict(processor.size).items() if value}
        resample = "bilinear" if processor.resample is None else processor.resample
        if size.keys() == {"height", "width"}:
            steps.append(Resize((size["height"], size["width"]), resample))
        elif size.keys() == {"shortest_edge"}:
            steps.append(Resize(size["shortest_edge"], resample))
        else:
            return None
    if processor.do_center_crop:
        steps.append(_CenterCrop(processor.crop_size["height"], processor.crop_size["width"]))
    if processor.do_rescale or processor.do_normalize:
        steps.append(ToDtype("float32"))
    if processor.do_rescale:
        steps.append(Normalize(0, 1 / processor.rescale_factor))
    if processor.do_normalize:
        steps.append(Normalize(processor.image_mean, processor.image_std))
    return steps


def _only_configures(kind: type) -> bool:
    """Whether the class adds no method to the Pillow back end but its constructor."""
    for each in kind.__mro__:
        if _full_name(each) == _PILLOW_BACKEND:
            return True
        methods = {name for name, member in vars(each).items() if inspect.isroutine(member)}
        if methods - {"__init__"}:
            return False
    return False


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"
