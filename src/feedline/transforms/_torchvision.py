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


def is_torchvisions(transform: object) -> bool:
    """Whether it expects Pillow images or tensors, as timm's transforms do too."""
    return any(
        kind.__module__.startswith(("torchvision.", "timm."))
        for each in (transform, *within(transform))
        for kind in type(each).__mro__
    )


class Translator:
    """Follows a recipe from its start, and finds the transforms for which no equivalent can serve.

    Whether another transform's equivalent does serve is settled batch by batch, since a function
    before it may return anything: see Translated.
    """

    def __init__(self, branching: Callable[[Brancher], Node]) -> None:
        self._branching = branching
        self._kind = _Kind.PILLOW
        self._announced: set[int] = set()

    def restart(self) -> None:
        """Goes back to the start of a recipe, where images are Pillow's."""
        self._kind = _Kind.PILLOW

    @contextlib.contextmanager
    def branch(self) -> Iterator[None]:
        """A context for one branch of a choice, after which the expected type is as before."""
        before = self._kind
        yield
        self._kind = before

    def translate(self, transform: Any, later: frozenset[str] = frozenset()) -> Step:
        """Returns the entries for a transform. `later` has the names of those that follow it."""
        if isinstance(transform, Entry | Decode):
            return transform
        name = name_of(transform)
        if name == "Compose":
            return self._list(members(transform), later)
        equivalents = (
            self._choice(transform, later) if name in CHOOSERS else equivalents_of(transform)
        )
        if name not in CHOOSERS and not self._may_serve(name, transform):
            equivalents = {}
        is_idle = bool(equivalents) and name in ("ToPureTensor", "ToPILImage")
        translated = Translated((transform,), equivalents, later, self._announced, is_idle)
        if not equivalents:
            translated.announce()
        self._follow(name, equivalents)
        return translated

    def _may_serve(self, name: str, transform: Any) -> bool:
        if name == "ToPILImage":
            return self._kind == _Kind.PILLOW and transform.mode is None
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

    def _choice(self, transform: Any, later: frozenset[str]) -> Mapping[Holder, Node]:
        name, transforms = name_of(transform), members(transform)
        if not transforms:
            return {}
        brancher: Brancher
        if name == "RandomApply":
            brancher = RandomApply(self._list(transforms, later), transform.p)
        elif name == "RandomChoice":
            brancher = RandomChoice(self._branches(transforms, later), transform.p)
        else:
            brancher = RandomOrder(self._branches(transforms, later | _names(transforms)))
        return dict.fromkeys(Holder, self._branching(brancher))

    def _branches(self, transforms: Sequence[Any], later: frozenset[str]) -> list[Step]:
        branches = []
        for transform in transforms:
            with self.branch():
                branches.append(self.translate(transform, later))
        return branches

    def _list(self, transforms: Sequence[Any], later: frozenset[str]) -> list[Step]:
        """Translates a list, in which neighbours without an equivalent become one entry."""
        translated: list[Any] = []
        for count, transform in enumerate(transforms, 1):
            translated.append(self.translate(transform, later | _names(transforms[count:])))
            if len(translated) > 1 and all(map(_lacks_equivalents, translated[-2:])):
                first, second = translated[-2:]
                translated[-2:] = [
                    dataclasses.replace(first, transforms=first.transforms + second.transforms)
                ]
        return translated


def _names(transforms: Sequence[Any]) -> frozenset[str]:
    return _agreement.names_of(inner for transform in transforms for inner in within(transform))


def _lacks_equivalents(transform: Step) -> bool:
    return isinstance(transform, Translated) and not transform.equivalents


def _keeps_bytes(equivalents: Mapping[Holder, Node]) -> bool:
    return any(getattr(equivalent, "dtype", None) == "uint8" for equivalent in equivalents.values())
