"""Runs Hugging Face's image processors in a recipe."""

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
from feedline.transforms._pipelines import full_name
from feedline.transforms._resize import Resize
from feedline.transforms._values import Normalize, ToDtype

_BASE = "transformers.image_processing_utils.BaseImageProcessor"
_PILLOW_BACKEND = "transformers.image_processing_backends.PilBackend"


def is_processor(transform: object) -> bool:
    """Whether it is one of Hugging Face's image processors."""
    return _BASE in map(full_name, type(transform).__mro__)


def transforms_of(processor: Any) -> Step:
    """Returns native transforms that give the processor's `pixel_values`, or else a call of it."""
    if (transforms := _native_transforms(processor)) is not None:
        return transforms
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
                f"{type(self.processor).__name__} makes {', '.join(made)}, and a transform can "
                "give only one image; call it on the loader's batches instead"
            )
        return np.asarray(made["pixel_values"][0]).transpose(1, 2, 0)

    def __repr__(self) -> str:
        return type(self.processor).__name__


@dataclass(frozen=True)
class _CenterCrop(Transform):
    """Cuts out the centre. Unlike torchvision's, it rounds the corner down, even below 0."""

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


def _native_transforms(processor: Any) -> list[Step] | None:
    """Returns the transforms of the Pillow back end's plain pipeline, or None for any other.

    The torchvision back end rounds differently.
    """
    if not _only_configures(type(processor)) or getattr(processor, "do_pad", None):
        return None
    transforms: list[Step] = []
    if processor.do_resize:
        size = {key: value for key, value in dict(processor.size).items() if value}
        resample = "bilinear" if processor.resample is None else processor.resample
        if size.keys() == {"height", "width"}:
            transforms.append(Resize((size["height"], size["width"]), resample))
        elif size.keys() == {"shortest_edge"}:
            transforms.append(Resize(size["shortest_edge"], resample))
        else:
            return None
    if processor.do_center_crop:
        transforms.append(_CenterCrop(processor.crop_size["height"], processor.crop_size["width"]))
    if processor.do_rescale or processor.do_normalize:
        transforms.append(ToDtype("float32"))
    if processor.do_rescale:
        transforms.append(Normalize(0, 1 / processor.rescale_factor))
    if processor.do_normalize:
        transforms.append(Normalize(processor.image_mean, processor.image_std))
    return transforms


def _only_configures(kind: type) -> bool:
    """Whether the class adds no method to the Pillow back end but its constructor."""
    for each in kind.__mro__:
        if full_name(each) == _PILLOW_BACKEND:
            return True
        methods = {name for name, member in vars(each).items() if inspect.isroutine(member)}
        if methods - {"__init__"}:
            return False
    return False
