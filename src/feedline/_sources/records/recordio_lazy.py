"""Reads remote RecordIO files by their .idx files, and each record's header only with its image."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from feedline._runtime import files
from feedline._runtime.index_cache import Index, cached_index
from feedline._runtime.workers import Workers
from feedline._sources.indexing import Shard, scan_all
from feedline._sources.records.recordio_format import (
    IMAGE_HEADER,
    PART_HEADER,
    Malformed,
    read_record,
)
from feedline._sources.records.recordio_index import RecordTable, read_index, scan_listed
from feedline._types import Ints

# The headers of so many records, in so many files, show what all of them are like.
_PROBED, _PROBED_FILES = 64, 8


class ListedRecords:
    """The records that the .idx files list, each of which reaches to the next.

    Attributes:
        keys, offsets, lengths: an array for each file.
    """

    def __init__(self, shards: Sequence[Shard], indexes: Sequence[str], cache: Path | None) -> None:
        def read(index: str, status: files.Status) -> Index:
            def build() -> Index:
                return dict(zip(("keys", "offsets"), read_index(index), strict=True))

            return cached_index(cache, ("recordio-idx-1", index), status.stamp, build)

        self._shards, self._indexes = shards, indexes
        listed = scan_all(read, list(zip(indexes, files.statuses(indexes), strict=True)))
        self.keys = [index["keys"] for index in listed]
        self.offsets: list[Ints] = [index["offsets"] for index in listed]
        self.lengths = [
            np.diff(offsets, append=status.size)
            for offsets, (_, status) in zip(self.offsets, shards, strict=True)
        ]

    def probe(self, workers: Workers) -> dict[int, RecordTable] | None:
        """Returns some records of some files, by file. None means that all should be read."""
        if sum(map(len, self.offsets)) <= _PROBED or any(of[-1] <= 0 for of in self.lengths):
            return None
        numbers, tables = _spread(len(self._shards), _PROBED_FILES).tolist(), {}
        for number in numbers:
            rows = _spread(len(self.offsets[number]), _PROBED // len(numbers))
            listed = self.keys[number][rows], self.offsets[number][rows]
            location, status = self._shards[number]
            table = scan_listed(location, status, self._indexes[number], listed, workers)
            stored = (
                PART_HEADER.size + IMAGE_HEADER.itemsize + 4 * table.flags + table.image_lengths
            )
            # Records that are not listed would be downloaded with those before them.
            if ((self.lengths[number][rows] - stored > 3) & ~table.split).any():
                return None
            tables[number] = table
        return tables

    def leave_out_short(self, longest: int) -> None:
        """Leaves out the records of up to `longest` bytes."""
        for number, lengths in enumerate(self.lengths):
            for column in (self.keys, self.offsets, self.lengths):
                column[number] = column[number][lengths > longest]


def parsed(data: bytes) -> tuple[list[float], bytes]:
    """Returns the labels and the image of the record at the start of `data`. Raises Malformed."""
    record = read_record(io.BytesIO(data), 0, len(data))
    if len(record) < IMAGE_HEADER.itemsize:
        raise Malformed("it is not an image record")
    flag, label, *_ = np.frombuffer(record, IMAGE_HEADER, 1).item()
    if (start := IMAGE_HEADER.itemsize + 4 * flag) > len(record):
        raise Malformed("it is not an image record")
    labels = np.frombuffer(record, "<f4", flag, IMAGE_HEADER.itemsize).tolist()
    return labels or [label], record[start:]


def _spread(count: int, most: int) -> Ints:
    """Returns up to `most` numbers from all over range(count), with the first and the last."""
    return np.unique(np.linspace(0, count - 1, most, dtype=np.int64))
