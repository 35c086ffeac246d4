"""Transforms that change colours by random amounts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from feedline import _checks
from feedline._plan.layer import Layer
from feedline._plan.ops import Enhancement, HueSpace
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms import _tones
from feedline.transforms._base import Transform

Amount: TypeAlias = float | Sequence[float] | None

# The first three are in the order of Enhancement.
_JITTERS = ("brightness", "contrast", "saturation", "hue")
_LARGEST_FACTOR = 1e4


@dataclass(frozen=True)
class ColorJitter(Transform):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Args:
        brightness: a range of factors, or one number x for (1 - x, 1 + x).
        contrast: a range or a number, as for `brightness`.
        saturation: a range or a number, as for `brightness`.
        hue: a range of turns to add, from -0.5 to 0.5, or one number x for (-x, x).
    """

    acts_on = "colors"

    brightness: Amount = None
    contrast: Amount = None
    saturation: Amount = None
    hue: Amount = None

    def __post_init__(self) -> None:
        self._set_arguments(**{name: self._range(name) for name in _JITTERS})

    def _range(self, name: str) -> tuple[float, float] | None:
        neutral, least, most = (0, -0.5, 0.5) if name == "hue" else (1, 0, _LARGEST_FACTOR)
        amount = getattr(self, name)
        if amount is None:
            return None
        if np.ndim(amount) == 0:
            reach = _checks.real(self._named(name), amount, 0, most - neutral)
            amount = max(neutral - reach, least), neutral + reach
        ends = _checks.interval(self._named(name), amount, least, most)
        return None if ends == (neutral, neutral) else ends

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        ranges = [getattr(self, name) for name in _JITTERS]
        amounts = np.array([rng.uniform(*(ends or (0, 0))) for ends in ranges])
        kinds = np.flatnonzero([ends is not None for ends in ranges])
        for kind in kinds[rng.permutation(len(kinds))] if len(kinds) else ():
            _tones.jitter(plan, kind, amounts[kind, np.arange(len(plan))])


@dataclass(frozen=True)
class RandomHSV(Transform):
    """Turns the hue and scales the saturation and the value, in one pass, as YOLO does.

    Results are clipped.

    Args:
        hue: the most that is added or taken away, in turns.
        saturation: x multiplies it by a factor from (1 - x, 1 + x).
        value: x multiplies it by a factor from (1 - x, 1 + x).
    """

    acts_on = "colors"

    hue: float = 0.015
    saturation: float = 0.7
    value: float = 0.4

    def __post_init__(self) -> None:
        for name, most in (("hue", 0.5), ("saturation", 1), ("value", 1)):
            _checks.real(self._named(name), getattr(self, name), 0, most)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        hue, saturation, value = (
            rng.uniform(-most, most) for most in (self.hue, self.saturation, self.value)
        )
        if plan.channels < 3:
            plan.enhance(Enhancement.BRIGHTNESS, 1 + value, truncates=False)
        else:
            plan.shift_hue(HueSpace.FLOAT_HSV, 360 * hue, 1 + saturation, value)


@dataclass(frozen=True)
class RandomPhotometricDistort(Transform):
    """Applies SSD's four colour changes, and then shuffles the channels.

    Args:
        brightness: the range of its factor.
        contrast: the range of its factor.
        saturation: the range of its factor.
        hue: the range of turns to add, from -0.5 to 0.5.
        p: the probability of each change, and of the shuffle.
    """

    acts_on = "colors"

    brightness: tuple[float, float] = (0.875, 1.125)
    contrast: tuple[float, float] = (0.5, 1.5)
    saturation: tuple[float, float] = (0.5, 1.5)
    hue: tuple[float, float] = (-0.05, 0.05)
    p: float = 0.5

    def __post_init__(self) -> None:
        _checks.real(self._named("p"), self.p, 0, 1)
        for name in _JITTERS:
            limits = (-0.5, 0.5) if name == "hue" else (0, _LARGEST_FACTOR)
            self._set_arguments(
                **{name: _checks.interval(self._named(name), getattr(self, name), *limits)}
            )

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        brightens, contrasts, saturates, turns, shuffles = (rng.chance(self.p) for _ in range(5))
        brightness, contrast, saturation, hue = (
            rng.uniform(*getattr(self, name)) for name in _JITTERS
        )
        early = rng.chance(0.5)
        early, late = contrasts & early, contrasts & ~early
        plan.where(brightens).enhance(Enhancement.BRIGHTNESS, brightness[brightens])
        plan.where(early).enhance(Enhancement.CONTRAST, contrast[early])
        plan.where(saturates).enhance(Enhancement.SATURATION, saturation[saturates])
        _tones.turn_hue(plan.where(turns), hue[turns])
        plan.where(late).enhance(Enhancement.CONTRAST, contrast[late])
        _tones.reorder_colors(plan.where(shuffles), rng.permutation(3)[:, shuffles])


@dataclass(frozen=True)
class RandomChannelPermutation(Transform):
    """Shuffles red, green and blue."""

    acts_on = "colors"

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        _tones.reorder_colors(plan, rng.permutation(3))


@dataclass(frozen=True)
class Lighting(Transform):
    """Adds AlexNet's PCA lighting noise, `eigvec @ (eigval * alpha)`, to each pixel.

    The defaults are ImageNet's, for values from 0 to 1. On uint8 the noise is multiplied by 255,
    and the sum is rounded and clipped. On floats it is added as it is.

    Args:
        alphastd: the standard deviation of the three normal alphas.
        eigval: the three eigenvalues of the colours' covariance.
        eigvec: the eigenvectors, as the columns of a 3 x 3 matrix.
    """

    acts_on = "colors"

    alphastd: float = 0.1
    eigval: Sequence[float] = (0.2175, 0.0188, 0.0045)
    eigvec: Sequence[Sequence[float]] = (
        (-0.5675, 0.7192, 0.4009),
        (-0.5808, -0.0045, -0.8140),
        (-0.5836, -0.6948, 0.4203),
    )

    def __post_init__(self) -> None:
        _checks.real(self._named("alphastd"), self.alphastd, 0, 1e6)
        eigval = _checks.reals(self._named("eigval"), self.eigval, 0, 1e6)
        eigvec = tuple(_checks.reals(self._named("eigvec"), row, -1e6, 1e6) for row in self.eigvec)
        if [len(eigval), *map(len, eigvec)] != [3] * 4:
            raise ValueError("Lighting needs 3 values in eigval, and 3 rows of 3 in eigvec")
        self._set_arguments(eigval=eigval, eigvec=eigvec)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        if plan.channels < 3:
            raise ValueError("Lighting needs colour images, but these are grey")
        amounts = np.array([rng.normal() * self.alphastd * value for value in self.eigval])
        shifts = (np.array(self.eigvec)[..., None] * amounts).sum(axis=1)
        if plan.dtype == DataType.UINT8:
            rows = zip(np.eye(3), shifts, strict=True)
            plan.color_matrix([[*row, 255 * shift + 0.5] for row, shift in rows])
        else:
            plan.rescale([1] * 4, [*shifts, 0])

    def _needs_flush(self, layer: Layer) -> bool:
        return layer.dtype == DataType.UINT8
