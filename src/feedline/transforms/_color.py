"""Transforms that change colours or sharpness in a fixed way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline import _checks
from feedline._plan.draws import Draws
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline._plan.steps import Border, Levels, Quality
from feedline.transforms import _tones
from feedline.transforms._base import Occasional, Transform, as_tuple
from feedline.transforms._sizes import Size, height_and_width


@dataclass(frozen=True)
class Grayscale(Transform):
    """ITU-R 601 luma, in 1 channel or 3."""

    num_output_channels: int = 1

    def __post_init__(self) -> None:
        _checks.choice(self._named("num_output_channels"), self.num_output_channels, (1, 3))

    def _edit(self, plan: Plan, draws: Draws) -> None:
        _tones.to_gray(plan, self.num_output_channels)


@dataclass(frozen=True)
class RGB(Transform):
    """Gives a grey image three channels, and drops alpha."""

    def _edit(self, plan: Plan, draws: Draws) -> None:
        if plan.channels != 3:
            plan.color_matrix(np.eye(3, 4).tolist(), 3)


@dataclass(frozen=True)
class RandomGrayscale(Occasional):
    """Removes the colour with probability `p`. The number of channels stays."""

    p: float = 0.1

    def _edit(self, plan: Plan, draws: Draws) -> None:
        _tones.to_gray(plan.where(draws.chance(self.p)))


@dataclass(frozen=True)
class RandomInvert(Occasional):
    """Makes a negative with probability `p`."""

    def _edit(self, plan: Plan, draws: Draws) -> None:
        _tones.solarize(plan.where(draws.chance(self.p)), 0)


@dataclass(frozen=True)
class RandomAutocontrast(Occasional):
    """With probability `p`, stretches each channel to reach from black to white."""

    def _edit(self, plan: Plan, draws: Draws) -> None:
        plan.where(draws.chance(self.p)).adjust_levels(Levels.STRETCH)


@dataclass(frozen=True)
class RandomEqualize(Occasional):
    """With probability `p`, flattens each channel's histogram."""

    def _edit(self, plan: Plan, draws: Draws) -> None:
        plan.where(draws.chance(self.p)).adjust_levels(Levels.EQUALIZE)


@dataclass(frozen=True)
class RandomSolarize(Transform):
    """With probability `p`, inverts values from `threshold` up: 0 to 255, or to 1 on floats."""

    threshold: float
    p: float = 0.5

    def __post_init__(self) -> None:
        _checks.real(self._named("threshold"), self.threshold, 0, 256)
        _checks.real(self._named("p"), self.p, 0, 1)

    def _edit(self, plan: Plan, draws: Draws) -> None:
        plan = plan.where(draws.chance(self.p))
        if plan.dtype == DataType.UINT8:
            _tones.solarize(plan, self.threshold)
        else:
            pixel = plan.pixel_for(0, self.threshold)
            _tones.solarize(plan, pixel.round(6))


@dataclass(frozen=True)
class RandomPosterize(Transform):
    """With probability `p`, keeps only the highest `bits` of each pixel."""

    bits: int
    p: float = 0.5

    def __post_init__(self) -> None:
        _checks.integer(self._named("bits"), self.bits, 0, 8)
        _checks.real(self._named("p"), self.p, 0, 1)

    def _edit(self, plan: Plan, draws: Draws) -> None:
        _tones.posterize(plan.where(draws.chance(self.p)), self.bits)


@dataclass(frozen=True)
class RandomAdjustSharpness(Transform):
    """With probability `p`, blurs (a factor below 1) or sharpens (above 1)."""

    sharpness_factor: float
    p: float = 0.5

    def __post_init__(self) -> None:
        _checks.real(self._named("sharpness_factor"), self.sharpness_factor, 0, 1e4)
        _checks.real(self._named("p"), self.p, 0, 1)

    def _edit(self, plan: Plan, draws: Draws) -> None:
        plan.where(draws.chance(self.p)).enhance(Quality.SHARPNESS, self.sharpness_factor)


@dataclass(frozen=True)
class GaussianBlur(Transform):
    """Blurs with a `sigma` drawn from a range. `kernel_size` is odd: one number, or (x, y)."""

    kernel_size: Size
    sigma: float | Sequence[float] = (0.1, 2.0)

    def __post_init__(self) -> None:
        sides = height_and_width(self._named("kernel_size"), self.kernel_size)
        if not all(side % 2 for side in sides):
            raise ValueError(f"{self._named('kernel_size')} must be odd, not {self.kernel_size!r}")
        ends = _checks.reals(self._named("sigma"), self.sigma)
        sigma = _checks.interval(
            self._named("sigma"), ends * 2 if len(ends) == 1 else ends, 1e-6, 1e6
        )
        self._settle(kernel_size=sides, sigma=sigma)

    def _edit(self, plan: Plan, draws: Draws) -> None:
        across, down = as_tuple(self.kernel_size)
        sigma = draws.uniform(*as_tuple(self.sigma))
        plan.blur(across // 2, down // 2, sigma, Border.REFLECT)
