"""The samples of some indexed shards, in arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._runtime.index_cache import Index, from_json
from feedline._sources.downloads import SampleRanges
from feedline._sources.sharded.scanner import KIND, LENGTH, OFFSET, Scanner, joined
from feedline._types import Bools, Ints

# Marks an index that came from a portable one, and so may be of another version of the file.
UNPROVEN = "unproven"


class Keys:
    """The keys of the rows of some indexes, without a Python object for each."""

    def __init__(self, indexes: Sequence[Index]) -> None:
        texts, numbers = [], [np.empty(0, np.int64)]
        for index in indexes:
            keys = from_json(index["keys"])
            if keys and isinstance(keys[0], str):
                texts.append("".join(keys))
                keys = list(map(len, keys))
            numbers.append(np.array(keys, np.int64))
        self._text = "".join(texts) if texts else None
        # The keys themselves, or where each ends in the text.
        self._numbers = np.concatenate(numbers).cumsum() if texts else np.concatenate(numbers)

    def at(self, rows: Ints) -> list[Any]:
        """Returns the keys of these rows."""
        numbers: list[int] = self._numbers[rows].tolist()
        if (text := self._text) is None:
            return numbers
        starts = np.where(rows > 0, self._numbers[rows - 1], 0).tolist()
        return [text[start:end] for start, end in zip(starts, numbers, strict=True)]


class SampleTable:
    """Where each sample's fields lie.

    Args:
        shards: the number of each index's file.
        kept: which rows of the indexes are samples.

    Attributes:
        rows: each sample's row in the indexes.
        shards: each sample's file.
        entries: for each field that some sample has, the entry of each sample.
        damage: why some samples are bad.
        checksums: those of the last ranges of `ranges_of`, which reads are to be checked against.
    """

    def __init__(
        self, scanner: Scanner, indexes: list[Index], shards: Sequence[int], kept: Bools
    ) -> None:
        self.rows = rows = kept.nonzero()[0]
        self.shards = np.repeat(shards, [len(index["starts"]) for index in indexes])[rows]
        table = np.concatenate([index["entries"] for index in indexes])
        self.entries = {
            name: table[rows, column]
            for column, name in enumerate(scanner.fields)
            if table[rows, column, KIND].any()
        }
        self.damage = {
            int(rows.searchsorted(row)): cause
            for row, cause in damage_in(indexes).items()
            if kept[row]
        }
        self._keys = Keys(indexes)
        self._checks = _checks(scanner, indexes, len(kept))[rows]
        self.checksums = self._checks[..., 2]

    def __len__(self) -> int:
        return len(self.rows)

    def keys(self, samples: Ints | slice = slice(None)) -> list[Any]:
        """Returns the keys of some samples, by default of all."""
        return self._keys.at(self.rows[samples])

    def labels(self, indexes: list[Index]) -> list[Any]:
        """Returns each sample's label as the table's indexes store it."""
        if "label" not in self.entries:
            return [None] * len(self)
        stored = joined(indexes, "labels")
        return [stored[row] for row in self.rows.tolist()]

    def ranges_of(self, samples: Ints) -> SampleRanges:
        """Returns the range of each field but the label, and then those that are checked."""
        fields = [of[samples, None] for name, of in self.entries.items() if name != "label"]
        parts = [entry[..., OFFSET : LENGTH + 1] for entry in fields]
        table = np.concatenate([*parts, self._checks[samples, :, :2]], axis=1)
        return SampleRanges(self.shards[samples], table[..., 0], table[..., 1])


def damage_in(indexes: list[Index]) -> dict[int, str]:
    """Returns why some rows of the indexes are bad."""
    damage: dict[int, str] = {}
    first = 0
    for index in indexes:
        damage |= {first + row: cause for row, cause in from_json(index["damage"])}
        first += len(index["starts"])
    return damage


def _checks(scanner: Scanner, indexes: list[Index], rows: int) -> Ints:
    """Returns the (offset, length, checksum) of what each row is checked by, if it needs that."""
    if not any(UNPROVEN in index for index in indexes):
        return np.empty((rows, 0, 3), np.int64)
    tables = []
    for index in indexes:
        ranges = scanner.checked_ranges(index) * (UNPROVEN in index)
        checksums = index["checksums"] if UNPROVEN in index else ranges[..., 0]
        tables.append(np.dstack([ranges, checksums]))
    checks = np.concatenate(tables)
    used: Ints = checks[:, checks[..., 1].any(axis=0)]
    return used
