"""Finds the delimiter of a text table, for fl.CSV, fl.Table and lists of images alike.

Everything here is a pure function of the bytes that it is given.
"""

import collections
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from feedline import _native

# How many rows are looked at. Wide rows count for more.
MOST_ROWS, FEWEST_ROWS, _MOST_CELLS = 200, 12, 10_000

# A tie goes to the earlier one, which is less likely to occur inside a cell.
_DELIMITERS = ("\t", ";", "|", ",")
_SPACED_NUMBERS = re.compile(r"[-+.,\deE]+\s+[-+.]?\d")


class Syntax(NamedTuple):
    """How text is cut into rows and cells: see native/text/rows.h."""

    delimiter: str
    comment: str | None
    spreadsheet: bool

    def native(self) -> _native.TextSyntax:
        """The same, as the native parsers take it."""
        return _native.TextSyntax(self.delimiter, self.comment or "\0", self.spreadsheet)


class Place(NamedTuple):
    """A position in a file: its byte offset, and its line counted from 1."""

    offset: int
    line: int


class Row(NamedTuple):
    """Where a row starts, and its cells without their quotes and padding."""

    place: Place
    cells: list[str]


class CsvFormat(NamedTuple):
    """How a delimiter divides the first rows.

    Attributes:
        delimiter: one character. A space stands for any run of spaces and tabs.
        rows: the rows that have the usual number of cells.
        others: the remaining rows, such as a title.
        score: the sum of the scores of the cells in `rows`, or 0 if there is only one column.
    """

    delimiter: str
    rows: list[Row]
    others: list[Row]
    score: float

    @property
    def width(self) -> int:
        """The usual number of cells in a row."""
        return len(self.rows[0].cells) if self.rows else 0

    @property
    def cells(self) -> list[str]:
        """All cells of `rows`, if there are several columns."""
        return [cell for row in self.rows for cell in row.cells] if self.width > 1 else []


_START = Place(0, 1)


def sniff(
    sample: bytes,
    score: Callable[[str], float] | None = None,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    comment: str | None = None,
    spaces: bool = True,
) -> CsvFormat | None:
    """The format under which the first rows have several columns, or None if they have just one.

    The delimiter whose cells have the highest score wins. Among those that score nothing, it is
    the one that leaves the fewest rows uneven, and then the one that gives most columns.

    Args:
        sample: the first lines of the file, whole and in UTF-8.
        score: how well a cell fits what the caller expects, such as 1 for a number.
        delimiter: the delimiter, if it is known. The result is then never None.
        decimal: the decimal mark, if it is known. It is the delimiter only among quoted numbers.
        comment: the character that starts lines to leave out.
        spaces: whether spaces may be the delimiter.
    """

    def divided(mark: str) -> CsvFormat:
        rows = first_rows(split_rows(sample, Syntax(mark, comment, True)))
        width = usual_width(rows)
        usual = [row for row in rows if len(row.cells) == width]
        found = CsvFormat(mark, usual, [row for row in rows if len(row.cells) != width], 0)
        return found._replace(score=sum(map(score, found.cells))) if score else found

    def rank(found: CsvFormat) -> tuple[float, int, int]:
        return (found.score, 0, 0) if found.score else (0, -len(found.others), found.width)

    def mean_score(found: CsvFormat) -> float:
        return found.score / max(len(found.cells), 1)

    if delimiter is not None:
        return divided(delimiter)
    candidates = [divided(mark) for mark in _DELIMITERS if mark != decimal]
    if best := max((each for each in candidates if each.width > 1), key=rank, default=None):
        # In "1,5 2,5" the commas are decimal marks.
        misfits = (cell for cell in best.cells if score and not score(cell))
        is_doubtful = spaces and any(map(_SPACED_NUMBERS.match, misfits))
        return max(best, divided(" "), key=mean_score) if is_doubtful else best
    if decimal == "," and "," in "".join((quoted := divided(",")).cells):
        return quoted
    if not spaces:
        return None
    # Text is full of spaces, so they need more evidence than the other marks.
    spaced = divided(" ")
    return spaced if (spaced.score if score else spaced.width > 1 and not spaced.others) else None


def split_rows(text: bytes, syntax: Syntax, start: Place = _START) -> Iterator[Row]:
    """Yields the rows of some whole lines, which lie at `start` in their file."""
    rows = _native.split_text(text, syntax.native(), True)
    rows.find_starts(offsets := np.empty(len(rows), np.int64))
    line, previous = start.line, 0
    for row, offset in enumerate(map(int, offsets)):
        line += _native.count_line_ends(text[previous:offset], offset - previous)
        cells = [cell.decode(errors="surrogateescape") for cell in rows.cells(row)]
        yield Row(Place(start.offset + offset, line), cells)
        previous = offset


def first_rows(rows: Iterable[Row]) -> list[Row]:
    """As many of `rows` as are needed to tell a file's format."""
    taken, cells = [], 0
    for row in rows:
        taken.append(row)
        cells += len(row.cells)
        if len(taken) == MOST_ROWS or (len(taken) >= FEWEST_ROWS and cells > _MOST_CELLS):
            break
    return taken


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells, and of those the largest."""
    counts = collections.Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)
