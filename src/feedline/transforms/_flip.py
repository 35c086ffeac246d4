"""Mirror images."""

from dataclasses import dataclass

from feedline import _checks
from feedline._plan.draws import Draws
from feedline._plan.plan import Plan
from feedline.transforms._base import Transform


@dataclass(frozen=True)
class Occasional(Transform):
    """A transform that applies to each sample with probability `p`."""

    p: float = 0.5

    def __post_init__(self) -> None:
        self._settle(p=_checks.real(self._named("p"), self.p, 0, 1))


@dataclass(frozen=True)
class RandomHorizontalFlip(Occasional):
    """Swaps left and right with probability `p`."""

    def _edit(self, plan: Plan, draws: Draws) -> None:
        plan.flip_horizontally(draws.chance(self.p))


@dataclass(frozen=True)
class RandomVerticalFlip(Occasional):
    """Swaps top and bottom with probability `p`."""

    def _edit(self, plan: Plan, draws: Draws) -> None:
        plan.flip_vertically(draws.chance(self.p))
