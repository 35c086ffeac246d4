"""Transforms that put the image on a larger canvas."""

from dataclasses import dataclass

import numpy as np

from feedline import _checks
from feedline._plan.ops import Border
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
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
    Size,
    four_sides,
    height_and_width,
    scaled_sizes,
)


@dataclass(frozen=True)
class Pad(Transform):
    """Adds a border.

    Args:
        padding: its width: one number, (left and right, top and bottom), or (left, top, right,
            bottom).
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
        padding_mode: "constant", "edge", "reflect" or "symmetric", as in `numpy.pad`.
    """

    padding: Size
    fill: Fill = 0
    padding_mode: str = "constant"

    def __post_init__(self) -> None:
        _checks.choice(self._named("padding_mode"), self.padding_mode, BORDERS)
        self._set_arguments(
            padding=four_sides(self._named("padding"), self.padding),
            fill=parse_fill(self._named("fill"), self.fill),
        )

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan.pad(as_tuple(self.padding), BORDERS[self.padding_mode], *fills_of(self.fill))


@dataclass(frozen=True)
class RandomZoomOut(Transform):
    """With probability `p`, puts the image at a random place on a larger canvas.

    Args:
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
        side_range: the range of the canvas's sides over the image's.
        p: the probability that it applies to a sample.
    """

    fill: Fill = 0
    side_range: tuple[float, float] = (1.0, 4.0)
    p: float = 0.5

    def __post_init__(self) -> None:
        self._set_arguments(
            fill=parse_fill(self._named("fill"), self.fill),
            side_range=_checks.interval(self._named("side_range"), self.side_range, 1, 100),
            p=_checks.real(self._named("p"), self.p, 0, 1),
        )

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        chosen = rng.chance(self.p)
        plan, rng = plan.where(chosen), rng.where(chosen)
        factor = rng.uniform(*self.side_range)
        across, down = (
            (sides * factor).astype(np.int64) - sides for sides in (plan.widths, plan.heights)
        )
        left, top = rng.below(across), rng.below(down)
        plan.pad([left, top, across - left, down - top], Border.CONSTANT, *fills_of(self.fill))


@dataclass(frozen=True)
class Letterbox(Transform):
    """Resizes to fit a size with the same aspect ratio, and pads to that size.

    Args:
        size: the (height, width) of the result, or one number for a square.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
        center: whether to put the image in the middle, rather than at the top left.
        scale_up: whether a smaller image is enlarged.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        antialias: whether to smooth when shrinking, as Pillow does. None means True.
    """

    size: Size
    fill: Fill = 114
    center: bool = True
    scale_up: bool = True
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def __post_init__(self) -> None:
        self._set_arguments(
            size=height_and_width(self._named("size"), self.size),
            fill=parse_fill(self._named("fill"), self.fill),
            center=_checks.boolean(self._named("center"), self.center),
            scale_up=_checks.boolean(self._named("scale_up"), self.scale_up),
        )
        check_filter(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        height, width = as_tuple(self.size)
        factor = np.minimum(height / plan.heights, width / plan.widths)
        if not self.scale_up:
            factor = np.minimum(factor, 1)
        heights, widths = scaled_sizes(plan, factor)
        plan.resize(heights, widths, filter_for(self.interpolation, self.antialias, rng))
        across, down = width - widths, height - heights
        left, top = across // 2 * self.center, down // 2 * self.center
        plan.pad([left, top, across - left, down - top], Border.CONSTANT, *fills_of(self.fill))
