"""Works out a CSV file's delimiter and how it writes numbers, from its first rows."""

import collections
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from feedline._errors import DataError
from feedline._sources.tables.faults import quoted
from feedline._sources.tables.plain_file import PlainFile
from feedline._sources.tables.scan import Place, Syntax, chunks

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", r"\N")

_DELIMITERS = ("\t", ";", "|", ",")  # the likelier to occur inside a cell, the later
_SAMPLE_BYTES = 64 << 10
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 200, 12, 10_000

_SIGN = "[-+\N{MINUS SIGN}]?"
_GROUPED = r"[1-9]\d{0,2}(?P<thousands>[.,'\u2019 \u00a0\u202f])\d{3}(?:(?P=thousands)\d{3})*"
_PLAIN_NUMBER = re.compile(rf"{_SIGN}(?:\d*(?P<decimal>[.,])\d+|\d+\.?)(?:[eE][-+]?\d+)?")
_GROUPED_NUMBER = re.compile(rf"{_SIGN}{_GROUPED}(?:(?!(?P=thousands))(?P<decimal>[.,])\d+)?")
_WORD_NUMBER = re.compile(r"(?i)[-+]?(inf|infinity|nan)|true|false")


class Row(NamedTuple):
    place: Place
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    syntax: Syntax
    decimal: str
    thousands: str
    missing: tuple[str, ...]


def is_number(cell: str) -> bool:
    """In any notation."""
    return any(form.fullmatch(cell) for form in (_PLAIN_NUMBER, _WORD_NUMBER, _GROUPED_NUMBER))


def first_rows(file: PlainFile, syntax: Syntax, start: Place) -> list[Row]:
    rows: list[Row] = []
    cells = 0
    for chunk in chunks(file, syntax, start, _SAMPLE_BYTES):
        for row, offset in enumerate(chunk.row_starts()[:_MOST_ROWS].tolist()):
            texts = [cell.decode(errors="surrogateescape") for cell in chunk.rows.cells(row)]
            rows.append(Row(chunk.place_at(offset), texts))
            cells += len(texts)
            if len(rows) == _MOST_ROWS or (len(rows) >= _FEWEST_ROWS and cells > _MOST_CELLS):
                return rows
    return rows


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells, and of those the largest."""
    counts = collections.Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_delimiter(
    file: PlainFile,
    start: Place,
    comment: str | None,
    missing: Collection[str],
    decimal: str | None,
) -> str:
    """The one that splits the rows evenly into the most numbers."""

    def split(delimiter: str) -> list[str]:
        """The cells of the rows of usual width, if there are several to a row."""
        try:
            rows = first_rows(file, Syntax(delimiter, comment, True), start)
        except DataError:  # a quote means something else under another delimiter
            return []
        width = usual_width(rows)
        return [cell for row in rows if len(row.cells) == width > 1 for cell in row.cells]

    def numbers(cells: list[str]) -> int:
        return sum(cell in missing or is_number(cell) for cell in cells)

    def share(cells: list[str]) -> float:
        return numbers(cells) / max(len(cells), 1)

    splits = {mark: cells for mark in _DELIMITERS if mark != decimal and (cells := split(mark))}
    best = max(splits, key=lambda mark: numbers(splits[mark]), default=None)
    if best is None and decimal == "," and any("," in cell for cell in split(",")):
        return ","  # with the numbers in quotes
    if best is None:
        return " " if numbers(split(" ")) else ";" if decimal == "," else ","
    spaced = sum(
        bool(re.match(r"[-+.,\deE]+\s+[-+.]?\d", cell))
        for cell in splits[best]
        if not is_number(cell)
    )
    return " " if spaced and share(split(" ")) > share(splits[best]) else best


def find_notation(
    file: PlainFile,
    cells: Iterable[tuple[int, int, str]],
    delimiter: str,
    decimal: str | None,
    thousands: str | None,
) -> tuple[str, str]:
    """The marks of decimals and of thousands, from cells with their line and column."""
    decimals: collections.Counter[str] = collections.Counter()
    groupings: collections.Counter[str] = collections.Counter()
    doubtful = []
    for line, column, cell in cells:
        plain, grouped = _PLAIN_NUMBER.fullmatch(cell), _GROUPED_NUMBER.fullmatch(cell)
        if plain and grouped:
            # A point is in doubt only where semicolons suggest a land of decimal commas.
            if plain["decimal"] == "," or delimiter == ";":
                doubtful.append((line, column, cell, plain["decimal"]))
        elif match := plain or grouped:
            decimals.update(match["decimal"] or "")
            groupings.update(match.groupdict().get("thousands") or "")
    if thousands is None:
        thousands = max(groupings, key=groupings.__getitem__, default=None)
    if decimal is None and thousands in (".", ","):
        decimal = "," if thousands == "." else "."
    if decimal is None:
        decimal = max(decimals, key=decimals.__getitem__, default=None)
    if decimal is None and doubtful:
        line, column, cell, mark = doubtful[0]
        raise DataError(
            f"column {column + 1}: {quoted(cell)} may have three decimals or a mark of thousands; "
            f"pass decimal={mark!r} or thousands={mark!r}",
            file.origin,
            line=line,
        )
    decimal = decimal or "."
    return decimal, "" if thousands in (None, decimal) else thousands or ""
