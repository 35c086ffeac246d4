"""Turns the cells of a batch's rows into the values of a field."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._codecs.stored import is_hugging_face
from feedline._data.ragged import spans
from feedline._fields.kind import Kind, each_row
from feedline._fields.objects import Keypoints, PerObject
from feedline._runtime.workers import Workers
from feedline._sources.image_files import ClassNumbers, composed
from feedline._sources.layouts import cells as cell_forms
from feedline._sources.layouts.columns import Column
from feedline._sources.layouts.templates import Partners, located
from feedline._sources.list_file import is_number
from feedline._sources.spelling import as_on_disk
from feedline._types import Ints


@dataclass(frozen=True)
class Groups:
    """Which rows of a table belong to each sample. Samples are in the order of their first rows.

    Attributes:
        rows: all rows, sorted by sample.
        starts: where each sample's begin in `rows`.
        counts: how many rows each sample has.
    """

    rows: Ints
    starts: Ints
    counts: Ints

    @classmethod
    def of(cls, codes: Any) -> "Groups":
        """Groups the rows that have the same code."""
        counts = np.bincount(codes)
        return cls(codes.argsort(kind="stable"), counts.cumsum() - counts, counts)

    @property
    def firsts(self) -> Ints:
        """Each sample's first row."""
        return self.rows[self.starts]


@dataclass(frozen=True)
class Cells:
    """Reads a field from its columns. A subclass says what a row's cells mean."""

    name: str
    kind: Kind
    columns: list[Column]
    groups: Groups | None = None

    def __call__(self, indices: Ints, workers: Workers) -> Any:
        if self.groups is None:
            return each_row(self.name, self.sample, ([row] for row in self._rows(indices)))
        counts = self.groups.counts[indices]
        rows = iter(self._rows(self.groups.rows[spans(self.groups.starts[indices], counts)]))
        return each_row(self.name, self.sample, ([next(rows) for _ in range(n)] for n in counts))

    def _rows(self, rows: Ints) -> Iterable[tuple[Any, ...]]:
        return zip(*(self._cells(column, rows) for column in self.columns), strict=True)

    def _cells(self, column: Column, rows: Ints) -> list[Any]:
        return column.take(rows)

    def sample(self, rows: list[tuple[Any, ...]]) -> Any:
        """A sample's value, from the cells of its rows."""
        return rows[0][0] if len(self.columns) == 1 else list(rows[0])


@dataclass(frozen=True)
class Texts(Cells):
    """Reads cells as text."""

    def sample(self, rows: list[tuple[Any, ...]]) -> Any:
        if (cell := rows[0][0]) is None:
            raise ValueError("it is missing")
        return cell if isinstance(cell, str | bytes | list) else str(cell)


@dataclass(frozen=True)
class Vectors(Cells):
    """Reads cells such as "[1, 2, 3]" as lists of numbers."""

    def sample(self, rows: list[tuple[Any, ...]]) -> Any:
        return cell_forms.numbers_in(rows[0][0]).tolist()


@dataclass(frozen=True)
class Paths(Cells):
    """Reads the files that a template gives, or that cells name or hold."""

    root: str = ""
    partners: Partners | None = None

    def sample(self, rows: list[tuple[Any, ...]]) -> Any:
        if self.partners:
            return as_on_disk([self.partners.file_for(rows[0])], self.root)[0]
        return self._picture(super().sample(rows))

    def _picture(self, cell: Any) -> Any:
        if is_hugging_face(cell):
            cell = cell["path"] if cell["bytes"] is None else cell["bytes"]
        if cell is None or (isinstance(cell, str) and not cell):
            raise ValueError("it is missing")
        if isinstance(cell, str) or hasattr(cell, "__fspath__"):
            return located(as_on_disk([str(cell)], self.root)[0], self.root)
        if cell_forms.is_coco_mask(cell):
            return cell_forms.coco_mask(cell)
        if isinstance(cell, list) and cell and isinstance(cell[0], str | bytes | Mapping):
            return list(map(self._picture, cell))
        return np.array(cell) if isinstance(cell, list) and cell else cell


