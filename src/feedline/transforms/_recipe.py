"""Turns a user's list of transforms into what each epoch runs."""

import bisect
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from feedline._codecs.options import DecodeOptions
from feedline.transforms import _pipelines, _processors
from feedline.transforms._albumentations import Albumentations, is_albumentations
from feedline.transforms._base import Compose, Decode, Node, Step, Transform, checked_step, is_list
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
        """With the steps that touch no field of `following` run once, before the views."""

        def is_shared(step: Node) -> bool:
            if isinstance(step, Map):
                return all(name not in following for name, _ in step.functions)
            return isinstance(step, OnFields) and all(name not in following for name in step.names)

        if not self.views or not (once := list(filter(is_shared, self.views[0].transforms))):
            return self
        views = [Chain([s for s in view.transforms if not is_shared(s)]) for view in self.views]
        return Phase(Chain([*self.trunk.transforms, *once]), views, self.names)


class Recipe:
    """A list of transforms, flattened for each stretch of epochs in which it stays the same.

    Attributes:
        starts: the first epoch of each of the phases.
        needs_images: whether a step that T.On does not confine works on pictures.
        moves_pixels, removes_objects: whether such a step does that.
        is_random: whether any step may draw random numbers.
    """

    def __init__(self, transforms: Step = ()) -> None:
        transforms = checked_step(transforms)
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
        return self.phases[self.phase_number(epoch)]

    def phase_number(self, epoch: int) -> int:
        return bisect.bisect(self.starts, epoch) - 1

    def _add_phase(self, reader: "_Reader", steps: list[_Flat]) -> None:
        self.needs_images |= any(isinstance(step, Decode | Views) for step in steps)
        self.is_random |= not all(isinstance(step, Map) for step in steps)
        # Taken out before places are counted, so that adding it changes no random draw.
        first = next((step for step in steps if not isinstance(step, Map)), None)
        decode = first if isinstance(first, Decode) else DecodeOptions()
        if self.phases and vars(decode) != vars(self.decode):
            raise ValueError("Decode cannot change with the epoch; put it before ByEpoch")
        self.decode = decode
        if isinstance(first, Decode):
            steps.remove(first)
        self.phases.append(reader.phase(steps))


class _Reader:
    """Flattens entries as they are in one epoch, and notes the epochs in which that changes."""

    def __init__(self) -> None:
        self.changes = {0}
        self._epoch = 0
        self._translator = Translator(self._branching)

    def read(self, steps: Step, epoch: int) -> list[_Flat]:
        self._epoch = epoch
        self._translator.restart()
        return list(self._flatten(steps))

    def phase(self, steps: list[_Flat]) -> Phase:
        for place, views in enumerate(steps):
            if isinstance(views, Views):
                trunk, tail = steps[:place], steps[place + 1 :]
                chains = [_chain([*self._branch(view, "Views"), *tail]) for view in views.views]
                if any(chain._whole_batch for chain in chains):
                    raise ValueError("MixUp and CutMix must come before Views: views share labels")
                return Phase(_chain(trunk), chains, views.names)
        return Phase(_chain(steps))

    def _flatten(self, step: Step) -> Iterator[_Flat]:
        if isinstance(step, Node | Views | Decode):
            yield step
        elif isinstance(step, Compose):
            yield from self._flatten(step.transforms)
        elif isinstance(step, ByEpoch):
            self.changes.update(start for start, _ in step.schedule)
            begun = [steps for start, steps in step.schedule if start <= self._epoch]
            yield from self._flatten(begun[-1])
        elif isinstance(step, On):
            yield OnFields(tuple(step.fields), _chain(self._branch(step.transforms, "On")))
        elif isinstance(step, Brancher):
            yield self._branching(step)
        elif is_albumentations(step):
            yield Albumentations(step)
        elif _processors.is_processor(step):
            yield from self._flatten(_processors.steps_of(step))
        elif is_list(step):
            for item in step:
                yield from self._flatten(item)
        elif is_torchvisions(step):
            yield from self._flatten(self._translator.translate(_pipelines.spelled_out(step)))
        else:
            assert callable(step)
            yield Function.of(step)

    def _branching(self, step: Brancher) -> Branching:
        name = type(step).__name__
        return Branching(step, [_chain(self._branch(steps, name)) for steps in step._branches])

    def _branch(self, steps: Step, owner: str) -> list[_Flat]:
        with self._translator.branch():
            flat = list(self._flatten(steps))
        if any(isinstance(step, Map) for step in flat):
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


def _chain(steps: list[_Flat]) -> Chain:
    if any(isinstance(step, Decode) for step in steps):
        raise ValueError("Decode must be the first transform, and there can be only one")
    if any(isinstance(step, Views) for step in steps):
        raise ValueError("there can be only one Views, and no random choice of it")
    return Chain(tuple(step for step in steps if isinstance(step, Node)))
