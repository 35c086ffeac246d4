"""Transforms that say what numbers the pixels become. All of them fuse into the store step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedline import _checks
from feedline._plan.draws import Draws
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline._plan.steps import MAX_CHANNELS
from feedline.transforms._base import Transform, as_tuple

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

_TO_UNIT_RANGE, _NO_BIAS = (1 / 255,) * MAX_CHANNELS, (0.0,) * MAX_CHANNELS


@dataclass(frozen=True)
class Normalize(Transform):
    """`(x - mean) / std` for each channel. uint8 pixels are divided by 255 first; floats never are.

    `inplace` makes no difference to the result: no copy is made either way.
    """

    mean: float | Sequence[float]
    std: float | Sequence[float]
    inplace: bool = False

    def __post_init__(self) -> None:
        _checks.boolean(self._named("inplace"), self.inplace)
        std = _checks.reals(self._named("std"), self.std)
        if any(abs(value) < 1e-30 for value in std):
            raise ValueError(f"{self._named('std')} must not be zero, but is {self.std!r}")
        self._settle(mean=_checks.reals(self._named("mean"), self.mean), std=std)

    def _edit(self, plan: Plan, draws: Draws) -> None:
        mean = plan.per_channel(self._named("mean"), as_tuple(self.mean))
        std = plan.per_channel(self._named("std"), as_tuple(self.std))
        _to_unit_range(plan)
        plan.rescale([1 / s for s in std], [-m / s for m, s in zip(mean, std, strict=True)])
        plan.shared.stage.values.shifted |= any(s != 1 for s in std)


@dataclass(frozen=True)
class ToTensor(Transform):
    """Makes uint8 pixels float32 from 0 to 1. The loader chooses the layout and the framework."""

    def _edit(self, plan: Plan, draws: Draws) -> None:
        _to_unit_range(plan)


@dataclass(frozen=True)
class ToImage(Transform):
    """Leaves the values as they are, as torchvision's does."""

    def _edit(self, plan: Plan, draws: Draws) -> None:
        return


@dataclass(frozen=True)
class ToDtype(Transform):
    """Sets the type: uint8, float32, float16 or bfloat16. `scale` maps 0..255 to 0..1."""

    dtype: Any
    scale: bool = False

    def __post_init__(self) -> None:
        _checks.boolean(self._named("scale"), self.scale)
        self._settle(dtype=str(DataType.parse(self._named("dtype"), self.dtype)))

    def _edit(self, plan: Plan, draws: Draws) -> None:
        dtype = DataType[self.dtype.upper()]
        if dtype == DataType.UINT8:
            if plan.dtype != DataType.UINT8:
                raise ValueError(
                    "ToDtype cannot turn floats back into uint8; remove the step that made them"
                )
            return
        if self.scale:
            _to_unit_range(plan)
        plan.dtype = dtype


def _to_unit_range(plan: Plan) -> None:
    if plan.dtype == DataType.UINT8:
        plan.rescale(_TO_UNIT_RANGE, _NO_BIAS)
        plan.dtype = DataType.FLOAT32