@dataclass(frozen=True)
class ObjectMasks(Paths):
    """Reads a mask for each object, from all rows of a sample."""

    def sample(self, rows: list[tuple[Any, ...]]) -> Any:
        found = [Paths.sample(self, [row]) for row in rows if row[0] not in (None, "", [])]
        return [mask for each in found for mask in (each if isinstance(each, list) else [each])]


@dataclass(frozen=True)
class Runs(Cells):
    """Reads run lengths, each with its class if there is a second column."""

    def sample(self, rows: list[tuple[Any, ...]]) -> Any:
        parts = [row if len(row) == 2 else row[0] for row in rows if row[0] not in (None, "")]
        return parts[0] if len(parts) == 1 and isinstance(parts[0], list) else parts


@dataclass(frozen=True)
class Objects(Cells):
    """Reads a field that has an entry for each object. A row of empty cells has none."""

    numbers: ClassNumbers | None = None
    # How many of the last columns are the boxes'. A row without a box has no other entry either.
    of_boxes: int = 0

    def _cells(self, column: Column, rows: Ints) -> list[Any]:
        if column.numbers is None or self.numbers:
            return column.take(rows)
        return [None if n != n else n for n in column.numbers[rows].tolist()]

    def sample(self, rows: list[tuple[Any, ...]]) -> Any:
        if self.of_boxes:
            cut = len(self.columns) - self.of_boxes
            rows = [row[:cut] for row in rows if not all(map(_is_empty, row[cut:]))]
        if isinstance(self.kind, Keypoints) and self.groups is None and len(self.columns) == 1:
            return cell_forms.objects_in(self.kind, rows[0][0])
        entries = [entry for row in rows for entry in self._entries(row)]
        if isinstance(self.kind, Keypoints) and not self.of_boxes and self.groups is None:
            return entries[0] if entries else np.empty((0, 2))
        return list(map(self._label, entries)) if self.numbers else entries

    def names_in(self, column: Column) -> list[str]:
        """The sorted class names in a column, or an empty list if all its entries are numbers."""
        if column.numbers is not None:
            return []
        if (flat := column.flattened()) is not column:
            entries = [entry for entry in flat.distinct()[0] if entry is not None]
        else:
            cells = (list(c) if isinstance(c, tuple) else c for c in column.distinct()[0])
            entries = [entry for cell in cells for entry in self._entries((cell,))]
        names = {composed(str(entry).strip()) for entry in entries}
        return [] if all(map(is_number, names)) else sorted(names)

    def _entries(self, row: tuple[Any, ...]) -> list[Any]:
        """The objects in one row."""
        if all(map(_is_empty, row)):
            return []
        if len(row) == 1:
            if self.groups is not None and isinstance(self.kind, PerObject):
                return [row[0]]
            found = cell_forms.objects_in(self.kind, row[0])
            return (
                [found] if isinstance(self.kind, Keypoints) and np.ndim(found) == 2 else list(found)
            )
        if any(map(_is_empty, row)):
            raise ValueError("some of its columns are empty")
        numbers = np.array(row, np.float64).T  # cells may be lists with a number for each object
        entries = np.atleast_2d(numbers)
        return list(
            entries.reshape(len(entries), -1, 2) if isinstance(self.kind, Keypoints) else entries
        )

    def _label(self, entry: Any) -> int:
        assert self.numbers is not None
        if (label := self.numbers.get(str(entry).strip())) is not None:
            return label
        if is_number(str(entry)) and float(entry) in range(len(self.numbers.names)):
            return int(float(entry))
        raise ValueError(f"the class {entry!r} is not among the classes")


def _is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str | list) and cell in ("", "[]", []))
