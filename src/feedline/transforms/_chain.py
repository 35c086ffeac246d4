"""The transforms that lists and branching entries turn into."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from feedline._plan.draft import NeedsPixels
from feedline._plan.draws import Draws
from feedline._plan.holders import Holder
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline.transforms._base import Transform
from feedline.transforms._branches import Brancher
from feedline.transforms._function import Function
from feedline.transforms._translated import Translated


@dataclass(frozen=True)
class Chain(Transform):
    """Transforms in order. Each draws by its place."""

    transforms: Sequence[Transform]

    def _edit(self, plan: Plan, draws: Draws) -> None:
        done = 0
        for count, (place, transform) in enumerate(self._placed, 1):
            if count <= done:
                continue
            try:
                if isinstance(transform, Translated):
                    following = self.transforms[count:]
                    done = count + transform.edit_ahead(plan, draws.branch(place), following)
                else:
                    transform._edit(plan, draws.branch(place))
            except NeedsPixels as late:
                name = type(_native(transform)).__name__
                raise ValueError(
                    f"{name} needs 8-bit pixels, so it must come before {late}"
                ) from None

    @functools.cached_property
    def _placed(self) -> list[tuple[int, Transform]]:
        """Some, such as Map, take no place, so that adding one changes no draw."""
        places = itertools.accumulate((t._takes_place for t in self.transforms), initial=0)
        return list(zip(places, self.transforms, strict=False))

    @property
    def _whole_batch(self) -> bool:
        return any(transform._whole_batch for transform in self.transforms)

    def leaves(self) -> Iterator[Transform]:
        for transform in map(_native, self.transforms):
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
        kind = _kind_of(plan)
        for branch, chosen in self.brancher._routes(draws.shared() if self._whole_batch else draws):
            self.branches[branch]._edit(plan.where(chosen), draws.where(chosen))
            if _kind_of(plan) != kind:
                raise ValueError(
                    f"{type(self.brancher).__name__} cannot hold a step that changes the type or "
                    "the number of channels, which all images of a batch share"
                )

    @property
    def _whole_batch(self) -> bool:
        return any(branch._whole_batch for branch in self.branches)


def _kind_of(plan: Plan) -> tuple[int, DataType, bool]:
    is_pillow = plan.dtype == DataType.UINT8 and plan.shared.holder == Holder.PILLOW
    return plan.channels, plan.dtype, is_pillow


def _native(transform: Transform) -> Transform:
    """What a torchvision step amounts to, for those who ask what a recipe holds."""
    if not isinstance(transform, Translated):
        return transform
    return next(iter(transform.twins.values()), None) or Function.of(transform.steps[0])
