"""Finds the records of one .rec file, and reads their headers and labels."""

import array
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.index_cache import Index, cached_index
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.stamps import Stamp
from feedline._runtime.workers import Workers
from feedline._signatures import SIGNATURE_BYTES
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.records.recordio_format import (
    IMAGE_HEADER,
    LENGTH_BITS,
    MAGIC,
    PART_HEADER,
    Malformed,
    read_at,
    read_record,
    record_offsets,
)
from feedline._sources.text import read_lines
from feedline._types import Bools, Bytes, Ints

_HEAD = np.dtype([("magic", "<u4"), ("length", "<u4"), ("image", IMAGE_HEADER)])
_READ_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class RecordTable:
    """One entry for each record, in file order."""

    keys: NDArray[Any]
    ids: NDArray[np.uint64]
    offsets: Ints
    # In several parts, so that the image is not one range of the file.
    split: Bools
    # The length of the label array; 0 for a scalar label.
    flags: Ints
    image_lengths: Ints
    # All labels one after another, max(flag, 1) for each record.
    labels: NDArray[np.float32]


def scan(
    path: str, status: files.Status, index: str | None, workers: Workers, cache: Path | None
) -> RecordTable:
    """Returns the table of a file's records: those that `index` lists, or else all."""

    def build() -> Index:
        with files.reading(path, stamp=status.stamp) as file:
            return vars(_Scanner(path, index, file, status.stamp, workers).scan())

    stamp = (status.stamp, index and files.status(index).stamp)
    return RecordTable(**cached_index(cache, ("recordio-2", path, index), stamp, build))


def scan_listed(
    path: str, status: files.Status, index: str, listed: tuple[NDArray[Any], Ints], workers: Workers
) -> RecordTable:
    """Returns the table of only the records with these keys and offsets."""
    with files.reading(path, stamp=status.stamp) as file:
        # Reading ahead would download records that are not wanted.
        unbuffered = getattr(file, "raw", file)
        return _Scanner(path, index, unbuffered, status.stamp, workers).scan(listed)


