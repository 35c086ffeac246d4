"""Automatic augmentation, with torchvision's operations and strengths."""

import functools
from dataclasses import dataclass
from enum import Enum

import numpy as np

from feedline import _checks
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._types import Floats
from feedline.transforms._base import Transform
from feedline.transforms._fill import Fill, fills_of
from feedline.transforms._found_policies import SUB_POLICIES
from feedline.transforms._interpolation import Interpolation, InterpolationMode, check_sampling
from feedline.transforms._operations import Amounts, Operation, apply_operations
from feedline.transforms._timm import TimmRandAugment

_MOST_BINS = 10_000


def operations_for(
    shear: float, across: Amounts, down: Amounts, degrees: float, enhancement: float, bits_lost: int
) -> list[Operation]:
    """Returns the 14 usual operations. The arguments are their amounts at a strength of 1."""

    def factor(strengths: Floats, signs: Floats, plan: Plan) -> Floats:
        # torchvision holds the strength in float32, which shows where a product is truncated.
        return 1 + signs * (strengths * enhancement).astype(np.float32)

    return [
        Operation("Identity"),
        Operation("ShearX", lambda strengths, signs, _: signs * strengths * shear),
        Operation("ShearY", lambda strengths, signs, _: signs * strengths * shear),
        Operation("TranslateX", across),
        Operation("TranslateY", down),
        Operation("Rotate", lambda strengths, signs, _: signs * strengths * degrees),
        *(Operation(name, factor) for name in ("Brightness", "Color", "Contrast", "Sharpness")),
        Operation("Posterize", lambda strengths, *_: np.rint(8 - strengths * bits_lost)),
        Operation("Solarize", lambda strengths, *_: (255 * (1 - strengths)).round(6)),
        Operation("AutoContrast"),
        Operation("Equalize"),
    ]


def whole_pixels(pixels: Floats) -> Floats:
    """Truncates shifts to whole pixels, after removing rounding errors."""
    return np.trunc(pixels.round(6))


def _by_32(strengths: Floats, signs: Floats, plan: Plan) -> Floats:
    return whole_pixels(signs * strengths * 32)


_USUAL = operations_for(
    shear=0.3,
    across=lambda strengths, signs, plan: whole_pixels(signs * strengths * plan.widths * 150 / 331),
    down=lambda strengths, signs, plan: whole_pixels(signs * strengths * plan.heights * 150 / 331),
    degrees=30,
    enhancement=0.9,
    bits_lost=4,
)
_WIDE = operations_for(0.99, _by_32, _by_32, degrees=135, enhancement=0.99, bits_lost=6)
_SEARCHED = [*_USUAL, Operation("Invert")]


@dataclass(frozen=True)
class RandAugment(Transform):
    """Applies some of 14 operations, chosen at random, at a fixed strength.

    Args:
        num_ops: how many operations each sample gets.
        magnitude: their strength, from 0 to `num_magnitude_bins` - 1.
        num_magnitude_bins: the number of levels on the scale of strengths.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
    """

    acts_on = "all"

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Fill = None

    def __post_init__(self) -> None:
        _checks.integer(self._named("num_ops"), self.num_ops, 0, 100)
        _checks.integer(self._named("num_magnitude_bins"), self.num_magnitude_bins, 2, _MOST_BINS)
        _checks.integer(self._named("magnitude"), self.magnitude, 0, self.num_magnitude_bins - 1)
        check_sampling(self)

    @staticmethod
    def from_timm(
        config: str, interpolation: Interpolation = ("bilinear", "bicubic"), fill: Fill = 128
    ) -> Transform:
        """Returns timm's RandAugment, which has its own operations and strengths.

        Args:
            config: timm's configuration, such as "rand-m9-mstd0.5-inc1".
            interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
                sample gets one at random.
            fill: the colour outside the image. timm's training script passes the data set's mean
                colour.
        """
        return TimmRandAugment(config, interpolation, fill)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        strengths = np.full(len(plan), self.magnitude / (self.num_magnitude_bins - 1))
        for _ in range(self.num_ops):
            choices = rng.below(len(_USUAL))
            apply_operations(
                plan, rng, _USUAL, choices, strengths, self.interpolation, fills_of(self.fill)
            )


@dataclass(frozen=True)
class TrivialAugmentWide(Transform):
    """Applies one of 14 operations, at a random strength.

    Args:
        num_magnitude_bins: the number of levels on the scale of strengths.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
    """

    acts_on = "all"

    num_magnitude_bins: int = 31
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Fill = None

    def __post_init__(self) -> None:
        _checks.integer(self._named("num_magnitude_bins"), self.num_magnitude_bins, 2, _MOST_BINS)
        check_sampling(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        choices = rng.below(len(_WIDE))
        strengths = rng.below(self.num_magnitude_bins) / (self.num_magnitude_bins - 1)
        apply_operations(
            plan, rng, _WIDE, choices, strengths, self.interpolation, fills_of(self.fill)
        )


class AutoAugmentPolicy(Enum):
    """The data set that a policy was found on."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


@dataclass(frozen=True)
class AutoAugment(Transform):
    """Applies one of a policy's 25 pairs of operations.

    Args:
        policy: an `AutoAugmentPolicy`, or "imagenet", "cifar10" or "svhn".
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
    """

    acts_on = "all"

    policy: AutoAugmentPolicy | Enum | str = AutoAugmentPolicy.IMAGENET
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Fill = None

    def __post_init__(self) -> None:
        name = self.policy.value if isinstance(self.policy, Enum) else self.policy
        name = _checks.choice(self._named("policy"), name, SUB_POLICIES)
        self._set_arguments(policy=AutoAugmentPolicy(name))
        check_sampling(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        table = _table(AutoAugmentPolicy(self.policy).value)
        for operations, probabilities, levels in table[..., rng.below(table.shape[2])]:
            choices = np.where(rng.uniform() < probabilities, operations, -1).astype(np.int64)
            apply_operations(
                plan, rng, _SEARCHED, choices, levels / 9, self.interpolation, fills_of(self.fill)
            )


@functools.cache
def _table(policy: str) -> Floats:
    """Returns a policy as an array of (2 operations, 3 numbers, sub-policies)."""
    names = [operation.name for operation in _SEARCHED]
    rows = [[(names.index(name), *rest) for name, *rest in pair] for pair in SUB_POLICIES[policy]]
    return np.array(rows).transpose(1, 2, 0)
