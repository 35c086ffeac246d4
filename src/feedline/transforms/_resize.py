"""Transforms that change the size of the whole image."""

from dataclasses import dataclass

import numpy as np

from feedline import _checks
from feedline._plan.draws import Draws
from feedline._plan.plan import Plan
from feedline._types import Ints
from feedline.transforms._base import Transform
from feedline.transforms._interpolation import (
    Interpolation,
    InterpolationMode,
    filter_for,
    parse_antialias,
    parse_interpolation,
)
from feedline.transforms._sizes import LONGEST_SIDE, Size, whole_numbers

_LONGEST_RESULT = 1 << 28  # Arguments::kLongestSide in native/engine/arguments.h


@dataclass(frozen=True)
class Resize(Transform):
    """Resizes to (height, width), or the shorter side to one number.

    `max_size` limits the longer side. With `size=None` the longer side becomes `max_size`.
    """

    size: Size | None
    interpolation: Interpolation = InterpolationMode.BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def __post_init__(self) -> None:
        sides = (
            () if self.size is None else whole_numbers(self._named("size"), self.size, 1, (1, 2))
        )
        if self.max_size is not None:
            if len(sides) == 2:
                raise ValueError(f"{self._named('max_size')} needs a size of one number, or None")
            _checks.integer(self._named("max_size"), self.max_size, sum(sides) + 1, LONGEST_SIDE)
        elif not sides:
            raise ValueError("Resize needs a size or a max_size")
        self._settle(
            size=sides[0] if len(sides) == 1 else sides or None,
            interpolation=parse_interpolation(self._named("interpolation"), self.interpolation),
            antialias=parse_antialias(self._named("antialias"), self.antialias),
        )

    def _edit(self, plan: Plan, draws: Draws) -> None:
        filter_ = filter_for(self.interpolation, self.antialias)
        if self.size is not None and not isinstance(self.size, int):
            plan.resize(self.size[0], self.size[1], filter_)
            return
        heights, widths = plan.heights, plan.widths
        short, long = _keep_ratio(
            np.minimum(heights, widths), np.maximum(heights, widths), self.size, self.max_size
        )
        plan.refuse(
            long > _LONGEST_RESULT,
            lambda row: f"{self} would make the image {long[row]:,} pixels long; set max_size",
        )
        upright = widths <= heights
        plan.resize(np.where(upright, long, short), np.where(upright, short, long), filter_)


def _keep_ratio(short: Ints, long: Ints, size: int | None, limit: int | None) -> tuple[Ints, Ints]:
    if size is not None:
        short, long = np.full(len(short), size), size * long // short
    if limit is not None:
        limited = (long > limit) | (size is None)
        short = np.where(limited, np.maximum(limit * short // long, 1), short)
        long = np.where(limited, limit, long)
    return short, long
