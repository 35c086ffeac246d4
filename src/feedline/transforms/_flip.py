"""Mirror images."""

from dataclasses import dataclass

from feedline._plan.draws import Draws
from feedline._plan.plan import Plan
from feedline.transforms._base import RandomTransform


@dataclass(frozen=True)
class RandomHorizontalFlip(RandomTransform):
    """Swaps left and right with probability `p`."""

    def edit(self, plan: Plan, draws: Draws) -> None:
        plan.flip_horizontally(draws.chance(self.p))


@dataclass(frozen=True)
class RandomVerticalFlip(RandomTransform):
    """Swaps top and bottom with probability `p`."""

    def edit(self, plan: Plan, draws: Draws) -> None:
        plan.flip_vertically(draws.chance(self.p))
