"""Turns a user's list of transforms into what each epoch runs."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from feedline._codecs.options import DecodeOptions
from feedline.transforms._base import Compose, Decode, Step, Transform, checked_step, is_list
from feedline.transforms._branches import Brancher
from feedline.transforms._chain import Branching, Chain
from feedline.transforms._function import Function
from feedline.transforms._structure import ByEpoch, Map, Views
from feedline.transforms._torchvision import Translator, is_torchvisions

_Flat: TypeAlias = Transform | Views | Decode


@dataclass(frozen=True)
class Phase:
    """The recipe of some epochs: the shared transforms, and then those of each view, if any."""

    trunk: Chain
    views: Sequence[Chain] = ()
    names: tuple[str, ...] = ()

    @property
    def maps(self) -> list[Map]:
        return [step for step in self.trunk.transforms if isinstance(step, Map)]


class Recipe:
    def __init__(self, transforms: Step) -> None:
        transforms = checked_step(transforms)
        reader = _Reader()
        self.needs_images = False
        self.decode = DecodeOptions()
        self.phases: list[Phase] = []
        self._starts: list[int] = []
        while later := reader.changes - set(self._starts):
            self._starts.append(min(later))
            self._add_phase(reader, reader.read(transforms, min(later)))

    def phase_of(self, epoch: int) -> Phase:
        return self.phases[bisect.bisect(self._starts, epoch) - 1]

    def _add_phase(self, reader: "_Reader", steps: list[_Flat]) -> None:
        self.needs_images |= not all(isinstance(step, Map) for step in steps)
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
                # Fields that do not differ by view are mapped once.
                once = [
                    step for step in tail if isinstance(step, Map) and not step._changes_objects
                ]
                tail = [step for step in tail if not any(step is other for other in once)]
                chains = [_chain([*self._branch(view, "Views"), *tail]) for view in views.views]
                if any(chain._whole_batch for chain in chains):
                    raise ValueError("MixUp and CutMix must come before Views: views share labels")
                return Phase(_chain([*trunk, *once]), chains, views.names)
        return Phase(_chain(steps))

    def _flatten(self, step: Step) -> Iterator[_Flat]:
        if isinstance(step, Transform | Views | Decode):
            yield step
        elif isinstance(step, Compose):
            yield from self._flatten(step.transforms)
        elif isinstance(step, ByEpoch):
            self.changes.update(start for start, _ in step.schedule)
            begun = [steps for start, steps in step.schedule if start <= self._epoch]
            yield from self._flatten(begun[-1])
        elif isinstance(step, Brancher):
            yield self._branching(step)
        elif is_list(step):
            for item in step:
                yield from self._flatten(item)
        elif is_torchvisions(step):
            yield from self._flatten(self._translator.translate(step))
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


def _chain(steps: list[_Flat]) -> Chain:
    if any(isinstance(step, Decode) for step in steps):
        raise ValueError("Decode must be the first transform, and there can be only one")
    if any(isinstance(step, Views) for step in steps):
        raise ValueError("there can be only one Views, and no random choice of it")
    return Chain(tuple(step for step in steps if isinstance(step, Transform)))
