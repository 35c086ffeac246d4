"""Says which of torchvision's steps have native results that equal torchvision's."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from feedline.transforms import _agreement, _pipelines
from feedline.transforms._equivalents import is_v2, name_of

_CHANNELS = 3
_MOVES = {"Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop", *_agreement.FLIPS}
_KEEP_LAST_BITS = {*_MOVES, "RandomErasing", "Normalize", "ToPureTensor", "Pad", "GaussianBlur"}
_METHODS = ("forward", "transform", "get_params", "make_params")
_TO_UNIT_RANGE = (1 / 255,) * _CHANNELS


def is_unchanged(step: Any) -> bool:
    """Whether it is a library's own step, without hooks or replaced methods."""
    own = getattr(step, "__dict__", {})
    if own.get("_forward_hooks") or own.get("_forward_pre_hooks") or own.keys() & _METHODS:
        return False
    if name := name_of(step):
        return name != "Lambda"
    return _pipelines.is_compose(step) or type(step).__module__.startswith("timm.")


def moves(step: Any) -> bool:
    """Whether it only crops, resizes or flips, and so treats an opened file as its RGB copy."""
    return name_of(step) in _MOVES and is_unchanged(step)


class Values(NamedTuple):
    """What some steps make of an RGB Pillow image: a tensor of `pixel * scale + bias`.

    Attributes:
        steps: the number of those steps.
        is_wrapped: whether it is a `tv_tensors.Image`.
    """

    steps: int = 1
    is_float: bool = False
    is_wrapped: bool = False
    scales: tuple[float, ...] = (1.0,) * _CHANNELS
    biases: tuple[float, ...] = (0.0,) * _CHANNELS

    @classmethod
    def of(cls, steps: Sequence[Any]) -> "Values | None":
        """For as many of the first steps as can be one. None unless the first makes a tensor."""
        if (values := cls.made_by(steps[0])) is None:
            return None
        for step in steps[1:]:
            if (following := values.after(step)) is None:
                break
            values = following
        # The last bit of a float may decide a whole level in a later step, such as ToPILImage.
        rest = steps[values.steps :]
        later = (inner for step in rest for inner in _pipelines.leaves(step))
        is_safe = not values.is_float or all(name_of(step) in _KEEP_LAST_BITS for step in later)
        return values if is_safe else None

    @classmethod
    def made_by(cls, step: Any) -> "Values | None":
        name = _pipelines.conversion_of(step)
        if name == "ToTensor" and torch.get_default_dtype() == torch.float32:
            return cls(is_float=True, scales=_TO_UNIT_RANGE)
        return cls(is_wrapped=name == "ToImage") if name in ("ToImage", "PILToTensor") else None

    def after(self, step: Any) -> "Values | None":
        """None unless the step only scales and shifts."""
        steps, is_float, is_wrapped, scales, biases = self
        name = name_of(step) if is_unchanged(step) and (not is_wrapped or is_v2(step)) else ""
        if name == "Normalize" and is_float:
            mean, std = _by_channel(step.mean), _by_channel(step.std)
            if mean is None or std is None or not all(std):
                return None
            scales = tuple(map(operator.truediv, scales, std))
            biases = tuple(map(operator.truediv, map(operator.sub, biases, mean), std))
        elif name == "ToPureTensor":
            is_wrapped = False
        elif name in _agreement.SET_THE_TYPE and step.dtype == torch.float32:
            scales = _TO_UNIT_RANGE if getattr(step, "scale", True) and not is_float else scales
            is_float = True
        elif name not in _agreement.SET_THE_TYPE or step.dtype != torch.uint8 or is_float:
            return None
        return Values(steps + 1, is_float, is_wrapped, scales, biases)


def _by_channel(numbers: Any) -> list[float] | None:
    numbers = numbers.tolist() if hasattr(numbers, "tolist") else numbers
    numbers = numbers if isinstance(numbers, list | tuple) else [numbers]
    if len(numbers) not in (1, _CHANNELS) or not all(isinstance(n, int | float) for n in numbers):
        return None
    return [float(number) for number in numbers] * (_CHANNELS // len(numbers))
