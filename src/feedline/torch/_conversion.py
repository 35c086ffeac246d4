"""Finds the transforms that turn a Pillow image into a tensor, and fuses them into one."""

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


def is_unchanged(transform: Any) -> bool:
    """Whether it is a library's own transform, without hooks or replaced methods."""
    own = getattr(transform, "__dict__", {})
    if own.get("_forward_hooks") or own.get("_forward_pre_hooks") or own.keys() & _METHODS:
        return False
    if name := name_of(transform):
        return name != "Lambda"
    return _pipelines.is_compose(transform) or type(transform).__module__.startswith("timm.")


def moves(transform: Any) -> bool:
    """Whether it only crops, resizes or flips, and so treats an opened file as its RGB copy."""
    return name_of(transform) in _MOVES and is_unchanged(transform)


class Conversion(NamedTuple):
    """A run of transforms that turns an RGB Pillow image into a tensor of `pixel * scale + bias`.

    Attributes:
        transforms: the number of those transforms.
        is_wrapped: whether it is a `tv_tensors.Image`.
    """

    transforms: int = 1
    is_float: bool = False
    is_wrapped: bool = False
    scales: tuple[float, ...] = (1.0,) * _CHANNELS
    biases: tuple[float, ...] = (0.0,) * _CHANNELS

    @classmethod
    def of(cls, transforms: Sequence[Any]) -> "Conversion | None":
        """Fuses as many of the first transforms as it can.

        Returns None unless they make a tensor.
        """
        if (values := cls.made_by(transforms[0])) is None:
            return None
        for transform in transforms[1:]:
            if (following := values.after(transform)) is None:
                break
            values = following
        # The last bit of a float may decide a whole level in a later transform, such as ToPILImage.
        rest = transforms[values.transforms :]
        later = (inner for transform in rest for inner in _pipelines.leaves(transform))
        is_safe = not values.is_float or all(
            name_of(transform) in _KEEP_LAST_BITS for transform in later
        )
        return values if is_safe else None

    @classmethod
    def made_by(cls, transform: Any) -> "Conversion | None":
        """Returns the conversion of one transform, or None unless it makes a tensor."""
        name = _pipelines.conversion_of(transform)
        if name == "ToTensor" and torch.get_default_dtype() == torch.float32:
            return cls(is_float=True, scales=_TO_UNIT_RANGE)
        return cls(is_wrapped=name == "ToImage") if name in ("ToImage", "PILToTensor") else None

    def after(self, transform: Any) -> "Conversion | None":
        """Adds a transform that only scales and shifts. Returns None for any other."""
        transforms, is_float, is_wrapped, scales, biases = self
        name = (
            name_of(transform)
            if is_unchanged(transform) and (not is_wrapped or is_v2(transform))
            else ""
        )
        if name == "Normalize" and is_float:
            mean, std = _by_channel(transform.mean), _by_channel(transform.std)
            if mean is None or std is None or not all(std):
                return None
            scales = tuple(map(operator.truediv, scales, std))
            biases = tuple(map(operator.truediv, map(operator.sub, biases, mean), std))
        elif name == "ToPureTensor":
            is_wrapped = False
        elif name in _agreement.SET_THE_TYPE and transform.dtype == torch.float32:
            scales = (
                _TO_UNIT_RANGE if getattr(transform, "scale", True) and not is_float else scales
            )
            is_float = True
        elif name not in _agreement.SET_THE_TYPE or transform.dtype != torch.uint8 or is_float:
            return None
        return Conversion(transforms + 1, is_float, is_wrapped, scales, biases)


def _by_channel(numbers: Any) -> list[float] | None:
    numbers = numbers.tolist() if hasattr(numbers, "tolist") else numbers
    numbers = numbers if isinstance(numbers, list | tuple) else [numbers]
    if len(numbers) not in (1, _CHANNELS) or not all(isinstance(n, int | float) for n in numbers):
        return None
    return [float(number) for number in numbers] * (_CHANNELS // len(numbers))
