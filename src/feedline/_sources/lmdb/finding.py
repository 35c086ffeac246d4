"""Finds the databases that a path stands for, and tells their splits by their names."""

import contextlib
import itertools
import os
import posixpath
import re
from pathlib import Path
from typing import Any

from feedline._errors import DataError, MissingFileError
from feedline._runtime import files
from feedline._signatures import SIGNATURE_BYTES, Signature
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.patterns import expand, locate_all
from feedline._sources.splits import chosen_split, splits_in

_DATA_FILE, _LOCK_FILE = "data.mdb", "lock.mdb"
_LSUN_NAME = re.compile(r"(.+)_(?:train|val)_lmdb")
_DEEPEST, _MOST_ENTRIES = 4, 256


def is_lmdb(location: str) -> bool:
    """Whether it is a database, or a small local folder with databases in all its subfolders."""
    if files.is_remote(location):  # a look inside would cost a request
        return _is_data_name(location.rstrip("/")) or location.rstrip("/").endswith("_lmdb")
    if Path(location).is_dir():
        return _has_only_databases(location, _DEEPEST)
    return Path(location).is_file() and _has_magic(location)


def find_databases(path: Any, split: str | None) -> list[str]:
    """Returns the data file of each database. Those in a folder are sorted."""
    found: list[str] = []
    for location in itertools.chain.from_iterable(map(_expanded, locate_all("path", path))):
        names = _names_below(location) if files.status(location).is_folder else []
        if len(names) > 1:
            found += [files.join(location, name) for name in _of_split(names, split, location)]
            continue
        file = files.join(location, names[0]) if names else location
        if split is not None:
            chosen_split([_split_of(name_of(file))], split, location, "LMDB")
        found.append(file)
    for file in itertools.filterfalse(_has_magic, found):
        refuse_known_bad_file(start := files.read_start(file, SIGNATURE_BYTES), file)
        raise DataError(f"it is not an LMDB database: it starts with {start[:24]!r}", file)
    return found


def name_of(file: str) -> str:
    """Returns a database's name, which is that of its folder unless it is a single file."""
    return posixpath.basename(file.removesuffix(f"/{_DATA_FILE}"))


def lsun_classes(databases: list[str]) -> list[str] | None:
    """Returns each database's category, if all have LSUN's names, such as bedroom_train_lmdb."""
    matches = [_LSUN_NAME.fullmatch(name_of(file)) for file in databases]
    return [match[1] for match in matches if match] if all(matches) else None


def _expanded(pattern: str) -> list[str]:
    """Expands a pattern, whose wildcards may also match the folders of databases."""
    if files.is_remote(pattern):
        raise DataError("an LMDB database must be on a local disk; download or unpack it", pattern)
    if not re.search(r"[*?]", pattern) or Path(pattern).exists():
        return expand(pattern)
    found = set()
    for each in (pattern, files.join(pattern, _DATA_FILE)):
        with contextlib.suppress(MissingFileError):
            found |= {file for file in expand(each) if posixpath.basename(file) != _LOCK_FILE}
    if not found:
        raise MissingFileError("no database matches this pattern", pattern)
    return sorted(found)


def _names_below(folder: str) -> list[str]:
    if files.exists(files.join(folder, _DATA_FILE)):
        return [_DATA_FILE]
    if not (names := list(filter(_is_data_name, files.names_in(folder, _DEEPEST)))):
        raise DataError(f"it holds no {_DATA_FILE}; name the database's folder or file", folder)
    return names


def _of_split(names: list[str], split: str | None, folder: str) -> list[str]:
    splits = list(map(_split_of, names))
    if "" in splits and len(set(splits)) > 1:
        raise DataError(
            f"some of its databases are named for splits, but {names[splits.index('')]} is not; "
            "list those that you want",
            folder,
        )
    chosen = chosen_split(set(splits), split, folder, "LMDB")
    names = [name for name, own in zip(names, splits, strict=True) if own == chosen]
    # A training folder may have a held-out part within it, as in training/MJ/MJ_valid.
    for name in names:
        if len(splits_in(name)) > len(splits_in(chosen)):
            raise DataError(f"{name} is named for several splits; list those that you want", folder)
    return names


def _split_of(name: str) -> str:
    return "".join(sorted(next(filter(None, map(splits_in, name.split("/"))), ())))


def _is_data_name(name: str) -> bool:
    return name.endswith((".mdb", ".lmdb")) and posixpath.basename(name) != _LOCK_FILE


def _has_magic(file: str) -> bool:
    return Signature.LMDB.matches(files.read_start(file, SIGNATURE_BYTES))


def _has_only_databases(folder: str, depth: int) -> bool:
    """Gives up at the first folder without one, so that a folder of images is not listed."""
    try:
        with os.scandir(folder) as listing:
            entries = list(itertools.islice(listing, _MOST_ENTRIES + 1))
    except OSError:
        return False
    entries = [entry for entry in entries if not files.is_hidden(entry.name)]
    if any(_is_data_name(e.name) and e.is_file() and _has_magic(e.path) for e in entries):
        return True
    inner = [entry.path for entry in entries if entry.is_dir()]
    is_small = bool(inner) and len(entries) <= _MOST_ENTRIES and depth > 1
    return is_small and all(_has_only_databases(path, depth - 1) for path in inner)
