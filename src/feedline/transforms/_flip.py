"""Mirror images."""

from dataclasses import dataclass

from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import RandomTransform


@dataclass(frozen=True)
class RandomHorizontalFlip(RandomTransform):
    """Swaps left and right with probability `p`."""

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan.flip_horizontally(rng.chance(self.p))


@dataclass(frozen=True)
class RandomVerticalFlip(RandomTransform):
    """Swaps top and bottom with probability `p`."""

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        plan.flip_vertically(rng.chance(self.p))
