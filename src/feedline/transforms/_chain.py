"""The transforms that lists and branching entries turn into."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from feedline._plan.draft import NeedsPixels
from feedline._plan.draws import Draws
from feedline._plan.plan import Plan
from feedline.transforms._base import Transform
from feedline.transforms._branches import Brancher
from feedline.transforms._structure import Map


@dataclass(frozen=True)
class Chain(Transform):
    """Transforms in order. Each draws by its place."""

    transforms: Sequence[Transform]

    def _edit(self, plan: Plan, draws: Draws) -> None:
        for place, transform in self._placed:
            try:
                transform._edit(plan, draws.branch(place))
            except NeedsPixels as late:
                raise ValueError(
                    f"{type(transform).__name__} needs 8-bit pixels, so it must come before {late}"
                ) from None

    @functools.cached_property
    def _placed(self) -> list[tuple[int, Transform]]:
        """A Map takes no place, so that adding one changes no draw."""
        places = itertools.accumulate((not isinstance(t, Map) for t in self.transforms), initial=0)
        return list(zip(places, self.transforms, strict=False))

    @property
    def _whole_batch(self) -> bool:
        return any(transform._whole_batch for transform in self.transforms)

    def leaves(self) -> Iterator[Transform]:
        for transform in self.transforms:
            if isinstance(transform, Branching):
                for branch in transform.branches:
                    yield from branch.leaves()
            else:
                yield transform


@dataclass(frozen=True)
class Branching(Transform):
    brancher: Brancher
    branches: Sequence[Chain]

    def _edit(self, plan: Plan, draws: Draws) -> None:
        kind = plan.channels, plan.dtype
        for branch, chosen in self.brancher._routes(draws.shared() if self._whole_batch else draws):
            self.branches[branch]._edit(plan.where(chosen), draws.where(chosen))
            if (plan.channels, plan.dtype) != kind:
                raise ValueError(
                    f"{type(self.brancher).__name__} cannot hold a step that changes the type or "
                    "the number of channels, which all images of a batch share"
                )

    @property
    def _whole_batch(self) -> bool:
        return any(branch._whole_batch for branch in self.branches)
