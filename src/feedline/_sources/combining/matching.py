"""Checks that sources mean the same by their classes and columns, before they are joined."""

import collections
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline._errors import DataError
from feedline._sources.base import Source
from feedline._sources.class_names import class_names
from feedline._types import Ints

_NAMES_SHOWN = 12


class Numbering(NamedTuple):
    """Of columns that their file knows by an index."""

    base: int
    width: int


class Meaning(NamedTuple):
    """What a source's numbers stand for, as far as it says.

    Attributes:
        classes: the name of each label that has one.
        names: for a field that is a row of named columns, their names.
        numbering: for a field that is a row of indexed columns, how they are counted.
    """

    classes: Mapping[int, str]
    names: Mapping[str, list[str]]
    numbering: Mapping[str, Numbering]


def meaning_of(source: Source) -> Meaning:
    """Sources made of others have a `_meaning`. Tables have `_column_names` or `_numbering`."""
    return getattr(source, "_meaning", None) or Meaning(
        class_names(source), getattr(source, "_column_names", {}), getattr(source, "_numbering", {})
    )


def match(parts: Sequence[Source], by_name: bool) -> tuple[Meaning, list[dict[str, Ints]]]:
    """What the parts mean together, and for each the order in which to take a field's columns."""
    meanings = list(map(meaning_of, parts))
    classes = _common_classes([meaning.classes for meaning in meanings])
    if not by_name:
        return meanings[0]._replace(classes=classes), [{} for _ in parts]
    names: dict[str, list[str]] = {}
    orders: list[dict[str, Ints]] = [{} for _ in parts]
    for at, meaning in enumerate(meanings):
        for field, own in meaning.names.items():
            if own != names.setdefault(field, own):
                orders[at][field] = _order(field, own, names[field], at)
    return Meaning(classes, names, _common_numbering(meanings)), orders


def reordered(field: Any, order: Ints) -> Any:
    """The columns of each row in this order, whatever shape the rows were given."""
    return field.reshape(len(field), -1)[:, order].reshape(field.shape)


def _common_classes(all_classes: Sequence[Mapping[int, str]]) -> dict[int, str]:
    common: dict[int, str] = {}
    # A name may have several labels, as ImageNet's "crane" has.
    labels_of: dict[str, set[int]] = collections.defaultdict(set)
    for at, classes in enumerate(all_classes):
        for label, name in classes.items():
            if _composed(common.get(label, name)) != _composed(name):
                fault = f"label {label} means {name!r} in sources[{at}], but {common[label]!r}"
                raise _class_refusal(fault, all_classes)
        for label, name in classes.items():
            known = labels_of.get(_composed(name), ())
            if known and not any(_composed(classes.get(n, "")) == _composed(name) for n in known):
                fault = f"{name!r} is label {label} in sources[{at}], but {min(known)}"
                raise _class_refusal(fault, all_classes)
        for label, name in classes.items():
            labels_of[_composed(common.setdefault(label, name))].add(label)
    return common


def _class_refusal(fault: str, all_classes: Sequence[Mapping[int, str]]) -> DataError:
    names = sorted({_composed(name) for classes in all_classes for name in classes.values()})
    union = "sorted({name for source in sources for name in source.classes if name})"
    listed = repr(names) if len(names) <= _NAMES_SHOWN else union
    return DataError(f"{fault} in an earlier source; make each source with classes={listed}")


def _order(field: str, own: list[str], wanted: list[str], at: int) -> Ints:
    places = {name: place for place, name in enumerate(own)}
    if len(places) == len(own) and sorted(own) == sorted(wanted):
        return np.array([places[name] for name in wanted])
    faults = [
        f"{verb} {sorted(names)[:_NAMES_SHOWN]}"
        for verb, names in (("lacks", {*wanted} - {*own}), ("adds", {*own} - {*wanted}))
        if names
    ]
    raise DataError(
        f"sources[{at}] has other columns of {field} than an earlier source: it "
        f"{' and '.join(faults) or 'repeats a name'}; choose the same columns in each source, or "
        'join them with columns="position" if only their names differ'
    )


def _common_numbering(meanings: Sequence[Meaning]) -> dict[str, Numbering]:
    common: dict[str, Numbering] = {}
    for at, meaning in enumerate(meanings):
        for field, own in meaning.numbering.items():
            if own == (first := common.setdefault(field, own)):
                continue
            every = [other.numbering[field] for other in meanings if field in other.numbering]
            base = min(other.base for other in every)
            width = max(other.base + other.width for other in every) - base
            made = "each source" if field == "data" else "each label_file a fl.LibSVM"
            raise DataError(
                f"the columns of {field} have base {own.base} and width {own.width} in "
                f"sources[{at}], but base {first.base} and width {first.width} in an earlier "
                f"source; make {made} with width={width}, base={base}"
                + ', or join them with columns="position" if the files do count differently'
                * (own.base != first.base)
            )
    return common


def _composed(name: str) -> str:
    # macOS and Linux spell the same accented name with different code points.
    return unicodedata.normalize("NFC", name)
