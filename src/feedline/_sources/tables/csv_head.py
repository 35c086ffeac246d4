"""Tells a CSV file's title, header and data apart."""

import dataclasses
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from feedline._errors import DataError
from feedline._sources.csv_format import Place, Row, usual_width
from feedline._sources.tables.csv_dialect import is_number
from feedline._sources.tables.csv_numeric_names import may_be_names
from feedline._sources.tables.faults import quoted


class HeaderInDoubt(DataError):
    """Raised for a first line that may be a header or data."""


@dataclass(frozen=True)
class Head:
    """The top of one file.

    Attributes:
        start: where the data begins.
        rows: the first rows of data that have all their cells.
        unused: columns without a name or a value, as spreadsheets leave beside a table.
    """

    start: Place
    names: list[str] | None
    width: int
    rows: list[Row]
    unused: frozenset[int]

    @property
    def cell_count(self) -> int:
        """The number of cells in a row, with any empty ones at its end."""
        return len(self.rows[0].cells) if self.rows else self.width

    def blank_columns(self) -> list[int]:
        """The columns that are left out because the first rows have nothing in them."""
        return [*sorted(self.unused), *range(self.width, self.cell_count)]

    def with_columns(self, used: Collection[int]) -> "Head":
        """The head of a file without a header, widened to take in these blank columns.

        All blank columns between them and the others are taken in too.
        """
        width = max(self.width, max(used, default=0) + 1)
        unused = frozenset(column for column in self.unused if column < min(used, default=width))
        return dataclasses.replace(self, width=width, unused=unused)


def holds_text(rows: list[Row], column: int, missing: Collection[str]) -> bool:
    """Whether most of the column's values are not numbers."""
    values = [row.cells[column] for row in rows if row.cells[column] not in missing]
    return 2 * sum(map(is_number, values)) < len(values)


