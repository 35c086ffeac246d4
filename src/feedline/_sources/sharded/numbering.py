"""Gives the classes of all the files of a source one numbering."""

import itertools
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.class_names import ORDERS, classes_beside, in_order, is_numeral
from feedline._sources.image_files import ClassNumbers
from feedline._types import Ints

Classes: TypeAlias = Iterable[str] | Mapping[str, int] | None
# `classes`, checked: the names, or one of ORDERS for those that the files have.
Numbering: TypeAlias = ClassNumbers | str | None
# Names a sample, given its position and a cause.
ErrorAt: TypeAlias = Callable[[int, str], DataError]

_MOST_NAMES_SHOWN = 40


class StoredNames(NamedTuple):
    """The names that files give their own labels.

    Attributes:
        lists: each list of names, possibly empty, with a file that has it.
        owners: for each sample, the position of its list.
    """

    lists: list[tuple[str, list[str]]]
    owners: Ints

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for _, own in self.lists for name in own))


def checked(classes: Classes) -> Numbering:
    if classes is None or (isinstance(classes, str) and classes in ORDERS):
        return classes
    return ClassNumbers(classes)


def resolved(classes: ClassNumbers | str, found: Collection[str], error: ErrorAt) -> ClassNumbers:
    """`found` has the names in the files."""
    if not isinstance(classes, str):
        return classes
    if not found:
        raise error(0, f'its labels have no names for classes="{classes}" to order; leave it out')
    for name in itertools.filterfalse(is_numeral, found if classes == "numeric" else ()):
        raise error(0, f'the class {name!r} is not a number; pass classes="text"')
    return ClassNumbers(in_order(found, classes))


def names_beside(shards: Sequence[str], shard_of: Ints, labels: Any) -> StoredNames:
    """Those in the classes.txt of each shard's folder."""
    first_in = {files.parent(shard): shard for shard in reversed(shards)}
    folders = list(dict.fromkeys(map(files.parent, shards)))
    places = {folder: place for place, folder in enumerate(folders)}
    owners = np.array([places[files.parent(shard)] for shard in shards])[shard_of]
    lists = []
    for place, folder in enumerate(folders):
        own = labels[owners == place] if isinstance(labels, np.ndarray) else []
        lists.append((folder, classes_beside([first_in[folder]], own) if len(own) else []))
    return StoredNames(lists, owners)


def common_names(stored: StoredNames) -> list[str]:
    """Refuses files that give one label different names."""
    where, longest = max(stored.lists, key=lambda pair: len(pair[1]))
    for location, names in stored.lists:
        if names != longest[: len(names)]:
            label = next(at for at, name in enumerate(names) if name != longest[at])
            raise DataError(
                f"it calls label {label} {names[label]!r}, which is {longest[label]!r} in "
                f"{where}; pass {classes_line(stored.names)} to match them by name",
                location,
            )
    return longest


def renumbered(
    values: NDArray[Any], samples: Ints, stored: StoredNames, classes: ClassNumbers, error: ErrorAt
) -> NDArray[Any]:
    """Turns the files' own numbers into those of `classes`. `samples` has each value's sample."""
    result, owners = values.copy(), stored.owners[samples]
    for owner, (_, names) in enumerate(stored.lists):
        if not names:
            continue
        found = map(classes.get, names)
        table = np.array([-1 if number is None else number for number in found])
        places = ((owners == owner) & (values >= 0) & (values < len(names))).nonzero()[0]
        own = values[places].astype(np.int64)
        result[places] = table[own]
        for at in (table[own] < 0).nonzero()[0][:1].tolist():
            cause = f"its class {names[own[at]]!r} is not in `classes`"
            raise error(int(samples[places[at]]), cause)
    return result


def require_named(labels: NDArray[Any], classes: ClassNumbers, error: ErrorAt) -> None:
    """For one number a sample. A negative one stands for no label."""
    unnamed = (labels >= len(classes.names)) | (labels != np.trunc(labels))
    for sample in unnamed.nonzero()[0][:1].tolist():
        raise error(
            sample,
            f"its label is {labels[sample]}, but `classes` names the labels 0 to "
            f"{len(classes.names) - 1}",
        )


def classes_line(names: Sequence[str], otherwise: str = 'classes="text"') -> str:
    """The argument as a user would write it, unless that would fill the screen."""
    if len(names) > _MOST_NAMES_SHOWN:
        return otherwise
    return f"classes={json.dumps(names, ensure_ascii=False)}"
