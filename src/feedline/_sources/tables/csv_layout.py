"""Parses the rows of a CSV file whose form is known, and explains those that fail."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._runtime.workers import Workers
from feedline._sources.tables.csv_dialect import Dialect, is_number
from feedline._sources.tables.faults import Fault, faults_in, new_verdicts, quoted

_IGNORED, _EMPTY = -1, -2  # as in native/text/csv.h


@dataclass(frozen=True)
class Layout:
    """All that is needed to parse the rows of a CSV file.

    Attributes:
        names: the header, if there is one.
        width: the number of columns.
        unused: the columns that must stay empty.
        data: the positions of the data's columns.
        label: the positions of the label's columns.
    """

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
        """Returns the rows' data, their labels, and the verdicts that say which rows failed."""
        data = np.empty((len(rows), len(self.data)), self.dtype)
        labels = np.empty((len(rows), len(self.label)), self.label_dtype)
        self._parser.parse(workers.native, rows, data, labels, verdicts := new_verdicts(len(rows)))
        return data, labels, verdicts

    def causes(self, rows: _native.TextRows, verdicts: NDArray[np.int32]) -> dict[int, str]:
        """Explains each row that failed, under its position."""
        faults = faults_in(verdicts)
        return {row: self._explain(fault, column, rows.cells(row)) for row, fault, column in faults}

    def column_in_words(self, column: int) -> str:
        """Names a column for a message."""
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
