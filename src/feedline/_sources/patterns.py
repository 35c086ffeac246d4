"""Turns the `paths` argument of a source into its files."""

import fnmatch
import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from braceexpand import braceexpand

from feedline._errors import DataError, MissingFileError
from feedline._runtime import files
from feedline._sources.splits import refuse_split_files

Lister: TypeAlias = Callable[[str], list[str]]

_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_RANGE = re.compile(r"(-?\d+|[A-Za-z])\.\.(-?\d+|[A-Za-z])(?:\.\.-?(\d+))?")
_MOST_FILES = 1_000_000


def find_shards(
    paths: Any, is_shard: Callable[[str], object], kind: str, further: Lister | None = None
) -> list[tuple[str, files.Status]]:
    """Each file that `paths` means, with its status.

    Lists and braces keep their order. The files of a folder or a wildcard are sorted.

    Args:
        is_shard: chooses among a folder's files by name.
        kind: those names in words.
        further: lists more names for a folder that has no shard at its top.
    """
    return shards_at(expand_all("paths", paths), is_shard, kind, further)


def shards_at(
    locations: list[str],
    is_shard: Callable[[str], object],
    kind: str,
    further: Lister | None = None,
    statuses: Callable[[list[str]], list[files.Status]] = files.statuses,
) -> list[tuple[str, files.Status]]:
    """As `find_shards`, for locations whose patterns have been expanded."""
    shards: list[tuple[str, files.Status]] = []
    for location, status in zip(locations, statuses(locations), strict=True):
        if status.is_folder:
            inside = files_in(location, is_shard, kind, further)
            shards += zip(inside, statuses(inside), strict=True)
        else:
            shards.append((location, status))
    if not any(status.size for _, status in shards):
        raise DataError("it is empty (0 bytes)", shards[0][0])
    return shards


def files_in(
    folder: str, is_wanted: Callable[[str], object], kind: str, further: Lister | None = None
) -> list[str]:
    """The wanted files of a folder. Raises DataError if it has none, or those of several splits."""
    names = list(filter(is_wanted, files.names_in(folder)))
    if further and not names:
        names = list(filter(is_wanted, further(folder)))
    if not names:
        raise DataError(f"it holds no {kind} file; name the files, or a pattern", folder)
    refuse_split_files(folder, names)
    return [files.join(folder, name) for name in names]


def every_split(path: Any, is_shard: Callable[[str], object]) -> Any:
    """All shards of a folder, whatever their splits, as other tools read it; or else `path`."""
    if isinstance(path, list) or not files.exists(folder := files.locate("path", path)):
        return path
    names = filter(is_shard, files.names_in(folder)) if files.status(folder).is_folder else ()
    return [files.join(folder, name) for name in names] or path


def is_data_file(name: str) -> bool:
    """Whether a file may hold data, unlike a README, a licence or Spark's _SUCCESS."""
    return not re.match(r"(?i)_|(readme|licen[cs]e)(\.\w+)?$", name)


def expand_all(name: str, given: Any) -> list[str]:
    """The locations that the argument `name` means, with its patterns expanded."""
    return [found for pattern in locate_all(name, given) for found in expand(pattern)]


def locate_all(name: str, given: Any) -> list[str]:
    """The locations in the argument `name`, which is one path or several."""
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    locations = [files.locate(name, path) for path in (given if several else [given])]
    if not locations:
        raise ValueError(f"{name} is an empty list")
    return locations


def expand(pattern: str) -> list[str]:
    """The locations that braces and wildcards mean, unless a local file has that very name."""
    if not files.is_remote(pattern) and ("{" in pattern or "*" in pattern or "?" in pattern):
        try:
            if Path(pattern).exists():
                return [pattern]
        except OSError:  # a list in braces may be longer than a name can be
            pass
    if _count_of_names(pattern) > _MOST_FILES:
        raise DataError(f"it names more than {_MOST_FILES:,} files", pattern)
    try:
        names = list(braceexpand(pattern, escape=False))
    except ValueError:  # a brace without a partner is part of the name
        names = [pattern]
    return [match for name in names for match in _matches(name)]


def _count_of_names(pattern: str) -> int:
    """How many names the braces give. braceexpand would build each range whole to tell."""

    def product(text: str) -> int:
        return math.prod(map(int, text.split("\0")[1::2]))

    def counted(braces: re.Match[str]) -> str:
        if found := _RANGE.fullmatch(braces[1]):
            first, last = (ord(end) if end.isalpha() else int(end) for end in found.group(1, 2))
            count = abs(last - first) // (int(found[3] or 1) or 1) + 1
        else:
            count = sum(map(product, braces[1].split(",")))
        return f"\0{count}\0"

    while _INNERMOST_BRACES.search(pattern):
        pattern = _INNERMOST_BRACES.sub(counted, pattern)
    return product(pattern)


def _matches(pattern: str) -> list[str]:
    # A web server cannot be listed, and there "?" starts a query.
    wild = not files.is_web(pattern) and re.search(r"[*?]", pattern)
    if not wild or (not files.is_remote(pattern) and Path(pattern).exists()):
        return [pattern]
    cut = pattern.rindex("/", 0, wild.start())
    folder, parts = pattern[: cut + 1], pattern[cut + 1 :].split("/")
    names = files.names_in(folder, None if "**" in parts else len(parts))
    if not (found := [folder + name for name in names if _fits(name.split("/"), parts)]):
        raise MissingFileError("no file matches this pattern", pattern)
    return found


def _fits(names: list[str], parts: list[str]) -> bool:
    """Whether the parts of a path match the parts of a wildcard pattern."""
    if not names or not parts:
        return not names and not parts
    if parts[0] == "**":
        return any(_fits(names[skipped:], parts[1:]) for skipped in range(len(names) + 1))
    return fnmatch.fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])