class HeadReader:
    """Finds the header and the start of the data among a file's first rows.

    What could be data is never taken for a title: it stays a row, and is refused there.

    Args:
        missing: the cells that stand for missing values.
        origin: the file, for errors.
        size: its length, which is where the data starts if there is none.
    """

    def __init__(self, rows: list[Row], missing: Collection[str], origin: str, size: int) -> None:
        self._origin, self._size = origin, size
        self._rows = rows
        self._missing = {"", *missing}
        # The lower half is the least likely to hold a title or a header.
        self._width = usual_width(rows[len(rows) // 2 :] if len(rows) < 8 else rows)
        self._full = [row for row in rows if len(row.cells) == self._width]
        body = self._full[1:] or self._full
        columns = range(self._width)
        self._text = {column for column in columns if holds_text(body, column, self._missing)}
        self._filled = {column for column in columns if any(row.cells[column] for row in body)}

    def read(self, header: bool | None, wanted: Collection[str]) -> Head:
        """The file's head. Raises HeaderInDoubt.

        Args:
            header: whether there is a header, if the user has said.
            wanted: names that the header must have.
        """
        if header is False:
            return self._head(None, 0)
        for at, row in enumerate(self._rows):
            if wanted and set(wanted) <= set(self._names(row)):
                return self._head(at, at + 1)
        top = self._rows[: next(self._data_rows(), len(self._rows))]
        for at, row in enumerate(top if self._filled - self._text else []):
            if self._is_header(row):
                return self._head(at, at + 1)
            if not self._is_title(row):
                break
        at = next((at for at, row in enumerate(self._rows) if not self._is_title(row)), 0)
        if header or wanted:
            return self._head(at, at + 1)
        first, *below = self._rows[at:]
        if self._names_index_and_text(first, below):
            return self._head(at, at + 1)
        if self._filled <= self._text:
            return self._head(None, at)
        self._refuse_doubt(first, [row for row in below if len(row.cells) == self._width])
        return self._head(None, at)

    def _names_index_and_text(self, first: Row, below: list[Row]) -> bool:
        """Whether it is the header that pandas saves for a table of nothing but text."""
        numbered = all(row.cells[0].isdecimal() for row in below)
        return numbered and not first.cells[0] and self._filled - self._text == {0}

    def _data_rows(self) -> Iterator[int]:
        """Yields the positions of the rows that can only be data."""
        for at, row in enumerate(self._rows):
            words, numbers = self._count(row)
            if len(row.cells) >= self._width and numbers and not words:
                yield at

    def _count(self, row: Row) -> tuple[int, int]:
        """How many words and how many numbers the row has outside the columns of text."""
        cells = [cell for at, cell in enumerate(row.cells) if cell and at not in self._text]
        numbers = sum(cell in self._missing or is_number(cell) for cell in cells)
        return len(cells) - numbers, numbers

    def _names(self, row: Row) -> list[str]:
        """The columns' names, if this row is the header."""
        cells = list(row.cells)
        if cells[0] == "#" and len(cells) > self._width:  # numpy.savetxt puts "# " before a header
            del cells[0]
        cells[0] = cells[0].removeprefix("# ")
        if len(cells) == self._width - 1 > 1 and self._width - 1 in self._filled:
            cells.insert(0, "")  # R leaves out the name of its column of row names
        while len(cells) > self._width and not cells[-1]:
            cells.pop()
        return cells + [""] * (self._width - len(cells))

    def _is_header(self, row: Row) -> bool:
        words, numbers = self._count(row)
        names = self._names(row)
        named = {column for column, name in enumerate(names) if name}
        lacks_only_first = self._filled - named == {0}
        covers = len(named & self._filled) >= min(2, len(self._filled)) or lacks_only_first
        if len(row.cells) < len(self._filled) - 1 or len(names) > self._width or not covers:
            return False
        if len(row.cells) < len(self._filled) and self._has_header_below(row):
            return False
        return words > numbers

    def _has_header_below(self, row: Row) -> bool:
        below = (other for other in self._full if other.place > row.place)
        words, numbers = self._count(next(below, row))
        return words > numbers

    def _is_title(self, row: Row) -> bool:
        values = [cell for cell in row.cells if cell]
        if not values or values[0] in self._missing or is_number(values[0]):
            return False
        if re.match("#|sep=", values[0]):
            return len(row.cells) != self._width or len(values) < len(self._filled)
        words, numbers = self._count(row)
        if len(row.cells) != self._width:
            return not self._text or words > numbers or self._has_header_below(row)
        sparse = len(values) < len(self._filled) and len(values) <= 2
        return sparse and (words > numbers or self._has_header_below(row))

    def _refuse_doubt(self, first: Row, below: list[Row]) -> None:
        if len(first.cells) != self._width:
            return
        columns = [at for at, cell in enumerate(first.cells) if cell and at not in self._text]
        for column in columns:
            if first.cells[column] not in self._missing and not is_number(first.cells[column]):
                raise self._doubt(first, column, "is text in a column of numbers")
        table = [[row.cells[at] for at in columns] for row in below]
        numbered = not first.cells[0] and [row.cells[0] for row in below[:2]] == ["0", "1"]
        if below and may_be_names([first.cells[at] for at in columns], table, numbered):
            raise self._doubt(first, columns[0], "starts a row of numbers unlike those below")

    def _doubt(self, row: Row, column: int, reason: str) -> DataError:
        return HeaderInDoubt(
            f"column {column + 1}: {quoted(row.cells[column])} {reason}, so this line may be a "
            "header or data; pass header=True or header=False, and skip_lines= for a title",
            self._origin,
            line=row.place.line,
        )

    def _head(self, header: int | None, first: int) -> Head:
        """The head with the header in row `header`, if any, and the data from row `first` on."""
        names = None if header is None else self._names(self._rows[header])
        data = self._rows[first:]
        start = data[0].place if data else Place(self._size, self._rows[-1].place.line + 1)
        rows = [row for row in data if len(row.cells) == self._width]
        if names and len(names) > self._width:
            raise DataError(
                f"the header has {len(names)} names, but the rows have {self._width} cells; pass "
                "delimiter=, or skip_lines= if this line is a title",
                self._origin,
                line=self._rows[first - 1].place.line,
            )
        used = {at for row in rows for at, cell in enumerate(row.cells) if cell}
        used |= {at for at, name in enumerate(names or []) if name}
        width = max(used, default=self._width - 1) + 1
        # Without a header, an empty column between others is one of missing values.
        candidates = range(width if names else min(used, default=0))
        unused = frozenset(column for column in candidates if column not in used)
        return Head(start, names and names[:width], width, rows, unused)
