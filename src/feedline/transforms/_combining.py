"""The base of the transforms that make one sample of several, such as Mosaic."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._codecs.images import RawImages
from feedline._plan.layer import Layer
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline._plan.trace import has_trace
from feedline._runtime.workers import Workers
from feedline.transforms._base import Node, Transform
from feedline.transforms._chain import Branching, Chain
from feedline.transforms._requests import Combine, Composite, Planning, flushed

# For each row, its HWC pictures in one field: one, or the frames of a clip.
Stacks: TypeAlias = list[list[NDArray[Any]]]


class Composition(NamedTuple):
    """Says how the samples are put together, once they have been rendered."""

    # Takes, by field, the pictures to paint on. It also edits the masks of objects.
    paint: Callable[[Mapping[str, Stacks], Workers], None]
    # The height and width of blank pictures. Without them, it paints on the rows' own.
    size: tuple[int, int] | None = None


class Combining(Transform):
    """Combines each sample with partners, which have been through the earlier transforms."""

    removes_objects = True

    p: float
    # How many each sample has.
    _partners: ClassVar[int] = 1

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        raise ValueError(
            f"{type(self).__name__} combines whole samples at random, so On cannot hold it, and it "
            "must come after Cache"
        )

    @abstractmethod
    def _arrange(self, own: Plan, partners: Plan, rng: BatchRNG) -> Composition:
        """Plans the geometry of rows and partners. The objects left in both will be joined."""

    def _require(self, plan: Plan) -> None:
        """Refuses fields that it cannot combine."""
        name = type(self).__name__
        if not plan._layers:
            raise MissingField(f"{name} needs a picture, and the samples have none")
        if has_trace(plan._tables):
            raise ValueError(f"after {name} a picture has no one original; remove TrackGeometry")
        for table in plan._tables:
            for field in (field for field, points in table.points.items() if points.single):
                raise ValueError(
                    f"{name} joins the objects of several samples, but {field} belong to a whole "
                    "picture; give them the shape (objects, points, 2 or 3)"
                )


@dataclass(frozen=True)
class Linked(Composite):
    """A combining transform, with the transforms that its partners go through."""

    transform: Combining
    before: Chain

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        self.transform._require(plan)
        if self.before._whole_batch:
            raise ValueError(
                f"the partners of {type(self.transform).__name__} are in no batch, so a transform "
                "that works on whole batches, such as MixUp or ResizeToGroup, must come after it"
            )
        if self.transform.p:
            yield from flushed(plan)
            chosen = rng.chance(self.transform.p)
            yield Combine(plan.where(chosen), self.transform, self.before, rng.where(chosen))


class _Settling(Composite):
    """Ends the partners' transforms by rendering any pending erasing, so geometry can follow."""

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        return flushed(plan)


def linked(chain: Chain, before: Sequence[Node] = ()) -> Chain:
    """Links each combining transform of a chain to all that comes before it."""
    if not any(isinstance(leaf, Combining) for leaf in chain.leaves()):
        return chain
    transforms: list[Node] = []
    for transform in chain.transforms:
        earlier = (*before, *transforms)
        if isinstance(transform, Combining):
            transforms.append(Linked(transform, Chain((*earlier, _Settling()))))
        elif isinstance(transform, Branching):
            transforms.append(
                replace(transform, branches=[linked(each, earlier) for each in transform.branches])
            )
        else:
            transforms.append(transform)
    return Chain(transforms)


def arrays_by_row(plan: Plan, layer: Layer) -> Stacks:
    """Returns the pictures of a layer that has just been rendered, for the rows of a view."""
    pictures = layer.pictures
    arrays = pictures.arrays() if isinstance(pictures, RawImages) else list(pictures.items)
    counts = np.ones(plan._count, int) if layer.frames is None else layer.frames
    ends = counts.cumsum()
    return [arrays[ends[row] - counts[row] : ends[row]] for row in plan.rows.tolist()]
