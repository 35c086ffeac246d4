"""Random access to the rows of several text files, as one stream."""

from collections.abc import Sequence

import numpy as np

from feedline import _native
from feedline._errors import DataError
from feedline._runtime.index_cache import Index
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.stamps import CHANGED
from feedline._runtime.workers import Workers
from feedline._sources.csv_format import Syntax
from feedline._sources.tables.plain_file import PlainFile
from feedline._types import Ints

# Index entries take 8 bytes each. With more rows, neighbours share one and are read together.
MOST_ENTRIES = 1 << 22
_FEWEST_ENTRIES_IN_A_FILE = 1 << 8
_LONGEST_READ_BITS = 20
_LONGEST_SINGLE_READ = 8 << 20


def entry_limits(files: Sequence[PlainFile]) -> list[int]:
    """How many index entries each file may have, in proportion to its size."""
    total = max(sum(file.size for file in files), 1)
    return [
        max(MOST_ENTRIES * file.size // total, min(_FEWEST_ENTRIES_IN_A_FILE, MOST_ENTRIES))
        for file in files
    ]


class RowTable:
    """Finds and reads rows by their numbers, from each file's index.

    An index entry is the offset of a row. A file has one for every `stride`-th row.
    """

    def __init__(
        self, files: Sequence[PlainFile], syntax: Syntax, indexes: Sequence[Index]
    ) -> None:
        self.files = list(files)
        self._syntax = syntax
        self._checkpoints = [index["checkpoints"] for index in indexes]
        self._strides = np.array([index["stride"] for index in indexes])
        self._first_rows = np.cumsum([0, *(index["count"] for index in indexes)])
        entries = [index["marks"] for index in indexes]
        self._first_entries = np.cumsum([0, *map(len, entries)])
        self._entries = entries[0] if len(entries) == 1 else np.concatenate(entries)
        self._find_content()

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state)
        self._find_content()

    def __len__(self) -> int:
        return int(self._first_rows[-1])

    def fetch(self, indices: Ints, workers: Workers) -> tuple[_native.TextRows, dict[int, str]]:
        """Returns the text of some rows, and the causes of those that could not be read."""
        if (rows := self._fetch_neighbours(indices, workers)) is not None:
            return rows, {}
        files, entries, skips = self._find(indices)
        wanted, places = np.unique(entries, return_inverse=True)
        # Entries that follow each other are read at once. Each file's end keeps files apart.
        stretch = self._entries[wanted] >> _LONGEST_READ_BITS
        starts_run = np.ones(len(wanted), bool)
        starts_run[1:] = (wanted[1:] != wanted[:-1] + 1) | (stretch[1:] != stretch[:-1])
        runs = (starts_run.cumsum() - 1)[places]
        first = wanted[starts_run]
        stop = first + np.diff(starts_run.nonzero()[0], append=len(wanted))

        run_files = np.empty(len(first), np.int64)
        run_files[runs] = files
        strides = self._strides[run_files]
        rows_before = (first - self._first_entries[run_files]) * strides
        rows_left = self._first_rows[run_files + 1] - self._first_rows[run_files] - rows_before
        counts = np.minimum((stop - first) * strides, rows_left)
        picks = (counts.cumsum() - counts)[runs] + (entries - first[runs]) * strides[runs] + skips

        fetched = Fetched(
            self._ranges(run_files, self._entries[first], self._entries[stop]), workers
        )
        intact = np.empty(len(first), bool)
        rows = _native.pick_rows(fetched.blobs, self._syntax.native(), counts, picks, intact)
        if intact.all():
            return rows, {}
        failures, lost = fetched.failures(), (~intact[runs]).nonzero()[0].tolist()
        return rows, {row: failures.get(runs[row], CHANGED) for row in lost}

    def position(self, index: int) -> tuple[int, int]:
        """The row's file, and its offset in that file's plain bytes."""
        file, entry, skip = (int(part[0]) for part in self._find(np.array([index])))
        offset, end = self._entries[entry : entry + 2].tolist()
        if skip:
            text = self.files[file].read(offset, end - offset)
            rows = _native.split_text(text, self._syntax.native(), True)
            rows.find_starts(starts := np.empty(len(rows), np.int64))
            offset += int(starts[skip]) if skip < len(rows) else 0
        return file, offset

    def error(self, index: int, cause: str) -> DataError:
        """The error for a row, with its file and line.

        Lines are counted only now, so that the index need not hold their numbers.
        """
        try:
            file, offset = self.position(index)
            checkpoints = self._checkpoints[file]
            start, line = checkpoints[checkpoints[:, 0].searchsorted(offset, "right") - 1].tolist()
            text = self.files[file].read(start, offset - start)
        except DataError:
            file = self._find(np.array([index]))[0][0]
            return DataError(cause, self.files[file].origin, index=index)
        line += _native.count_line_ends(text, len(text))
        return DataError(cause, self.files[file].origin, line=line, index=index)

    def _fetch_neighbours(self, indices: Ints, workers: Workers) -> _native.TextRows | None:
        """Fetches consecutive rows of one file in a single read, or returns None for other rows."""
        count = len(indices)
        if not count or indices[-1] - indices[0] != count - 1 or (np.diff(indices) != 1).any():
            return None
        files, entries, skips = self._find(indices[[0, -1]])
        start, end = self._entries[entries[:1]], self._entries[entries[1:] + 1]
        if files[0] != files[1] or end[0] - start[0] > _LONGEST_SINGLE_READ:
            return None
        stride, first = self._strides[files[0]], indices[0] - skips[0]
        counts = np.minimum((np.diff(entries) + 1) * stride, self._first_rows[files[0] + 1] - first)
        fetched, intact = Fetched(self._ranges(files[:1], start, end), workers), np.empty(1, bool)
        syntax = self._syntax.native()
        rows = _native.pick_rows(fetched.blobs, syntax, counts, indices - first, intact)
        return rows if intact[0] else None

    def _find(self, indices: Ints) -> tuple[Ints, Ints, Ints]:
        """Each row's file, its entry, and how many rows lie between the entry and it."""
        files = self._first_rows.searchsorted(indices, "right") - 1
        entries, skips = np.divmod(indices - self._first_rows[files], self._strides[files])
        return files, entries + self._first_entries[files], skips

    def _find_content(self) -> None:
        self._names = FileNames(
            (file.location for file in self.files), stamps=(file.plain_stamp for file in self.files)
        )
        self._in_memory = np.array([file.content is not None for file in self.files])

    def _ranges(self, files: Ints, starts: Ints, ends: Ints) -> Ranges:
        held = self._in_memory[files].nonzero()[0]
        spans = np.stack([held, files[held], starts[held], ends[held]], axis=1).tolist()
        in_memory = {run: (self.files[file].content or b"")[a:b] for run, file, a, b in spans}
        return Ranges(self._names, files, starts, ends - starts, in_memory)
