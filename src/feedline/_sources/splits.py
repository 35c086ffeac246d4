"""Tells the splits of a data set by their names."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePath

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.spelling import literal

_SPLITS = {
    **dict.fromkeys(["train", "training", "trn"], ("train",)),
    **dict.fromkeys(["val", "valid", "validate", "validation", "validating", "dev"], ("val",)),
    **dict.fromkeys(["test", "testing", "tst", "holdout", "heldout"], ("test",)),
    **dict.fromkeys(["eval", "evaluation"], ("eval",)),
    "trainval": ("train", "val"),
}
# Words that go with a split's name and add nothing to it.
_GENERIC = (
    "(?:data|set|image|img|pic|photo|file|split|folder|dir|list|label|public|private|final)s?"
)
_SPLIT_WORD = re.compile(rf"(?:{_GENERIC})*({'|'.join(_SPLITS)})s?(?:{_GENERIC})*")
_EMPTY_WORD = re.compile(rf"(?:{_GENERIC})+|\d+|[a-z]")
_HELD_OUT = re.compile(r"(?i)(?<![a-z])((mini)?val(id(ation)?)?|test(ing|-dev)?|dev|eval)(?![a-z])")


class SplitNeeded(DataError):
    """Raised for a data set that has several splits, when none or an unknown one was chosen."""

    splits: tuple[str, ...] = ()


def chosen_split(splits: Collection[str], wanted: str | None, path: str, call: str) -> str:
    """The one of `splits` that `wanted` means: "val" finds "valid". Data without splits has "".

    Args:
        call: the function that the user has called, for the line to paste.
    """
    if wanted is not None and not isinstance(wanted, str):
        raise TypeError(f'split must be a name such as "train", not {wanted!r}')
    if wanted is None and len(splits) == 1:
        return next(iter(splits))
    if wanted is not None:
        meant = splits_in(wanted)
        for fits in (wanted.__eq__, lambda name: bool(meant) and splits_in(name) == meant):
            if len(found := list(filter(fits, splits))) == 1:
                return found[0]
    if not any(splits):
        raise DataError("it has no splits; leave split out, and divide it with fl.split", path)
    ordered = sorted(
        splits, key=lambda name: (splits_in(name) != {"train"}, "train" not in splits_in(name))
    )
    ordered = [name.rpartition("=")[2] for name in ordered]  # Hive's folders, as in split=train
    has = f"the splits {literal(ordered)}"
    fault = f"it has {has}" if wanted is None else f"it has no split {wanted!r}, only {has}"
    line = f"fl.{call}({literal(path)}, split={literal(ordered[0])})"
    error = SplitNeeded(f"{fault}; open one, as in {line}", path)
    error.splits = tuple(ordered) if wanted is None else ()
    raise error


def split_of(folder: str) -> str:
    """The first part of a relative path that is named like a split, or ""."""
    return next((part for part in folder.split("/") if is_split(part)), "")


def is_split(name: str) -> bool:
    """Whether a name means only a split, as `val` and `train2017` do, and `test_tube` does not."""
    return bool(splits_in(name)) and _subject(name) in ([], ["obj"], ["seg"])


def splits_in(name: str) -> frozenset[str]:
    """The splits that a name such as `seg_train`, `ValSet` or `test2017` mentions."""
    found = filter(None, map(_SPLIT_WORD.fullmatch, words_in(name)))
    return frozenset(split for match in found for split in _SPLITS[match[1]])


def words_in(name: str) -> list[str]:
    """The words and numbers of a name, in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def sibling_splits(names: Iterable[str]) -> list[str]:
    """The names that are splits of one data set, which `bullet_train` and `test_tube` are not."""
    named = sorted(filter(splits_in, names), key=_subject)
    for subject, group in itertools.groupby(named, _subject):
        found = sorted(group)
        if len(set(map(splits_in, found)) if subject else found) > 1:
            return found
    return []


def other_splits(name: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that are splits, and share nothing with the split `name`."""
    own = splits_in(name)
    return [other for other in names if (splits := splits_in(other)) and not splits & own]


def training_splits(name: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that fit best as the training split for the held-out split `name`."""
    if not (own := splits_in(name)) or "train" in own:
        return []
    training = [other for other in names if "train" in splits_in(other)]
    return (
        [other for other in training if _rest(other) == _rest(name)]
        or [other for other in training if _subject(other) == _subject(name)]
        or [other for other in training if not (_subject(other) and _subject(name))]
    )


def training_files(location: str) -> Iterator[str]:
    """Yields the training files that match a local held-out file, as train.csv does val.csv.

    The split may be named in the file's own name, or in one of the two folders above it.
    """
    path = PurePath(location)
    for depth in () if files.is_url(location) else range(1, min(len(path.parts), 4)):
        tail = "/".join(path.parts[-depth:])
        if _HELD_OUT.search(path.parts[-depth]):
            for word in ("train", "training", "Train"):
                other = str(path.parents[depth - 1] / _HELD_OUT.sub(word, tail))
                if files.exists(other) and not files.status(other).is_folder:
                    yield other


def refuse_split_files(folder: str, names: Iterable[str]) -> None:
    """Raises DataError if the files are of several splits, as train-0.tar and test-0.tar are."""
    names = list(names)
    groups: dict[frozenset[str], list[str]] = {}
    for name in filter(splits_in, names):
        groups.setdefault(splits_in(name), []).append(name)
    if len(groups) < 2:
        return
    chosen = groups.get(frozenset(["train"])) or next(iter(groups.values()))
    start, end = (_shared_start(chosen), _shared_start([name[::-1] for name in chosen])[::-1])
    fitting = [name for name in names if name.startswith(start) and name.endswith(end)]
    if len(chosen) > 1 and fitting == chosen and len(start + end) <= min(map(len, chosen)):
        one = f"{start}*{end}"
    else:
        one = f"{{{','.join(chosen)}}}" if len(chosen) > 1 else chosen[0]
    raise DataError(
        f"{' and '.join(group[0] for group in groups.values())} belong to different splits; name "
        f"the files of one, as in {literal(files.join(folder, one))}, or list all that you want",
        folder,
    )


def _shared_start(names: list[str]) -> str:
    letters = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    return "".join(column[0] for column in letters)


def _rest(name: str) -> list[str]:
    """The words of a name, without those for splits."""
    return [word for word in words_in(name) if not _SPLIT_WORD.fullmatch(word)]


def _subject(name: str) -> list[str]:
    """The words of a name that say what it is about, without splits, numbers and generic words."""
    return [word for word in _rest(name) if not _EMPTY_WORD.fullmatch(word)]
