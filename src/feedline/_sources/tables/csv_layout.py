"""Which columns of a CSV file become what, and the parsing that follows from it."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._errors import DataError
from feedline._runtime.index_cache import Index
from feedline._runtime.workers import Workers
from feedline._sources.tables.csv_dialect import Dialect, is_number
from feedline._sources.tables.faults import Fault, faults_in, new_verdicts, quoted
from feedline._sources.tables.scan import Chunk

Columns: TypeAlias = int | str | slice | Sequence[int | str]

MOST_CLASSES = 1 << 20
_IGNORED, _EMPTY = -1, -2  # as in native/text/csv.h
_NAMES_SHOWN = 20


def listed(columns: Any) -> list[Any]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, Integral | str | slice | float) else list(columns)


def positions(argument: str, columns: Any, names: list[str] | None, width: int) -> list[int]:
    found: list[int] = []
    for column in listed(columns):
        if isinstance(column, slice):
            found += range(width)[column]
        elif isinstance(column, str):
            found.append(_position_of_name(argument, column, names))
        elif isinstance(column, bool) or not isinstance(column, Integral):
            raise TypeError(f"{argument} must be names or positions of columns, not {column!r}")
        elif not -width <= int(column) < width:
            raise ValueError(f"{argument} is {column}, but the file has columns 0 to {width - 1}")
        else:
            found.append(int(column) % width)
    if len(set(found)) != len(found):
        raise ValueError(f"{argument} names a column twice: {columns!r}")
    return found


def _position_of_name(argument: str, name: str, names: list[str] | None) -> int:
    if names is None:
        raise ValueError(f"{argument} is {name!r}, but header=False; give the column's position")
    if names.count(name) > 1:
        raise ValueError(f"{argument} is {name!r}, which the header has twice; give its position")
    if name not in names:
        shown = ", ".join(map(quoted, names[:_NAMES_SHOWN])) + ", ..." * (len(names) > _NAMES_SHOWN)
        hint = "; for a file of labels, pass label_file=" if argument == "label" else ""
        raise ValueError(f"{argument} is {name!r}, but the columns are {shown}{hint}")
    return names.index(name)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str] | None
    width: int
    unused: frozenset[int]
    data: list[int]
    label: list[int]
    dtype: np.dtype[Any]
    label_dtype: np.dtype[Any]
    classes: Sequence[str] = ()

    def __reduce__(self) -> tuple[type["Layout"], tuple[Any, ...]]:
        return Layout, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def parse(
        self, rows: _native.TextRows, workers: Workers
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int32]]:
        """The data, the labels and the verdicts."""
        data = np.empty((len(rows), len(self.data)), self.dtype)
        labels = np.empty((len(rows), len(self.label)), self.label_dtype)
        self._parser.parse(workers.native, rows, data, labels, verdicts := new_verdicts(len(rows)))
        return data, labels, verdicts

    def causes(self, rows: _native.TextRows, verdicts: NDArray[np.int32]) -> dict[int, str]:
        faults = faults_in(verdicts)
        return {row: self._explain(fault, column, rows.cells(row)) for row, fault, column in faults}

    def column_in_words(self, column: int) -> str:
        name = self.names and self.names[column]
        return f"column {column + 1} ({quoted(name)})" if name else f"column {column + 1}"

    @functools.cached_property
    def _parser(self) -> _native.CsvParser:
        slots = [_EMPTY if column in self.unused else _IGNORED for column in range(self.width)]
        for slot, column in enumerate(self.data + self.label):
            slots[column] = slot
        # macOS and Linux spell the same accented name with different code points.
        classes = {
            spelling: number
            for number, name in enumerate(self.classes)
            for spelling in (name, normalize("NFC", name), normalize("NFD", name))
        }
        dialect = self.dialect
        notation = dialect.decimal, dialect.thousands, dialect.missing
        return _native.CsvParser(dialect.syntax.native(), *notation, slots, len(self.data), classes)

    def _explain(self, fault: Fault, column: int, cells: list[bytes]) -> str:
        if fault == Fault.CELL_COUNT or len(cells) < self.width or any(cells[self.width :]):
            return (
                f"column {min(len(cells), self.width) + 1}: the row has {len(cells)} cells instead "
                f"of {self.width}; mend it, or pass skip_lines= or comment= if it is not data"
            )
        cell = cells[column].decode(errors="replace")
        is_label = column in self.label
        dtype = self.label_dtype if is_label else self.dtype
        use_floats = f"pass {'label_dtype' if is_label else 'dtype'}='float64'"
        reasons = {
            Fault.NOT_A_NUMBER: f"is not a number; {self._remedy(cell, is_label)}",
            Fault.NOT_WHOLE: f"is not a whole number, as {dtype} needs; {use_floats}",
            Fault.OUT_OF_RANGE: f"does not fit {dtype}" + f"; {use_floats}" * (dtype != "float64"),
            Fault.MISSING: f"is a missing value, which {dtype} cannot hold; {use_floats}",
            Fault.UNKNOWN_CLASS: "is not one of the classes; list it in classes= to make it one",
            Fault.NOT_EMPTY: "is in a column that the first rows leave empty; name it in columns=",
        }
        return f"{self.column_in_words(column)}: {quoted(cell)} {reasons[fault]}"

    def _remedy(self, cell: str, is_label: bool) -> str:
        marks = re.sub(r"[-+\deE]", "", cell).replace(self.dialect.decimal, "")
        if is_number(cell) and marks:
            if marks in (".", ",") and self.dialect.decimal not in cell:
                return f"pass decimal={marks!r} or thousands={marks!r}"
            return "pass decimal= and thousands= to say how the file writes numbers"
        if self.names and cell in self.names:
            return "the header is repeated here"
        remedy = "list it in missing= if it stands for NaN, or pass skip_lines= if this is a title"
        return f"{remedy}, or list the classes in classes=" if is_label else remedy


class WholeLabels:
    """Finds whether every label is a whole number."""

    def __init__(self, layout: Layout, workers: Workers) -> None:
        self._layout = dataclasses.replace(layout, data=[], label_dtype=np.dtype(np.float64))
        self._workers = workers
        self._whole = True

    def __repr__(self) -> str:
        return f"WholeLabels{self._layout.dialect, self._layout.width, self._layout.label}"

    def visit(self, chunk: Chunk) -> None:
        if self._whole:
            _, labels, verdicts = self._layout.parse(chunk.rows, self._workers)
            good = labels[verdicts[0] == 0]
            self._whole = bool(np.all((good == np.trunc(good)) & (np.abs(good) <= 2.0**63)))

    def findings(self) -> Index:
        return {"whole": np.array(self._whole)}


class ClassNames:
    """Collects the values of a label that is text."""

    def __init__(self, layout: Layout, workers: Workers, origin: str) -> None:
        self._layout = layout
        self._workers = workers
        self._origin = origin
        self._names: set[bytes] = set()

    def __repr__(self) -> str:
        return f"ClassNames{self._layout.width, self._layout.label}"

    def visit(self, chunk: Chunk) -> None:
        column, width = self._layout.label[0], self._layout.width
        self._names.update(chunk.rows.distinct_cells(self._workers.native, column, width))
        if len(self._names) > MOST_CLASSES:
            raise DataError(
                f"{self._layout.column_in_words(column)} has more than {MOST_CLASSES:,} different "
                "values, the limit for classes; is it the right label=?",
                self._origin,
            )

    def findings(self) -> Index:
        names = sorted(self._names)
        ends = np.cumsum([0, *map(len, names)])
        return {"classes": np.frombuffer(b"".join(names), np.uint8), "class_ends": ends}

    @staticmethod
    def found_in(index: Index, origin: str) -> list[str]:
        block, ends = index["classes"].tobytes(), index["class_ends"].tolist()
        try:
            return [
                normalize("NFC", block[start:end].decode())
                for start, end in itertools.pairwise(ends)
            ]
        except UnicodeDecodeError as error:
            cause = f"the label {error.object!r} is not UTF-8; pass encoding=, such as 'cp1252'"
            raise DataError(cause, origin) from None
