"""What CSV and LibSVM have in common: one sample for each row of some text files."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from feedline._errors import DataError, Location
from feedline._fields.kind import Kind
from feedline._fields.schema import Schema
from feedline._fields.values import Label, Value
from feedline._runtime import files
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.patterns import expand_all, files_in, is_data_file
from feedline._sources.tables.plain_file import MEMORY_LIMIT, PlainFile
from feedline._sources.tables.row_table import RowTable
from feedline._sources.tables.unpacked import Copies
from feedline._types import Ints, PathLike

Paths: TypeAlias = PathLike | Iterable[PathLike]

_BYTES_AT_ONCE = 4 << 20
_IDENTIFYING_ROWS = 64


class TextSource(Source):
    """The base of CSV and LibSVM. A subclass sets `_table`."""

    _table: RowTable

    def __len__(self) -> int:
        return len(self._table)

    def locate(self, index: int) -> Location:
        place = self._table.error(index, "")
        return Location(place.path, line=place.line)

    def _identity(self) -> Iterator[Any]:
        count = min(len(self), _IDENTIFYING_ROWS)
        rows, _ = self._table.fetch(np.linspace(0, len(self) - 1, count, dtype=np.int64), Workers())
        return (np.frombuffer(rows[row], np.uint8) for row in range(count))

    def _require_same_length(self, labels: RowTable) -> None:
        if len(labels) != len(self):
            raise DataError(
                f"it has {len(labels):,} rows of labels, but {self._table.files[0].origin} has "
                f"{len(self):,} rows of data",
                labels.files[0].origin,
            )


def table_schema(has_labels: bool, *others: str) -> Schema:
    """The schema of `data` and perhaps `label`, with `others` as fields that do not unpack."""
    kinds: dict[str, Kind] = (
        {"data": Value(), "label": Label()} if has_labels else {"data": Value()}
    )
    return Schema(kinds | dict.fromkeys(others, Value()), list(kinds))


def in_parts(table: RowTable) -> Iterator[Ints]:
    """Yields all indices of a table, a few megabytes of rows at a time."""
    step = len(table) * _BYTES_AT_ONCE // sum(file.size for file in table.files) + 1
    return (np.arange(at, min(at + step, len(table))) for at in range(0, len(table), step))


def in_label_file(table: RowTable, indices: Ints, causes: dict[int, str]) -> dict[int, str]:
    """The causes of a separate file's bad rows, each with its place there."""
    errors = {row: table.error(int(indices[row]), cause) for row, cause in causes.items()}
    return {row: f"its label is bad: {error}" for row, error in errors.items()}


def open_files(paths: Paths, encoding: str | None, cache: Path | None) -> list[PlainFile]:
    """Opens the files that `paths` means. A folder stands for those directly in it, sorted."""
    if encoding is not None:
        try:
            codecs.lookup(encoding)
        except LookupError:
            raise ValueError(f"encoding must be one that Python knows, not {encoding!r}") from None
    locations = []
    for location in expand_all("path", paths):
        if files.status(location).is_folder:
            locations += files_in(location, is_data_file, "data")
        else:
            locations.append(location)
    share = MEMORY_LIMIT // len(locations)
    copies = Copies(cache)
    return [PlainFile(location, copies, encoding, share) for location in locations]
