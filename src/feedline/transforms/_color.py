"""Transforms that change colours or sharpness in a fixed way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline import _checks
from feedline._plan.ops import Border, Enhancement, Levels
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms import _tones
from feedline.transforms._base import RandomTransform, Transform, as_tuple
from feedline.transforms._sizes import Size, height_and_width


@dataclass(frozen=True)
class Grayscale(Transform):
    """Converts to grey, with the weights of ITU-R 601.

    Args:
        num_output_channels: 1, or 3 for three equal channels.
    """

    acts_on = "colors"

    num_output_channels: int = 1

    def __post_init__(self) -> None:
        _checks.choice(self._named("num_output_channels"), self.num_output_channels, (1, 3))

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        _tones.to_gray(plan, self.num_output_channels)


@dataclass(frozen=True)
class RGB(Transform):
    """Gives a grey image three channels, and drops alpha."""

    acts_on = "colors"

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        if plan.channels != 3:
            plan.color_matrix(np.eye(3, 4).tolist(), 3)


@dataclass(frozen=True)
class RandomGrayscale(RandomTransform):
    """Removes the colour with probability `p`. The number of channels stays.

    Args:
        p: the probability that it applies to a sample.
    """

    acts_on = "colors"

    p: float = 0.1

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        _tones.to_gray(plan.where(rng.chance(self.p)))


@dataclass(frozen=True)
class RandomInvert(RandomTransform):
    """Makes a negative with probability `p`.

    Args:
        p: the probability that it applies to a sample.
    """

    acts_on = "colors"

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        _tones.solarize(plan.where(rng.chance(self.p)), 0)


@dataclass(frozen=True)
class RandomAutocontrast(RandomTransform):
    """With probability `p`, stretches each channel to reach from black to white.

    Args:
        p: the probability that it applies to a sample.
    """

    acts_on = "colors"

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan.where(rng.chance(self.p)).adjust_levels(Levels.STRETCH)


@dataclass(frozen=True)
class RandomEqualize(RandomTransform):
    """With probability `p`, flattens each channel's histogram.

    Args:
        p: the probability that it applies to a sample.
    """

    acts_on = "colors"

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan.where(rng.chance(self.p)).adjust_levels(Levels.EQUALIZE)


@dataclass(frozen=True)
class RandomSolarize(Transform):
    """With probability `p`, inverts the bright values.

    Args:
        threshold: the least value to invert: from 0 to 255, or from 0 to 1 on floats.
        p: the probability that it applies to a sample.
    """

    acts_on = "colors"

    threshold: float
    p: float = 0.5

    def __post_init__(self) -> None:
        _checks.real(self._named("threshold"), self.threshold, 0, 256)
        _checks.real(self._named("p"), self.p, 0, 1)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan = plan.where(rng.chance(self.p))
        if plan.dtype == DataType.UINT8:
            _tones.solarize(plan, self.threshold)
        else:
            pixel = plan._image.pixel_for(plan._rows, 0, self.threshold)
            _tones.solarize(plan, pixel.round(6))


@dataclass(frozen=True)
class RandomPosterize(Transform):
    """With probability `p`, keeps only the highest bits of each value.

    Args:
        bits: how many to keep, from 0 to 8.
        p: the probability that it applies to a sample.
    """

    acts_on = "colors"

    bits: int
    p: float = 0.5

    def __post_init__(self) -> None:
        _checks.integer(self._named("bits"), self.bits, 0, 8)
        _checks.real(self._named("p"), self.p, 0, 1)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        _tones.posterize(plan.where(rng.chance(self.p)), self.bits)


@dataclass(frozen=True)
class RandomAdjustSharpness(Transform):
    """With probability `p`, blurs or sharpens.

    Args:
        sharpness_factor: below 1 it blurs, and above 1 it sharpens.
        p: the probability that it applies to a sample.
    """

    acts_on = "colors"

    sharpness_factor: float
    p: float = 0.5

    def __post_init__(self) -> None:
        _checks.real(self._named("sharpness_factor"), self.sharpness_factor, 0, 1e4)
        _checks.real(self._named("p"), self.p, 0, 1)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan.where(rng.chance(self.p)).enhance(Enhancement.SHARPNESS, self.sharpness_factor)


@dataclass(frozen=True)
class GaussianBlur(Transform):
    """Blurs with a Gaussian of random width.

    Args:
        kernel_size: the kernel's odd side, or its (width, height).
        sigma: the standard deviation in pixels, or a range from which each sample gets one.
    """

    acts_on = "colors"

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
        self._set_arguments(kernel_size=sides, sigma=sigma)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        across, down = as_tuple(self.kernel_size)
        sigma = rng.uniform(*as_tuple(self.sigma))
        plan.blur(across // 2, down // 2, sigma, Border.REFLECT)
