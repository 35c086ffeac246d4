"""An index of shards that can be copied with them, and of which a reader loads only what it needs.

The file has a preamble, a header, and blocks. All but the preamble is compressed by zlib.

preamble  `_MAGIC`, the version and the header's length
header    JSON. For each shard: its path, size, samples and summary, and where its blocks lie
bounds    a block for each shard that can be read lazily: the stored length of each sample
tables    for each set of options, a block for each shard: its index, as `_packed` lays it out
"""

import contextlib
import itertools
import json
import math
import posixpath
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from feedline._errors import DataError, unreadable
from feedline._runtime import files
from feedline._runtime.index_cache import Index
from feedline._runtime.partial_files import appearing_whole
from feedline._runtime.stamps import AssumedStamp, LocalStamp
from feedline._types import Ints

NAME = "feedline.index"
VERSION = 1
REMEDY = "run `feedline index` again, or pass index=False"

_MAGIC = b"feedline index\r\n"
_PREAMBLE = struct.Struct("<16sIQ")
# Most headers come with the first request.
_FIRST_READ = 256 << 10
_STORED_TYPES = ("<i8", "<u4", "|u1", "|b1")


class Listed(NamedTuple):
    """What the header says of one shard.

    Attributes:
        summary: shards with the same number here hold the same kinds of fields and labels. It is
            -1 for one that cannot be read lazily.
        largest_label: of those that are whole numbers.
    """

    name: str
    size: int
    samples: int
    summary: int
    largest_label: int


def is_portable_index(start: bytes) -> bool:
    """Returns whether a file that starts with these bytes is one."""
    return start.startswith(_MAGIC)


class PortableIndex:
    """One index file. Only its header is held.

    Attributes:
        shards: what it says of each shard that it lists.
        tables: the options of each scan, as JSON holds them. The source kept to the last.
        words: the labels of all shards, if they are words.
    """

    def __init__(self, location: str, kind: str) -> None:
        self.location, self._status = location, files.status(location)
        (start,) = self._read([(0, min(_FIRST_READ, self._status.size))])
        if len(start) < _PREAMBLE.size or not is_portable_index(start):
            raise self._damaged()
        _, version, length = _PREAMBLE.unpack_from(start)
        if version != VERSION:
            cause = f"it has format version {version}, and this release reads {VERSION}"
            raise DataError(f"{cause}; upgrade feedline, or pass index=False", location)
        self._base = _PREAMBLE.size + length
        if len(start) < self._base <= self._status.size:
            start += self._read([(len(start), self._base)])[0]
        with self._parsing():
            header = json.loads(zlib.decompress(start[_PREAMBLE.size : self._base]))
            found, self.tables, self.words = header["format"], header["tables"], header["words"]
            self.shards = list(itertools.starmap(Listed, header["shards"]))
            # The first row is for the bounds, and each other for a table.
            self._blocks = np.array(header["blocks"], np.int64).reshape(-1, len(self.shards), 2)
        if found != kind:
            raise DataError(f"it is an index of {found} files, not of {kind}; {REMEDY}", location)
        if self._base + self._blocks.max() != self._status.size:
            raise self._damaged()
        self._numbers = {shard.name: number for number, shard in enumerate(self.shards)}
        self._depths = sorted({name.count("/") + 1 for name in self._numbers}, reverse=True)

    def number_of(self, location: str, status: files.Status | None = None) -> int | None:
        """Returns a shard's place in the index, unless it has none or `status` shows a change."""
        parts = files.without_query(location).split("/")
        names = ("/".join(parts[-depth:]) for depth in self._depths)
        number = next((self._numbers[name] for name in names if name in self._numbers), None)
        if number is None or status is None:
            return number
        own, of = self._status.stamp, status.stamp
        if isinstance(own, LocalStamp) and isinstance(of, LocalStamp) and of.mtime > own.mtime:
            return None
        return number if self.shards[number].size == status.size else None

    def assumed_status(self, url: str) -> files.Status | None:
        """Returns that of a listed remote shard, without a request. Reads check what they can."""
        if not files.is_url(url) or (number := self.number_of(url)) is None:
            return None
        size = self.shards[number].size
        return files.Status(size, AssumedStamp(size, ()), False)

    def indexes(self, table: int, numbers: Sequence[int]) -> list[Index | None]:
        """Returns the index of each of these shards, or None where the table has none."""
        blocks = self._read_blocks(table + 1, numbers)
        with self._parsing():
            return [_unpacked(zlib.decompress(block)) if block else None for block in blocks]

    def bounds(self, numbers: Sequence[int]) -> list[Ints]:
        """Returns where each sample of these shards begins, and then the shard's size."""
        blocks = self._read_blocks(0, numbers)
        with self._parsing():
            lengths = (np.frombuffer(zlib.decompress(block), "<i8") for block in blocks)
            return [np.concatenate([[0], own.cumsum()]) for own in lengths]

    def _read_blocks(self, row: int, numbers: Sequence[int]) -> list[bytes]:
        return self._read((self._blocks[row, list(numbers)] + self._base).tolist())

    def _read(self, spans: Sequence[Sequence[int]]) -> list[bytes]:
        location, stamp = self.location, self._status.stamp
        wanted = [(location, start, end, stamp) for start, end in spans if end > start]
        replies = iter(files.read_spans(wanted) if files.is_url(location) else _read_local(wanted))
        blocks = []
        for start, end in spans:
            if isinstance(block := next(replies) if end > start else b"", OSError):
                raise unreadable(location, block)
            blocks.append(block)
        return blocks

    @contextlib.contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (zlib.error, ValueError, TypeError, LookupError):
            raise self._damaged() from None

    def _damaged(self) -> DataError:
        return DataError(f"it is damaged, or is no index; {REMEDY}", self.location)


