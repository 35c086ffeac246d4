"""The one byte-range reader: sources say where samples are, and this fetches them."""

import errno
import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedline import _native
from feedline._arrays import constant
from feedline._errors import printable
from feedline._runtime.files import is_remote, read_spans
from feedline._runtime.memory import OutOfMemoryError
from feedline._runtime.stamps import CHANGED, LocalStamp, Stamp
from feedline._runtime.workers import Workers
from feedline._types import Bools, Bytes, Ints

WHOLE = -1
_NO_LIMIT = 2**63 - 1

CUT = "the file ends before the sample does; it was cut or replaced"
# As ReadError in native/runtime/file.h.
_READ_ERRORS = {
    -1: CUT,
    -2: "it is not a regular file",
    -3: "it is larger than 2 GiB, the limit for one sample",
    -4: CHANGED,
}
_IN_ARCHIVE = re.compile(rb"\.(?i:zip)/")
_UNSTAMPED = (-1, 0, 0, 0)
_NO_STAMPS = np.empty((0, 4), np.int64)


class FileNames:
    """Many paths or URLs in one block of memory, as the native reader takes them.

    Args:
        stamps: the version of each file that offsets refer to, or None where any will do. A range
            of another version is not read.
    """

    def __init__(
        self, names: Iterable[str], prefix: str = "", stamps: Iterable[Stamp | None] | None = None
    ) -> None:
        self.prefix = os.fsencode(prefix)
        self.block = os.fsencode("".join(f"{name}\0" for name in names))
        ends = np.flatnonzero(np.frombuffer(self.block, np.uint8) == 0)
        self.starts: Ints = np.concatenate([[0], ends + 1])[:-1]
        # Which are URLs or lie in a zip archive, if any does.
        self.remote: Bools | None = None
        if is_remote(prefix):
            self.remote = np.full(len(self), True)
        elif b"://" in self.block or _IN_ARCHIVE.search(self.block):
            remote = np.array(list(map(is_remote, self.tolist())), bool)
            self.remote = remote if remote.any() else None
        self._stamps = [] if stamps is None else list(stamps)
        if stamps is not None and len(self._stamps) != len(self):
            raise ValueError(f"{len(self)} files have {len(self._stamps)} stamps")
        # A row for each file, as native code takes them; or None if no file has a stamp.
        self.stamp_table = _stamp_table(self._stamps)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Stamps may have changed on their way to another machine.
        vars(self).update(state, stamp_table=_stamp_table(state["_stamps"]))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> str:
        start = self.starts[index]
        return os.fsdecode(self.prefix + self.block[start : self.block.index(0, start)])

    def stamp(self, index: int) -> Stamp | None:
        """The version of a file that must be read, or None if any will do."""
        return self._stamps[index] if self._stamps else None

    def tolist(self) -> list[str]:
        """All names, with the prefix."""
        prefix = os.fsdecode(self.prefix)
        return [prefix + name for name in os.fsdecode(self.block).split("\0")[:-1]]


def _stamp_table(stamps: list[Stamp | None]) -> Ints | None:
    if not any(stamps):
        return None
    rows = [
        (each.size, each.mtime, each.ctime, each.inode)
        if isinstance(each, LocalStamp)
        else _UNSTAMPED
        for each in stamps
    ]
    # Inodes, and times after the year 2262, wrap around as they do in native code.
    return np.array([[value % 2**64 for value in row] for row in rows], np.uint64).view(np.int64)


@dataclass(frozen=True)
class Ranges:
    """Where the bytes of a batch's samples are.

    Row i is `lengths[i]` bytes from `offsets[i]` of file `files[i]`, unless it is `in_memory`.
    """

    names: FileNames
    files: Ints
    offsets: Ints
    lengths: Ints
    in_memory: Mapping[int, bytes | memoryview] = field(default_factory=dict)

    @classmethod
    def of_files(cls, names: FileNames, files: Ints) -> "Ranges":
        """The ranges of some whole files."""
        return cls(names, files, constant(len(files), 0), constant(len(files), WHOLE))

    @classmethod
    def of_bytes(cls, items: Sequence[bytes | memoryview]) -> "Ranges":
        """The ranges of samples that are in memory already."""
        zeros = constant(len(items), 0)
        return cls(FileNames([""]), zeros, zeros, zeros, dict(enumerate(items)))

    def place(self, row: int) -> str:
        """The name of a row's file for a message, or "" if it has none."""
        return _place(self.names, self.files, row)


def _place(names: FileNames, files: Ints, row: int) -> str:
    return printable(names[files[row]])


class Fetched:
    """The bytes of some ranges, and the headers of those that are baseline JPEGs."""

    def __init__(self, ranges: Ranges, workers: Workers, limit: int = _NO_LIMIT) -> None:
        """Reads at most `limit` bytes of each range."""
        # Not `ranges.place`, which would keep alive the bytes in memory that the blobs copy.
        self.place = functools.partial(_place, ranges.names, ranges.files)
        names = ranges.names
        starts = names.starts[ranges.files]
        self.blobs = _native.Blobs(workers.native, len(starts))
        for row, data in ranges.in_memory.items():
            self.blobs[row] = data
            starts[row] = -1
        self._refused: dict[int, str] = {}
        if names.remote is not None:
            rows = (names.remote[ranges.files] & (starts >= 0)).nonzero()[0]
            starts[rows] = -1
            with workers.shared.timing("reading"):
                self._download(ranges, rows[ranges.lengths[rows] != 0].tolist(), limit)
        stamps = _NO_STAMPS if names.stamp_table is None else names.stamp_table[ranges.files]
        where = starts, ranges.offsets, ranges.lengths, stamps
        self.blobs.read(workers.native, names.prefix, names.block, *where, limit)
        table = np.empty((5, len(starts)), np.int64)
        self.blobs.describe(table)
        self._errors, self.lengths = table[0], table[1]
        self.jpeg_heights, self.jpeg_widths, self.orientations = table[2], table[3], table[4]

    def _download(self, ranges: Ranges, rows: list[int], limit: int) -> None:
        spans = []
        for row in rows:
            start, length = int(ranges.offsets[row]), int(ranges.lengths[row])
            end = start + (limit if length == WHOLE else min(length, limit))
            url, stamp = ranges.names[ranges.files[row]], ranges.names.stamp(ranges.files[row])
            spans.append((url, start, end if end < _NO_LIMIT else None, stamp))
        for row, data in zip(rows, read_spans(spans), strict=True):
            if isinstance(data, OSError):
                self._refused[row] = f"cannot be read: {data.strerror or data}"
            elif len(data) < min(ranges.lengths[row], limit):
                self._refused[row] = f"cannot be read: {CUT}"
            else:
                self.blobs[row] = data

    def failures(self) -> dict[int, str]:
        """The rows that could not be read, with the cause.

        Running out of memory or of file descriptors is no fault of a row, and is raised.
        """
        failures = dict(self._refused)
        for row in self._errors.nonzero()[0].tolist():
            code = int(self._errors[row])
            if code == errno.ENOMEM:
                raise OutOfMemoryError("to read it", self.place(row), row)
            if code in (errno.EMFILE, errno.ENFILE):
                raise OSError(code, f"{os.strerror(code)}; raise ulimit -n", self.place(row))
            failures[row] = f"cannot be read: {_READ_ERRORS.get(code) or os.strerror(code)}"
        return failures

    def concatenated(self) -> Bytes:
        """The bytes of all rows in one array."""
        joined = np.empty(self.lengths.sum(), np.uint8)
        self.blobs.concatenate(joined)
        return joined
