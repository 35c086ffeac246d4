"""Transforms that cut a window out of the image."""

import math
from dataclasses import dataclass

import numpy as np

from feedline import _checks
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG, Proposal
from feedline._types import Ints
from feedline.transforms._base import Transform, as_tuple
from feedline.transforms._fill import Fill, fills_of, parse_fill
from feedline.transforms._interpolation import (
    Interpolation,
    InterpolationMode,
    check_filter,
    filter_for,
)
from feedline.transforms._sizes import (
    BORDERS,
    LONGEST_SIDE,
    Size,
    four_sides,
    height_and_width,
    rounded,
)


@dataclass(frozen=True)
class CenterCrop(Transform):
    """Cuts out the centre. A smaller image is padded with zeros first.

    Args:
        size: the (height, width) of the result, or one number for a square.
    """

    size: Size

    def __post_init__(self) -> None:
        self._set_arguments(size=height_and_width(self._named("size"), self.size))

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        height, width = as_tuple(self.size)
        small = (plan.heights < height) | (plan.widths < width)
        if small.any():
            padded = plan.where(small)
            down, across = (
                np.maximum(height - padded.heights, 0),
                np.maximum(width - padded.widths, 0),
            )
            padded.pad([across // 2, down // 2, (across + 1) // 2, (down + 1) // 2])
        top, left = rounded((plan.heights - height) / 2), rounded((plan.widths - width) / 2)
        plan.crop(top, left, height, width)


@dataclass(frozen=True)
class RandomCrop(Transform):
    """Cuts out a window at a random place, after the optional padding.

    Args:
        size: the (height, width) of the result, or one number for a square.
        padding: a border to add first, as `Pad` takes it.
        pad_if_needed: whether to pad an image that is smaller than `size`. Otherwise it is a bad
            sample.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
        padding_mode: "constant", "edge", "reflect" or "symmetric", as in `numpy.pad`.
    """

    size: Size
    padding: Size | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: str = "constant"

    def __post_init__(self) -> None:
        _checks.boolean(self._named("pad_if_needed"), self.pad_if_needed)
        _checks.choice(self._named("padding_mode"), self.padding_mode, BORDERS)
        self._set_arguments(
            size=height_and_width(self._named("size"), self.size),
            fill=parse_fill(self._named("fill"), self.fill),
        )
        if self.padding is not None:
            self._set_arguments(padding=four_sides(self._named("padding"), self.padding))

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        height, width = as_tuple(self.size)
        if self.padding is not None or self.pad_if_needed:
            self._pad(plan, height, width)
        heights, widths = plan.heights, plan.widths
        plan.refuse(
            (heights < height) | (widths < width),
            lambda row: (
                f"RandomCrop({height}, {width}) is larger than the image, which is {heights[row]} "
                f"high and {widths[row]} wide; resize it first, or pass pad_if_needed=True"
            ),
        )
        plan.crop(rng.below(heights - height + 1), rng.below(widths - width + 1), height, width)

    def _pad(self, plan: Plan, height: int, width: int) -> None:
        left, top, right, bottom = as_tuple(self.padding or (0, 0, 0, 0))
        # What is lacking goes on both sides, so that the image can land anywhere in the window.
        down = np.maximum(height - plan.heights - top - bottom, 0) * self.pad_if_needed
        across = np.maximum(width - plan.widths - left - right, 0) * self.pad_if_needed
        sides = [left + across, top + down, right + across, bottom + down]
        padded = np.any(sides, axis=0)
        plan.where(padded).pad(
            [side[padded] for side in sides],
            BORDERS[self.padding_mode],
            *fills_of(self.fill),
        )


@dataclass(frozen=True)
class RandomResizedCrop(Transform):
    """Cuts out a window of random area and shape, and resizes it.

    If ten windows in a row do not fit, it takes the largest central one of an allowed ratio.

    Args:
        size: the (height, width) of the result, or one number for a square.
        scale: the range of the window's share of the area.
        ratio: the range of the window's width over its height.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        antialias: whether to smooth when shrinking, as Pillow does. None means True.
    """

    size: Size
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def __post_init__(self) -> None:
        self._set_arguments(
            size=height_and_width(self._named("size"), self.size),
            scale=_checks.interval(self._named("scale"), self.scale, 0, 1e6),
            ratio=_checks.interval(self._named("ratio"), self.ratio, 1e-6, 1e6),
        )
        check_filter(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        heights, widths = plan.heights, plan.widths
        areas = (heights * widths).astype(np.float64)
        log_ratio = math.log(self.ratio[0]), math.log(self.ratio[1])

        def propose(rows: Ints, rng: BatchRNG) -> Proposal:
            area = areas[rows] * rng.uniform(*self.scale)
            ratio = np.exp(rng.uniform(*log_ratio))
            height, width = rounded(np.sqrt(area / ratio)), rounded(np.sqrt(area * ratio))
            fits = (height * width > 0) & (height <= heights[rows]) & (width <= widths[rows])
            return fits, [height, width]

        height, width = heights.copy(), widths.copy()
        unfit = rng.first_fit(10, propose, [height, width])
        top, left = rng.below(heights - height + 1), rng.below(widths - width + 1)
        if len(unfit):
            high, wide = heights[unfit], widths[unfit]
            height[unfit] = np.minimum(high, np.maximum(rounded(wide / self.ratio[0]), 1))
            width[unfit] = np.minimum(wide, np.maximum(rounded(high * self.ratio[1]), 1))
            top[unfit], left[unfit] = (high - height[unfit]) // 2, (wide - width[unfit]) // 2
        plan.crop(top, left, height, width)
        new_height, new_width = as_tuple(self.size)
        plan.resize(new_height, new_width, filter_for(self.interpolation, self.antialias, rng))


@dataclass(frozen=True)
class RandomSizeCrop(Transform):
    """Cuts out a window of random height and width at a random place, as DETR does.

    Objects whose boxes it leaves without area are removed.

    Args:
        min_size: the shortest side of the window. A smaller image is a bad sample.
        max_size: the longest side of the window, unless the image's side is shorter.
    """

    removes_objects = True

    min_size: int
    max_size: int

    def __post_init__(self) -> None:
        least = _checks.integer(self._named("min_size"), self.min_size, 1, LONGEST_SIDE)
        _checks.integer(self._named("max_size"), self.max_size, least, LONGEST_SIDE)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        heights, widths = plan.heights, plan.widths
        plan.refuse(
            np.minimum(heights, widths) < self.min_size,
            lambda row: (
                f"{self} is larger than the image, which is {heights[row]} high and "
                f"{widths[row]} wide; resize it first"
            ),
        )
        height, width = (
            self.min_size + rng.below(np.minimum(sides, self.max_size) - self.min_size + 1)
            for sides in (heights, widths)
        )
        plan.crop(rng.below(heights - height + 1), rng.below(widths - width + 1), height, width)
        if table := plan.objects:
            objects, _ = table.objects_of(plan.rows)
            boxes = table.boxes[objects]
            table.remove(objects[(boxes[:, 2:] <= boxes[:, :2]).any(axis=1)])
