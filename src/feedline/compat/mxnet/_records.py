"""The records that the image iterators read: their parts, orders, ids and labels."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import DataError, RecordIO
from feedline._interface.engine import Permutation, Purpose, derive, derive_each
from feedline._interface.support import Ints, files, spans
from feedline.compat.mxnet._lists import read_entries

_CHUNK_SLACK = 1.1


class Labels:
    """The labels of all records. Record i has `counts[i]` values from `starts[i]` on."""

    def __init__(self, values: NDArray[np.float32], starts: Ints, counts: Ints) -> None:
        self.values, self.starts, self.counts = values, starts, counts

    def first(self, rows: Ints, width: int) -> NDArray[np.float32]:
        """Returns the first `width` values of each row, which must have that many."""
        places: Ints = self.starts[rows, None] + np.arange(width)
        return self.values[places]

    def padded(self, rows: Ints) -> NDArray[np.float32]:
        """Returns the rows' labels, padded with zeros to the longest."""
        counts = self.counts[rows]
        table = np.zeros((len(rows), counts.max()), np.float32)
        table[np.arange(table.shape[1]) < counts[:, None]] = self.values[
            spans(self.starts[rows], counts)
        ]
        return table


class Records(RecordIO):
    """RecordIO with its labels as they are stored."""

    def __init__(self, locations: list[str], indexes: list[str]) -> None:
        super().__init__(locations, index=indexes or False, detection=False)
        self._sizes = np.array([status.size for status in files.statuses(locations)])

    def _set_labels(self, values: Any, starts: Ints, counts: Ints, faces: bool) -> None:
        self.stored = Labels(values, starts, counts)
        self.has_face_layout = faces
        super()._set_labels(values, starts, np.ones_like(counts), faces)

    def _set_classes(self, classes: Any) -> None:
        """Ignores class names, which MXNet does not know, so that their lists may disagree."""
        self.classes = []

    def bytes_part(self, parts: int, index: int) -> tuple[int, int]:
        """Returns the range of records that start within one of `parts` equal runs of bytes."""
        step = -(-int(self._sizes.sum()) // (4 * parts)) * 4
        start, stop = self._positions().searchsorted([index * step, (index + 1) * step]).tolist()
        return start, stop

    def chunks(self, part: range, parts: int, mebibytes: int) -> Ints:
        """Returns for each record of the part which chunk of about that size it starts in."""
        share = int(self._sizes.sum()) / parts
        count = math.ceil(_CHUNK_SLACK * share / (mebibytes << 20))
        positions = self._positions()[part.start : part.stop]
        chunks: Ints = ((positions - positions[0]) * (count / share)).astype(np.int64)
        return chunks.clip(max=count - 1)

    def listed_labels(self, list_file: Path, part: range, width: int) -> tuple[Labels, int]:
        """Returns the part's labels from a list, cut to a positive `width`, and the longest."""
        values: list[float] = []
        places: dict[int, tuple[int, int]] = {}
        for entry in read_entries(list_file):
            if len(entry.labels) < width:
                cause = f"it has {len(entry.labels)} labels, but label_width is {width}"
                raise DataError(cause, list_file, line=entry.line)
            labels = entry.labels[:width] if width > 0 else entry.labels
            places[entry.id] = len(values), len(labels)
            values += labels
        found = np.zeros((len(self), 2), np.int64)
        for row, id_ in zip(part, self._ids[part.start : part.stop].tolist(), strict=True):
            if id_ not in places:
                raise self._error(row, f"its id {id_} is not in {list_file}")
            found[row] = places[id_]
        longest = max(count for _, count in places.values())
        return Labels(np.array(values, np.float32), found[:, 0], found[:, 1]), longest

    def _positions(self) -> Ints:
        """Returns each record's byte offset in the files laid end to end."""
        starts = self._sizes.cumsum() - self._sizes
        positions: Ints = starts[self._file_of(np.arange(len(self)))] + self._offsets
        return positions


def shuffled_chunks(chunks: Ints, chunk_seed: int, seed: int, number: int) -> Ints:
    """Returns the order of one pass: the chunks in a random order, each shuffled inside."""
    ranks = derive_each(derive(Purpose.SHUFFLE, chunk_seed, number, 0), chunks)
    mixed = Permutation(len(chunks), seed, number)[np.arange(len(chunks))]
    return mixed[ranks[mixed].argsort(kind="stable")]
