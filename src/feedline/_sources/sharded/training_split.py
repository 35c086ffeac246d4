"""Checks a validation split's classes against those of the training files beside it."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.sharded.numbering import classes_line
from feedline._sources.splits import splits_in, training_splits, words_in

_TRAINING = ("train", "training", "Train", "Training", "TRAIN")
# Room for a folder such as "data" between the split's and the files.
_MOST_FOLDERS_UP = 2


def require_training_numbers(
    names: Sequence[str],
    locations: Sequence[str],
    is_shard: Callable[[str], object],
    names_in: Callable[[list[tuple[str, files.Status]]], list[str]],
) -> None:
    """Refuses `names` if the training files give one of them another number.

    Args:
        names_in: finds the classes of other files, read as these were.
    """
    training: list[str] = []
    # Training files that cannot be read are no reason to refuse these.
    with contextlib.suppress(DataError):
        found = next(filter(None, _training_files(locations[0], is_shard)), [])
        if found and set(found).isdisjoint(locations):
            training = names_in(list(zip(found, files.statuses(found), strict=True)))
    if training[: len(names)] == list(names):
        return
    numbers = {name: number for number, name in enumerate(training)}
    for label, name in enumerate(names):
        if numbers.get(name, label) != label:
            extra = [own for own in names if own not in numbers]
            short = f"classes=train.classes{f' + {extra!r}' if extra else ''}"
            raise DataError(
                f"its class {name!r} would be {label}, but is {numbers[name]} in the training "
                f"files, such as {found[0]}; pass "
                f"{classes_line(training + extra, f'{short}, where train is their source')}",
                locations[0],
            )


def _training_files(location: str, is_shard: Callable[[str], object]) -> Iterator[list[str]]:
    """For each part of the path that names a held-out split, the files of its counterpart."""
    if files.is_web(location):  # a web server cannot be listed
        return
    *folders, name = location.split("/")
    if _is_held_out(name):
        folder = files.parent(location)
        series = {own: _series(own) for own in filter(is_shard, files.names_in(folder))}
        training = training_splits(_series(name), set(series.values()))
        yield [folder + own for own, of in series.items() if of in training]
    reach = _MOST_FOLDERS_UP + sum("=" in folder for folder in folders)
    for depth, folder in enumerate(reversed(folders[-reach:]), 1):
        for word in _TRAINING if _is_held_out(folder) else ():
            other = "/".join([*folders[:-depth], _renamed(folder, word)])
            if files.exists(other) and files.status(other).is_folder:
                inside = filter(is_shard, files.names_in(other, depth))
                yield [files.join(other, own) for own in inside]


def _is_held_out(name: str) -> bool:
    return bool(splits := splits_in(name)) and "train" not in splits


def _series(name: str) -> str:
    """What the shards of one split share, such as "birds train" in `birds-train-0007.tar`."""
    words = words_in(re.sub(r"\.(tar|tgz|tfrec|record|parq|pq)\w*(\.gz|\.zlib)?$", "", name))
    at = next((at for at, word in enumerate(words) if splits_in(word)), 0)
    before = itertools.filterfalse(str.isdecimal, words[:at])
    return " ".join([*before, *itertools.takewhile(str.isalpha, words[at:])])


def _renamed(folder: str, split: str) -> str:
    return re.sub("[A-Za-z]+", lambda word: split if splits_in(word[0]) else word[0], folder)
