"""Turns a user's list of transforms into what each epoch runs."""

import bisect
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from feedline._codecs.options import DecodeOptions
from feedline.transforms import _pipelines, _processors
from feedline.transforms._albumentations import Albumentations, is_albumentations
from feedline.transforms._base import (
    Compose,
    Decode,
    Node,
    Step,
    Transform,
    checked_transform,
    is_list,
)
from feedline.transforms._branches import Brancher
from feedline.transforms._chain import Branching, Chain, OnFields
from feedline.transforms._foreign import is_geometric
from feedline.transforms._function import Function
from feedline.transforms._structure import ByEpoch, Map, On, Views
from feedline.transforms._torchvision import Translator, is_torchvisions

_Flat: TypeAlias = Node | Views | Decode


@dataclass(frozen=True)
class Phase:
    """The recipe of some epochs: the shared transforms, and then those of each view, if any."""

    trunk: Chain
    views: Sequence[Chain] = ()
    names: tuple[str, ...] = ()

    def hoisted(self, following: Collection[str]) -> "Phase":
        """Moves the transforms that touch no field of `following` before the views, to run once."""

        def is_shared(transform: Node) -> bool:
            if isinstance(transform, Map):
                return all(name not in following for name, _ in transform.functions)
            return isinstance(transform, OnFields) and all(
                name not in following for name in transform.names
            )

        if not self.views or not (once := list(filter(is_shared, self.views[0].transforms))):
            return self
        views = [Chain([s for s in view.transforms if not is_shared(s)]) for view in self.views]
        return Phase(Chain([*self.trunk.transforms, *once]), views, self.names)


class Recipe:
    """A list of transforms, flattened for each stretch of epochs in which it stays the same.

    Attributes:
        starts: the first epoch of each of the phases.
        needs_images: whether a transform that T.On does not confine works on pictures.
        moves_pixels, removes_objects: whether such a transform does that.
        is_random: whether any transform may draw random numbers.
    """

    def __init__(self, transforms: Step = ()) -> None:
        transforms = checked_transform(transforms)
        reader = _Reader()
        self.needs_images = self.is_random = False
        self.decode = DecodeOptions()
        self.phases: list[Phase] = []
        self.starts: list[int] = []
        while later := reader.changes - set(self.starts):
            self.starts.append(min(later))
            self._add_phase(reader, reader.read(transforms, min(later)))
        chains = [chain for phase in self.phases for chain in (phase.trunk, *phase.views)]
        leaves = [leaf for chain in chains for leaf in chain.leaves()]
        self.needs_images |= not all(isinstance(leaf, Map | OnFields) for leaf in leaves)
        self.moves_pixels = any(map(_moves_pixels, leaves))
        self.removes_objects = any(getattr(leaf, "removes_objects", False) for leaf in leaves)

    def phase_of(self, epoch: int) -> Phase:
        """Returns the phase that an epoch runs."""
        return self.phases[bisect.bisect(self.starts, epoch) - 1]

    def _add_phase(self, reader: "_Reader", transforms: list[_Flat]) -> None:
        self.needs_images |= any(isinstance(transform, Decode | Views) for transform in transforms)
        self.is_random |= not all(isinstance(transform, Map) for transform in transforms)
        # Taken out before places are counted, so that adding it changes no random number.
        first = next(
            (transform for transform in transforms if not isinstance(transform, Map)), None
        )
        decode = first if isinstance(first, Decode) else DecodeOptions()
        if self.phases and vars(decode) != vars(self.decode):
            raise ValueError("Decode cannot change with the epoch; put it before ByEpoch")
        self.decode = decode
        if isinstance(first, Decode):
            transforms.remove(first)
        self.phases.append(reader.phase(transforms))


class _Reader:
    """Flattens entries as they are in one epoch, and notes the epochs in which that changes."""

    def __init__(self) -> None:
        self.changes = {0}
        self._epoch = 0
        self._translator = Translator(self._branching)

    def read(self, transforms: Step, epoch: int) -> list[_Flat]:
        self._epoch = epoch
        self._translator.restart()
        return list(self._flatten(transforms))

    def phase(self, transforms: list[_Flat]) -> Phase:
        for place, views in enumerate(transforms):
            if isinstance(views, Views):
                trunk, tail = transforms[:place], transforms[place + 1 :]
                chains = [_chain([*self._branch(view, "Views"), *tail]) for view in views.views]
                if any(chain._whole_batch for chain in chains):
                    raise ValueError("MixUp and CutMix must come before Views: views share labels")
                return Phase(_chain(trunk), chains, views.names)
        return Phase(_chain(transforms))

    def _flatten(self, transform: Step) -> Iterator[_Flat]:
        if isinstance(transform, Node | Views | Decode):
            yield transform
        elif isinstance(transform, Compose):
            yield from self._flatten(transform.transforms)
        elif isinstance(transform, ByEpoch):
            self.changes.update(start for start, _ in transform.schedule)
            begun = [transforms for start, transforms in transform.schedule if start <= self._epoch]
            yield from self._flatten(begun[-1])
        elif isinstance(transform, On):
            yield OnFields(
                tuple(transform.fields), _chain(self._branch(transform.transforms, "On"))
            )
        elif isinstance(transform, Brancher):
            yield self._branching(transform)
        elif is_albumentations(transform):
            yield Albumentations(transform)
        elif _processors.is_processor(transform):
            yield from self._flatten(_processors.transforms_of(transform))
        elif is_list(transform):
            for item in transform:
                yield from self._flatten(item)
        elif is_torchvisions(transform):
            yield from self._flatten(self._translator.translate(_pipelines.spelled_out(transform)))
        else:
            assert callable(transform)
            yield Function.of(transform)

    def _branching(self, transform: Brancher) -> Branching:
        name = type(transform).__name__
        return Branching(
            transform,
            [_chain(self._branch(transforms, name)) for transforms in transform._branches],
        )

    def _branch(self, transforms: Step, owner: str) -> list[_Flat]:
        with self._translator.branch():
            flat = list(self._flatten(transforms))
        if any(isinstance(transform, Map) for transform in flat):
            raise ValueError(f"Map works on whole batches, so it cannot be inside {owner}")
        return flat


def _moves_pixels(leaf: Node) -> bool:
    if isinstance(leaf, Albumentations):
        return leaf.moves_pixels
    if isinstance(leaf, Function):
        if isinstance(leaf.function, _processors.PixelValues):
            return True
        return is_geometric(leaf.function)
    return isinstance(leaf, Transform) and leaf.acts_on in ("geometry", "all")


def _chain(transforms: list[_Flat]) -> Chain:
    if any(isinstance(transform, Decode) for transform in transforms):
        raise ValueError("Decode must be the first transform, and there can be only one")
    if any(isinstance(transform, Views) for transform in transforms):
        raise ValueError("there can be only one Views, and no random choice of it")
    return Chain(tuple(transform for transform in transforms if isinstance(transform, Node)))