class _Scanner:
    def __init__(
        self, path: str, index: str | None, file: BinaryIO, stamp: Stamp, workers: Workers
    ) -> None:
        self._path = path
        self._index = index
        self._file = file
        self._stamp, self._size = stamp, stamp.size
        self._workers = workers
        self._keys: NDArray[Any] | None = None

    def scan(self, listed: tuple[NDArray[Any], Ints] | None = None) -> RecordTable:
        self._check_start()
        if self._index:
            self._keys, offsets = listed or read_index(self._index)
        else:
            offsets = self._walk()

        heads = np.zeros(len(offsets), _HEAD)
        readable = offsets <= self._size - _HEAD.itemsize
        heads[readable] = self._read(offsets[readable], _HEAD.itemsize).view(_HEAD)
        lengths = heads["length"].astype(np.int64)
        plain = (heads["magic"] == MAGIC) & (lengths >> LENGTH_BITS == 0)
        plain &= (lengths >= IMAGE_HEADER.itemsize) & (
            offsets + PART_HEADER.size + lengths <= self._size
        )

        # What is left is split, which is rare, or wrong, which the slow reader explains.
        headers, split_labels = heads["image"], {}
        for row in (~plain).nonzero()[0].tolist():
            record = self._record(row, int(offsets[row]))
            headers[row], lengths[row] = np.frombuffer(record, IMAGE_HEADER, 1)[0], len(record)
            split_labels[row] = record[IMAGE_HEADER.itemsize :][: 4 * int(headers["flag"][row])]

        flags = headers["flag"].astype(np.int64)
        image_lengths = lengths - IMAGE_HEADER.itemsize - 4 * flags
        for row in (image_lengths < 0).nonzero()[0][:1].tolist():
            raise self._error(
                row, f"it is not an image record: {flags[row]:,} labels do not fit in its length"
            )
        labels = self._labels(offsets, flags, headers["label"], split_labels)
        ids = headers["id"].copy()
        keys = ids if self._keys is None else self._keys
        return RecordTable(keys, ids, offsets, ~plain, flags, image_lengths, labels)

    def _check_start(self) -> None:
        start = read_at(self._file, 0, SIGNATURE_BYTES)
        if not start:
            raise DataError("it is empty (0 bytes)", self._path)
        if int.from_bytes(start[:4], "little") != MAGIC:
            refuse_known_bad_file(start, self._path)
            raise DataError(
                f"it is not a RecordIO file: it starts with {start[:16]!r}, not the magic number",
                self._path,
                record=0,
            )

    def _walk(self) -> Ints:
        offsets = array.array("q")
        try:
            offsets.extend(record_offsets(self._file, self._size))
        except Malformed as error:
            raise self._error(len(offsets) - 1, f"{error}; copy or pack it again") from None
        return np.array(offsets, np.int64)

    def _record(self, row: int, offset: int) -> bytes:
        try:
            record = read_record(self._file, offset, self._size)
        except Malformed as error:
            hint = (
                f"; either the file is damaged or {self._index} is not its index "
                "(index=False reads without one)"
            )
            raise self._error(row, f"{error}{hint if self._index else ''}") from None
        if len(record) < IMAGE_HEADER.itemsize:
            raise self._error(row, f"it is not an image record: it has only {len(record)} bytes")
        return record

    def _labels(
        self, offsets: Ints, flags: Ints, scalars: NDArray[np.float32], split: dict[int, bytes]
    ) -> NDArray[np.float32]:
        counts = np.maximum(flags, 1)
        labels = np.repeat(scalars, counts)
        vectors = flags > 0
        vectors[list(split)] = False
        stored = self._read(offsets[vectors] + _HEAD.itemsize, 4 * flags[vectors])
        labels[np.repeat(vectors, counts)] = stored.view("<f4")
        starts = counts.cumsum() - counts
        for row, data in split.items():
            labels[starts[row] : starts[row] + flags[row]] = np.frombuffer(data, "<f4")
        return labels

    def _read(self, offsets: Ints, lengths: Ints | int) -> Bytes:
        names = FileNames([self._path], stamps=[self._stamp])
        all_lengths = np.broadcast_to(lengths, offsets.shape).copy()
        pieces = [np.empty(0, np.uint8)]
        for start in range(0, len(offsets), _READ_AT_ONCE):
            part = slice(start, start + _READ_AT_ONCE)
            ranges = Ranges(names, np.zeros_like(offsets[part]), offsets[part], all_lengths[part])
            fetched = Fetched(ranges, self._workers)
            for cause in fetched.failures().values():
                raise DataError(cause, self._path)
            pieces.append(fetched.concatenated())
        return np.concatenate(pieces)

    def _error(self, row: int, cause: str) -> DataError:
        """Names the record by its key, or without an index by its position."""
        return DataError(cause, self._path, row if self._keys is None else self._keys[row].item())


def read_index(path: str) -> tuple[NDArray[Any], Ints]:
    """Keys and offsets, sorted by offset. Keys are integers unless one of them is not."""
    lines = read_lines(path)
    if not any(line.strip() for line in lines):
        raise DataError("the index is empty; delete it, or pass index=False", path)
    try:
        table = np.loadtxt(io.StringIO("\n".join(lines)), np.int64, comments=None, ndmin=2)
        keys, offsets = table.T
        if offsets.min() < 0:
            raise ValueError("a negative offset")
    except ValueError:
        keys, offsets = _read_index_slowly(path, lines)
    order = np.argsort(offsets, kind="stable")
    keys, offsets = keys[order], offsets[order]
    for row in (offsets[1:] == offsets[:-1]).nonzero()[0][:1].tolist():
        raise DataError(
            f"it has the same offset as record {keys[row]}, so the index is wrong",
            path,
            keys[row + 1].item(),
        )
    return keys, offsets


def _read_index_slowly(path: str, lines: list[str]) -> tuple[NDArray[Any], Ints]:
    keys, offsets = [], []
    for number, line in enumerate(lines, 1):
        fields = line.strip().split("\t") if "\t" in line else line.split()
        if not line.strip():
            continue
        if len(fields) != 2 or not fields[1].strip().isdecimal() or len(fields[1]) > 18:
            raise DataError(
                f"expected a key and a byte offset, not {line[:60]!r}", path, line=number
            )
        keys.append(fields[0])
        offsets.append(int(fields[1]))
    return np.array(keys), np.array(offsets, np.int64)