def _read_local(spans: Sequence[tuple[str, int, int, Any]]) -> list[bytes]:
    if not spans:
        return []
    with files.reading(spans[0][0], stamp=spans[0][3]) as file:
        return [file.read(end - file.seek(start)) for _, start, end, _ in spans]


def common_folder(locations: Sequence[str]) -> str | None:
    """Returns the deepest folder that holds them all, or None if they are in different stores."""
    parents = [parent.split("/")[:-1] for parent in set(map(files.parent, locations))]
    shared = itertools.takewhile(lambda parts: len(set(parts)) == 1, zip(*parents, strict=False))
    folder = "".join(f"{parts[0]}/" for parts in shared)
    return None if not folder or folder.endswith("://") else folder


def relative_names(locations: Sequence[str]) -> list[str]:
    """Returns the names by which an index lists these shards."""
    if (folder := common_folder(locations)) is None:
        raise ValueError("one index cannot hold shards from different stores")
    names = [posixpath.relpath(files.without_query(location), folder) for location in locations]
    if len(set(names)) < len(set(locations)):
        raise ValueError("an index cannot tell apart shards whose URLs differ only in their query")
    return names


def write(
    path: Path,
    kind: str,
    shards: Sequence[Listed],
    bounds: Mapping[int, Ints],
    tables: Sequence[tuple[Any, Mapping[int, Index]]],
    words: list[str] | None,
) -> None:
    """Writes an index. The same shards always give the same bytes.

    Args:
        bounds: those of the shards that can be read lazily, by their place in `shards`.
        tables: the options of each scan, with the index of each shard that it covered.
    """
    blocks: list[bytes] = []
    rows, end = [], 0
    sections: list[tuple[Mapping[int, Any], Callable[[Any], bytes]]] = [(bounds, _lengths)]
    for contents, pack in sections + [(indexes, _packed) for _, indexes in tables]:
        rows.append([(0, 0)] * len(shards))
        for number, content in contents.items():
            blocks.append(zlib.compress(pack(content)))
            rows[-1][number] = end, (end := end + len(blocks[-1]))
    options = [options for options, _ in tables]
    header = {"format": kind, "tables": options, "words": words, "shards": shards, "blocks": rows}
    stored = zlib.compress(json.dumps(header, separators=(",", ":")).encode())
    with appearing_whole(path) as hidden, hidden.open("wb") as file:
        file.writelines([_PREAMBLE.pack(_MAGIC, VERSION, len(stored)), stored, *blocks])


def _lengths(bounds: Ints) -> bytes:
    return np.diff(bounds).astype("<i8").tobytes()


def _packed(index: Index) -> bytes:
    """Returns a line of JSON with each array's name, type and shape, and then their bytes."""
    arrays = sorted(index.items())
    described = [(name, array.dtype.str, array.shape) for name, array in arrays]
    return b"".join([json.dumps(described).encode(), b"\n", *(of.tobytes() for _, of in arrays)])


def _unpacked(block: bytes) -> Index:
    index, at = {}, block.index(b"\n") + 1
    for name, dtype, shape in json.loads(block[:at]):
        if dtype not in _STORED_TYPES:
            raise ValueError(dtype)
        index[name] = array = np.frombuffer(block, dtype, math.prod(shape), at).reshape(shape)
        at += array.nbytes
    return index


def as_stored(options: object) -> Any:
    """Returns options as they come back from the header."""
    return json.loads(json.dumps(options))
