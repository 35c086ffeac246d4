"""Transforms that change the size of the whole image."""

from dataclasses import dataclass

import numpy as np

from feedline import _checks
from feedline._plan.ops import Filter
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._types import Floats, Ints
from feedline.transforms._base import Transform, as_tuple
from feedline.transforms._interpolation import (
    Interpolation,
    InterpolationMode,
    check_filter,
    filter_for,
)
from feedline.transforms._sizes import LONGEST_SIDE, Size, height_and_width, whole_numbers

_LONGEST_RESULT = 1 << 28  # Arguments::kLongestSide in native/engine/arguments.h


@dataclass(frozen=True)
class Resize(Transform):
    """Resizes to a size, or to a length of the shorter side.

    Args:
        size: (height, width), or one number for the shorter side. With None, the longer side
            becomes `max_size`.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        max_size: a limit on the longer side, if `size` is one number or None.
        antialias: whether to smooth when shrinking, as Pillow does. None means True.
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
        self._set_arguments(size=sides[0] if len(sides) == 1 else sides or None)
        check_filter(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        filter_ = filter_for(self.interpolation, self.antialias, rng)
        if self.size is not None and not isinstance(self.size, int):
            plan.resize(self.size[0], self.size[1], filter_)
            return
        _resize_shorter_side(self, plan, self.size, self.max_size, filter_)


@dataclass(frozen=True)
class RandomResize(Transform):
    """Resizes the shorter side to a random length.

    Args:
        min_size: the least length.
        max_size: the end of the range of lengths, which is not included.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        antialias: whether to smooth when shrinking, as Pillow does. None means True.
    """

    min_size: int
    max_size: int
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def __post_init__(self) -> None:
        least = _checks.integer(self._named("min_size"), self.min_size, 1, LONGEST_SIDE)
        _checks.integer(self._named("max_size"), self.max_size, least + 1, LONGEST_SIDE)
        check_filter(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        size = self.min_size + rng.below(self.max_size - self.min_size)
        filter_ = filter_for(self.interpolation, self.antialias, rng)
        _resize_shorter_side(self, plan, size, None, filter_)


@dataclass(frozen=True)
class RandomShortestSize(Transform):
    """Resizes the shorter side to one of some lengths, within a limit on the longer side.

    Args:
        min_size: the lengths, of which each sample gets one at random.
        max_size: the limit on the longer side.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        antialias: whether to smooth when shrinking, as Pillow does. None means True.
    """

    min_size: Size
    max_size: int | None = None
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def __post_init__(self) -> None:
        self._set_arguments(min_size=whole_numbers(self._named("min_size"), self.min_size, 1))
        if self.max_size is not None:
            _checks.integer(self._named("max_size"), self.max_size, 1, LONGEST_SIDE)
        check_filter(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        heights, widths, sizes = plan.heights, plan.widths, np.array(self.min_size)
        factor = sizes[rng.below(len(sizes))] / np.minimum(heights, widths)
        if self.max_size is not None:
            factor = np.minimum(factor, self.max_size / np.maximum(heights, widths))
        _scale(self, plan, factor, filter_for(self.interpolation, self.antialias, rng))


@dataclass(frozen=True)
class ScaleJitter(Transform):
    """Resizes to fit a size, times a random factor.

    Args:
        target_size: the size to fit. As in torchvision, the width is fitted to its first number and
            the height to its second.
        scale_range: the range of the factor.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        antialias: whether to smooth when shrinking, as Pillow does. None means True.
    """

    target_size: Size
    scale_range: tuple[float, float] = (0.1, 2.0)
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def __post_init__(self) -> None:
        self._set_arguments(
            target_size=height_and_width(self._named("target_size"), self.target_size),
            scale_range=_checks.interval(self._named("scale_range"), self.scale_range, 1e-6, 1e3),
        )
        check_filter(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        width, height = as_tuple(self.target_size)
        fit = np.minimum(height / plan.heights, width / plan.widths)
        factor = fit * rng.uniform(*self.scale_range)
        _scale(self, plan, factor, filter_for(self.interpolation, self.antialias, rng))


def _scale(transform: Transform, plan: Plan, factor: Floats, filter_: Filter) -> None:
    height, width = (
        np.maximum(sides * factor, 1).astype(np.int64) for sides in (plan.heights, plan.widths)
    )
    _refuse_endless(transform, plan, np.maximum(height, width))
    plan.resize(height, width, filter_)


def _resize_shorter_side(
    transform: Transform, plan: Plan, size: Ints | int | None, limit: int | None, filter_: Filter
) -> None:
    heights, widths = plan.heights, plan.widths
    short, long = _keep_ratio(np.minimum(heights, widths), np.maximum(heights, widths), size, limit)
    _refuse_endless(transform, plan, long)
    upright = widths <= heights
    plan.resize(np.where(upright, long, short), np.where(upright, short, long), filter_)


def _refuse_endless(transform: Transform, plan: Plan, long: Ints) -> None:
    plan.refuse(
        long > _LONGEST_RESULT,
        lambda row: f"{transform} would make the image {long[row]:,} pixels long; set max_size",
    )


def _keep_ratio(
    short: Ints, long: Ints, size: Ints | int | None, limit: int | None
) -> tuple[Ints, Ints]:
    if size is not None:
        short, long = np.full(len(short), size), size * long // short
    if limit is not None:
        limited = (long > limit) | (size is None)
        short = np.where(limited, np.maximum(limit * short // long, 1), short)
        long = np.where(limited, limit, long)
    return short, long
