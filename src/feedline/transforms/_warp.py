"""Transforms that turn, shear and tilt the image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from feedline import _checks
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms import _maps
from feedline.transforms._base import Transform, as_tuple
from feedline.transforms._fill import Fill, fills_of
from feedline.transforms._interpolation import (
    Interpolation,
    InterpolationMode,
    check_sampling,
    sampling_for,
)

Angles: TypeAlias = float | Sequence[float]


@dataclass(frozen=True)
class RandomRotation(Transform):
    """Turns the image counter-clockwise by a random angle.

    Args:
        degrees: the range of angles. One number d means (-d, d).
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        expand: whether to enlarge the result to hold the whole image.
        center: the (x, y) to turn about. By default the middle.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
    """

    degrees: Angles
    interpolation: Interpolation = InterpolationMode.NEAREST
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Fill = 0

    def __post_init__(self) -> None:
        _checks.boolean(self._named("expand"), self.expand)
        self._set_arguments(
            degrees=_angles(self._named("degrees"), self.degrees),
            center=_pair(self._named("center"), self.center, -1e6, 1e6),
        )
        check_sampling(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        degrees = rng.uniform(*as_tuple(self.degrees))
        center = None if self.center is None else tuple(self.center)
        maps, size = _maps.rotation(plan, degrees, center, self.expand)
        sampling = sampling_for(self.interpolation, rng)
        _maps.warp_affine(plan, maps, sampling, fills_of(self.fill), size)


@dataclass(frozen=True)
class RandomAffine(Transform):
    """Shears, scales and turns the image clockwise, and then shifts it, all by random amounts.

    Args:
        degrees: the range of angles. One number d means (-d, d).
        translate: the largest shifts across and down, as shares of the width and the height.
        scale: the range of the factor by which the image grows.
        shear: degrees along x, as for `degrees`; or four numbers, with a range along y as well.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
        center: the (x, y) to shear, scale and turn about. By default the middle.
    """

    degrees: Angles
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: Angles | None = None
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Fill = 0
    center: Sequence[float] | None = None

    def __post_init__(self) -> None:
        self._set_arguments(
            degrees=_angles(self._named("degrees"), self.degrees),
            translate=_pair(self._named("translate"), self.translate, 0, 1),
            center=_pair(self._named("center"), self.center, -1e6, 1e6),
        )
        if self.scale is not None:
            self._set_arguments(scale=_checks.interval(self._named("scale"), self.scale, 1e-4, 1e4))
        if self.shear is not None:
            name = self._named("shear")
            ends = _checks.reals(name, self.shear)
            along_x, along_y = (ends[:2], ends[2:]) if len(ends) == 4 else (self.shear, 0)
            self._set_arguments(shear=_angles(name, along_x) + _angles(name, along_y))
        check_sampling(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        heights, widths = plan.heights, plan.widths
        turn = np.radians(rng.uniform(*as_tuple(self.degrees)))
        across, down = (
            np.rint(rng.uniform(-share, share) * sides)
            for share, sides in zip(self.translate or (0, 0), (widths, heights), strict=True)
        )
        scale = rng.uniform(*(self.scale or (1, 1)))
        shear = as_tuple(self.shear or (0, 0, 0, 0))
        lean_x, lean_y = (np.tan(np.radians(rng.uniform(*shear[at : at + 2]))) for at in (0, 2))

        cos, sin = np.cos(turn), np.sin(turn)
        a, c = cos + sin * lean_y, sin - cos * lean_y
        b, d = -a * lean_x - sin, cos - c * lean_x
        x, y = self.center or (widths / 2, heights / 2)
        maps = _maps.about((x, y), (x + across, y + down), [e / scale for e in (d, -b, -c, a)])
        _maps.warp_affine(plan, maps, sampling_for(self.interpolation, rng), fills_of(self.fill))


@dataclass(frozen=True)
class RandomPerspective(Transform):
    """With probability `p`, tilts the image by moving each corner towards the middle.

    Args:
        distortion_scale: the largest share of that way that a corner moves.
        p: the probability that it applies to a sample.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
    """

    distortion_scale: float = 0.5
    p: float = 0.5
    interpolation: Interpolation = InterpolationMode.BILINEAR
    fill: Fill = 0

    def __post_init__(self) -> None:
        for name in ("distortion_scale", "p"):
            _checks.real(self._named(name), getattr(self, name), 0, 1)
        check_sampling(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        chosen = rng.chance(self.p)
        plan, rng = plan.where(chosen), rng.where(chosen)
        corners = []
        for sides, far_corners in ((plan.widths, (1, 2)), (plan.heights, (2, 3))):
            reach = (self.distortion_scale * (sides // 2)).astype(np.int64) + 1
            starts = [(sides - reach) * (corner in far_corners) for corner in range(4)]
            corners.append(np.array([start + rng.below(reach) for start in starts], float))
        maps = _maps.perspective(plan, *corners)
        plan.warp(maps, sampling_for(self.interpolation, rng), *fills_of(self.fill))


def _angles(name: str, angles: Angles) -> tuple[float, float]:
    ends = _checks.reals(name, angles, -1e6, 1e6)
    if len(ends) == 1:
        ends = -_checks.real(name, ends[0], 0), ends[0]
    return _checks.interval(name, ends)


def _pair(name: str, pair: object, least: float, most: float) -> tuple[float, ...] | None:
    if pair is None:
        return None
    values = _checks.reals(name, pair, least, most)
    if len(values) != 2:
        raise ValueError(f"{name} must have 2 values, not {pair!r}")
    return values
