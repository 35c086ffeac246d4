"""Translates torchvision's transforms, v1 and v2, into entries of a recipe."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any

from feedline._plan.holders import Holder
from feedline.transforms import _agreement
from feedline.transforms._base import Decode, Entry, Node, Step
from feedline.transforms._branches import Brancher, RandomApply, RandomChoice, RandomOrder
from feedline.transforms._equivalents import equivalents_of, name_of
from feedline.transforms._foreign import members, within
from feedline.transforms._translated import CHOOSERS, Translated


class _Kind(IntEnum):
    """What torchvision is expected to have at some point of a recipe."""

    PILLOW = 0
    BYTES = 1
    FLOATS = 2  # that still stand for 8-bit pixels
    ANY_FLOATS = 3


def is_torchvisions(step: object) -> bool:
    """Whether it expects Pillow images or tensors, as timm's transforms do too."""
    return any(
        kind.__module__.startswith(("torchvision.", "timm."))
        for each in (step, *within(step))
        for kind in type(each).__mro__
    )


class Translator:
    """Follows a recipe from its start, and finds the steps for which no equivalent can serve.

    Whether another step's equivalent does serve is settled batch by batch, since a function before
    it may return anything: see Translated.
    """

    def __init__(self, branching: Callable[[Brancher], Node]) -> None:
        self._branching = branching
        self._kind = _Kind.PILLOW
        self._announced: set[int] = set()

    def restart(self) -> None:
        self._kind = _Kind.PILLOW

    @contextlib.contextmanager
    def branch(self) -> Iterator[None]:
        before = self._kind
        yield
        self._kind = before

    def translate(self, step: Any, later: frozenset[str] = frozenset()) -> Step:
        if isinstance(step, Entry | Decode):
            return step
        name = name_of(step)
        if name == "Compose":
            return self._list(members(step), later)
        equivalents = self._choice(step, later) if name in CHOOSERS else equivalents_of(step)
        if name not in CHOOSERS and not self._may_serve(name, step):
            equivalents = {}
        is_idle = bool(equivalents) and name in ("ToPureTensor", "ToPILImage")
        translated = Translated((step,), equivalents, later, self._announced, is_idle)
        if not equivalents:
            translated.announce()
        self._follow(name, equivalents)
        return translated

    def _may_serve(self, name: str, step: Any) -> bool:
        if name == "ToPILImage":
            return self._kind == _Kind.PILLOW and step.mode is None
        return self._kind != _Kind.ANY_FLOATS or name in _agreement.FOR_ANY_VALUES

    def _follow(self, name: str, equivalents: Mapping[Holder, Node]) -> None:
        if name == "ToPILImage":
            self._kind = _Kind.PILLOW
        elif self._kind >= _Kind.FLOATS:
            if not equivalents or name in ("RandomErasing", *_agreement.MIXERS):
                self._kind = _Kind.ANY_FLOATS
        elif name == "ToTensor" or (
            name in _agreement.SET_THE_TYPE and not _keeps_bytes(equivalents)
        ):
            self._kind = _Kind.FLOATS
        elif name in _agreement.MAKE_TENSORS:
            self._kind = _Kind.BYTES

    def _choice(self, step: Any, later: frozenset[str]) -> Mapping[Holder, Node]:
        name, steps = name_of(step), members(step)
        if not steps:
            return {}
        brancher: Brancher
        if name == "RandomApply":
            brancher = RandomApply(self._list(steps, later), step.p)
        elif name == "RandomChoice":
            brancher = RandomChoice(self._branches(steps, later), step.p)
        else:
            brancher = RandomOrder(self._branches(steps, later | _names(steps)))
        return dict.fromkeys(Holder, self._branching(brancher))

    def _branches(self, steps: Sequence[Any], later: frozenset[str]) -> list[Step]:
        branches = []
        for step in steps:
            with self.branch():
                branches.append(self.translate(step, later))
        return branches

    def _list(self, steps: Sequence[Any], later: frozenset[str]) -> list[Step]:
        """Neighbours without an equivalent become one entry."""
        translated: list[Any] = []
        for count, step in enumerate(steps, 1):
            translated.append(self.translate(step, later | _names(steps[count:])))
            if len(translated) > 1 and all(map(_lacks_equivalents, translated[-2:])):
                first, second = translated[-2:]
                translated[-2:] = [dataclasses.replace(first, steps=first.steps + second.steps)]
        return translated


def _names(steps: Sequence[Any]) -> frozenset[str]:
    return _agreement.names_of(inner for step in steps for inner in within(step))


def _lacks_equivalents(step: Step) -> bool:
    return isinstance(step, Translated) and not step.equivalents


def _keeps_bytes(equivalents: Mapping[Holder, Node]) -> bool:
    return any(getattr(equivalent, "dtype", None) == "uint8" for equivalent in equivalents.values())
