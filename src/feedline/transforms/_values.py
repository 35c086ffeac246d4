"""Transforms that set the type and scale of the values. All of them fuse into the store op."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._plan.layer import per_channel
from feedline._plan.ops import MAX_CHANNELS
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import Transform, as_tuple

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

_TO_UNIT_RANGE, _NO_BIAS = (1 / 255,) * MAX_CHANNELS, (0.0,) * MAX_CHANNELS


@dataclass(frozen=True)
class Normalize(Transform):
    """Computes `(x - mean) / std` for each channel.

    uint8 pixels are divided by 255 first. Floats never are.

    Args:
        mean: a number, or one for each channel.
        std: a number, or one for each channel.
        inplace: accepted for torchvision's sake. No copy is made either way.
    """

    acts_on = "values"

    mean: float | Sequence[float]
    std: float | Sequence[float]
    inplace: bool = False

    def __post_init__(self) -> None:
        _checks.boolean(self._named("inplace"), self.inplace)
        std = _checks.reals(self._named("std"), self.std)
        if any(abs(value) < 1e-30 for value in std):
            raise ValueError(f"{self._named('std')} must not be zero, but is {self.std!r}")
        self._set_arguments(mean=_checks.reals(self._named("mean"), self.mean), std=std)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        image = plan._image
        mean = per_channel("Normalize's mean", as_tuple(self.mean), image.channels)
        std = per_channel("Normalize's std", as_tuple(self.std), image.channels)
        _to_unit_range(plan)
        plan.rescale([1 / s for s in std], [-m / s for m, s in zip(mean, std, strict=True)])
        image.shifted |= set(std) != {1}

    def _on_array(self, name: str, values: Any) -> Any:
        """Normalises an array, with a mean and a deviation for each entry of its last axis."""
        array = _numbers(self, name, values)
        width = array.shape[-1] if array.ndim > 1 else 1
        for given in (as_tuple(self.mean), as_tuple(self.std)):
            if len(given) not in (1, width):
                raise ValueError(f"Normalize has {len(given)} values, but {name} has {width}")
        result = (array - self.mean) / self.std
        return result.astype(array.dtype if array.dtype.kind == "f" else np.float32)


@dataclass(frozen=True)
class ToTensor(Transform):
    """Converts uint8 to float32 from 0 to 1. The loader chooses the layout and the framework."""

    acts_on = "values"

    _changes_floats = False

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        _to_unit_range(plan)


@dataclass(frozen=True)
class ToImage(Transform):
    """Leaves the values as they are, as torchvision's does."""

    acts_on = "values"

    _changes_floats = False

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        return


@dataclass(frozen=True)
class ToDtype(Transform):
    """Sets the type of the values.

    Args:
        dtype: uint8, float32, float16 or bfloat16, as a name or as a framework's type.
        scale: whether to map 0 to 255 onto 0 to 1 when uint8 becomes floats.
    """

    acts_on = "values"

    dtype: Any
    scale: bool = False

    def __post_init__(self) -> None:
        _checks.boolean(self._named("scale"), self.scale)
        self._set_arguments(dtype=str(DataType.parse(self._named("dtype"), self.dtype)))

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        dtype = DataType[self.dtype.upper()]
        if dtype == DataType.UINT8:
            if plan.dtype != DataType.UINT8:
                raise ValueError(
                    "ToDtype cannot turn floats back into uint8; remove what made the floats"
                )
            return
        if self.scale:
            _to_unit_range(plan)
        plan.dtype = dtype

    @property
    def _changes_floats(self) -> bool:
        return bool(self.dtype != "float32")

    def _on_array(self, name: str, values: Any) -> Any:
        array = _numbers(self, name, values)
        if self.dtype in ("uint8", "bfloat16"):
            raise ValueError(f"ToDtype makes {name} float32 or float16; else use T.Map")
        return (array / 255 if self.scale and array.dtype == np.uint8 else array).astype(self.dtype)


def _numbers(transform: Transform, name: str, values: Any) -> NDArray[Any]:
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
        raise ValueError(
            f"{type(transform).__name__} needs one array of numbers, which {name} is not"
        )
    return values


def _to_unit_range(plan: Plan) -> None:
    if plan.dtype == DataType.UINT8:
        plan.rescale(_TO_UNIT_RANGE, _NO_BIAS)
        plan.dtype = DataType.FLOAT32
