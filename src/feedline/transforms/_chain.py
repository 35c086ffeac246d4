"""The nodes that lists, random choices and T.On become when a recipe is read."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from feedline._plan.holders import Holder
from feedline._plan.layer import NeedsPixels
from feedline._plan.output import DataType
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import Node
from feedline.transforms._branches import Brancher
from feedline.transforms._function import Function
from feedline.transforms._requests import Composite, Planning, run_transform
from feedline.transforms._translated import Translated


@dataclass(frozen=True)
class Chain(Composite):
    """Runs transforms in order. Each gets the random numbers of its place in the list."""

    transforms: Sequence[Node]

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        done = 0
        for count, (place, transform) in enumerate(self._placed, 1):
            if count <= done:
                continue
            try:
                if isinstance(transform, Translated):
                    following = self.transforms[count:]
                    done = count + (
                        yield from transform.run_ahead(plan, rng.branch(place), following)
                    )
                else:
                    yield from run_transform(transform, plan, rng.branch(place))
            except NeedsPixels as late:
                name = type(_native(transform)).__name__
                raise ValueError(
                    f"{name} needs 8-bit pixels, so it must come before {late}"
                ) from None

    @functools.cached_property
    def _placed(self) -> list[tuple[int, Node]]:
        """Each transform with its place. Some take none, so adding one changes no random number."""
        places = itertools.accumulate((t._takes_place for t in self.transforms), initial=0)
        return list(zip(places, self.transforms, strict=False))

    @property
    def _whole_batch(self) -> bool:
        return any(transform._whole_batch for transform in self.transforms)

    def leaves(self) -> Iterator[Node]:
        """Yields the transforms at any depth. T.On counts as one."""
        for transform in map(_native, self.transforms):
            if isinstance(transform, Branching):
                for branch in transform.branches:
                    yield from branch.leaves()
            else:
                yield transform


@dataclass(frozen=True)
class Branching(Composite):
    """Sends each row through the branches that are chosen for it at random."""

    brancher: Brancher
    branches: Sequence[Chain]

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        forms = _forms(plan)
        for branch, chosen in self.brancher._routes(rng.shared() if self._whole_batch else rng):
            yield from self.branches[branch]._run(plan.where(chosen), rng.where(chosen))
            if _forms(plan) != forms:
                raise ValueError(
                    f"{type(self.brancher).__name__} cannot hold a transform that changes the "
                    "type or the number of channels, or the format of boxes, which a whole batch "
                    "shares"
                )

    @property
    def _whole_batch(self) -> bool:
        return any(branch._whole_batch for branch in self.branches)


@dataclass(frozen=True)
class OnFields(Composite):
    """Runs a chain on a view of some fields."""

    names: tuple[str, ...]
    chain: Chain

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        pictures = [layer.name for layer in plan._layers]
        columns = [name for table in plan._tables for name in table.columns]
        known = plan._chosen or tuple(dict.fromkeys([*pictures, *columns, *plan.fields]))
        for name in self.names:
            if name not in known:
                raise MissingField(f"On has no field {name!r}; there are: {', '.join(known)}")
        layers = [layer for layer in plan._layers if layer.name in self.names]
        tables = [table for table in plan._tables if table.is_among(self.names)]
        view = plan._view(_layers=layers, _tables=tables, _chosen=self.names)
        yield from self.chain._run(view, rng)
        plan._notes["resized apart"] = True

    @property
    def _whole_batch(self) -> bool:
        return self.chain._whole_batch


def _forms(plan: Plan) -> list[object]:
    """Returns what all rows of a batch must share: types, channels and the format of boxes."""
    return [table.box_format for table in plan._tables] + [
        (each.channels, each.dtype, each.dtype == DataType.UINT8 and each.holder == Holder.PILLOW)
        for each in plan._layers
    ]


def _native(transform: Node) -> Node:
    """Returns the equivalent of a torchvision transform, or else the function that runs it."""
    if not isinstance(transform, Translated):
        return transform
    return next(iter(transform.equivalents.values()), None) or Function.of(transform.transforms[0])
