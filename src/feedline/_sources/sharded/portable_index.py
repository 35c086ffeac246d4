"""An index of shards that can be copied with them, so that they open without being read.

The file is a compressed NumPy archive without pickles. "header" is JSON with the version, the
format, each shard's path and size, and for each table the options that it was made with. Table t
has the array n of all shards, end to end, in "t/n", and the length of each shard's in "t/n/rows".
"""

import io
import itertools
import json
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.index_cache import Index, from_json, to_json
from feedline._runtime.partial_files import appearing_whole
from feedline._runtime.stamps import AssumedStamp, LocalStamp

NAME = "feedline.index"
VERSION = 1
REMEDY = "run `feedline index` again, or pass index=False"
_SCALARS = ("size", "compressed")


class PortableIndex:
    """One index file, read whole.

    Attributes:
        tables: the options of each scan, as JSON holds them.
    """

    def __init__(self, location: str, kind: str) -> None:
        self.location, self._status = location, files.status(location)
        with files.reading(location, stamp=self._status.stamp) as file:
            content = file.read()
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as stored:
                self._arrays = dict(stored)
            header = from_json(self._arrays.pop("header"))
            if (version := header["version"]) == VERSION:
                found, self.tables = header["format"], header["tables"]
                self._shards = {name: (n, size) for n, (name, size) in enumerate(header["shards"])}
                self._ends = {
                    name.removesuffix("/rows"): [0, *rows.cumsum().tolist()]
                    for name, rows in self._arrays.items()
                    if name.endswith("/rows")
                }
        except Exception:  # zipfile and NumPy fail in many ways on damaged bytes
            raise DataError(f"it is damaged, or is no index; {REMEDY}", location) from None
        if version != VERSION:
            cause = f"it has format version {version}, and this release reads {VERSION}"
            raise DataError(f"{cause}; upgrade feedline, or pass index=False", location)
        if found != kind:
            raise DataError(f"it is an index of {found} files, not of {kind}; {REMEDY}", location)
        self._depths = sorted({name.count("/") + 1 for name in self._shards}, reverse=True)

    def assumed_status(self, url: str) -> files.Status | None:
        """That of a remote shard, without a request. Reads then check what they can."""
        if not files.is_url(url) or not (entry := self._entry(url)):
            return None
        return files.Status(entry[1], AssumedStamp(entry[1], ()), False)

    def describes(self, location: str, status: files.Status) -> bool:
        """False for a shard that it does not list, or that is known to have changed."""
        own, of = self._status.stamp, status.stamp
        if isinstance(own, LocalStamp) and isinstance(of, LocalStamp) and of.mtime > own.mtime:
            return False
        return (self._entry(location) or (0, -1))[1] == status.size

    def index(self, table: int, location: str) -> Index:
        """The arrays of a shard that it describes."""
        number, _ = self._entry(location) or (0, 0)
        arrays = {
            name.partition("/")[2]: self._arrays[name][ends[number] : ends[number + 1]]
            for name, ends in self._ends.items()
            if name.startswith(f"{table}/")
        }
        return arrays | {name: arrays[name].reshape(()) for name in _SCALARS}

    def _entry(self, location: str) -> tuple[int, int] | None:
        parts = files.without_query(location).split("/")
        names = ("/".join(parts[-depth:]) for depth in self._depths)
        return next(filter(None, map(self._shards.get, names)), None)


def common_folder(locations: Sequence[str]) -> str | None:
    """The deepest that holds them all, with a final slash. None if they are in different stores."""
    parents = [parent.split("/")[:-1] for parent in set(map(files.parent, locations))]
    shared = itertools.takewhile(lambda parts: len(set(parts)) == 1, zip(*parents, strict=False))
    folder = "".join(f"{parts[0]}/" for parts in shared)
    return None if not folder or folder.endswith("://") else folder


def write(
    path: Path,
    kind: str,
    shards: Sequence[tuple[str, files.Status]],
    tables: Sequence[tuple[Any, list[Index]]],
) -> None:
    """The same shards always give the same bytes.

    Args:
        tables: the options of each scan, with its index of each shard.
    """
    if (folder := common_folder([location for location, _ in shards])) is None:
        raise ValueError("one index cannot hold shards from different stores")
    names = [posixpath.relpath(files.without_query(location), folder) for location, _ in shards]
    if len(set(names)) < len({location for location, _ in shards}):
        raise ValueError("an index cannot tell apart shards whose URLs differ only in their query")
    listed = [[name, status.size] for name, (_, status) in zip(names, shards, strict=True)]
    options = [options for options, _ in tables]
    header = {"version": VERSION, "format": kind, "shards": listed, "tables": options}
    arrays: dict[str, Any] = {"header": to_json(header)}
    for table, (_, indexes) in enumerate(tables):
        for name in sorted(indexes[0]):
            parts = [np.atleast_1d(index[name]) for index in indexes]
            arrays[f"{table}/{name}"] = np.concatenate(parts)
            arrays[f"{table}/{name}/rows"] = np.array(list(map(len, parts)), np.int64)
    with appearing_whole(path) as hidden, hidden.open("wb") as file:
        np.savez_compressed(file, **arrays)


def as_stored(options: object) -> Any:
    """Options as they come back from the header."""
    return json.loads(json.dumps(options))
