"""Transforms that mirror the image."""

from dataclasses import dataclass

from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import RandomTransform


@dataclass(frozen=True)
class RandomHorizontalFlip(RandomTransform):
    """Swaps left and right with probability `p`.

    Args:
        p: the probability that it applies to a sample.
    """

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan.flip_horizontally(rng.chance(self.p))


@dataclass(frozen=True)
class RandomVerticalFlip(RandomTransform):
    """Swaps top and bottom with probability `p`.

    Args:
        p: the probability that it applies to a sample.
    """

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan.flip_vertically(rng.chance(self.p))
