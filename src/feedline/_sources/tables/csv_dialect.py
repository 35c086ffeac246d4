"""Works out how a CSV file writes numbers, from the cells of its first rows."""

import collections
import re
from collections.abc import Iterable
from dataclasses import dataclass

from feedline._errors import DataError
from feedline._sources.csv_format import Syntax
from feedline._sources.tables.faults import quoted

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", r"\N")

_SIGN = "[-+\N{MINUS SIGN}]?"
_GROUPED = r"[1-9]\d{0,2}(?P<thousands>[.,'\u2019 \u00a0\u202f])\d{3}(?:(?P=thousands)\d{3})*"
_PLAIN_NUMBER = re.compile(rf"{_SIGN}(?:\d*(?P<decimal>[.,])\d+|\d+\.?)(?:[eE][-+]?\d+)?")
_GROUPED_NUMBER = re.compile(rf"{_SIGN}{_GROUPED}(?:(?!(?P=thousands))(?P<decimal>[.,])\d+)?")
_WORD_NUMBER = re.compile(r"(?i)[-+]?(inf|infinity|nan)|true|false")


@dataclass(frozen=True)
class Dialect:
    """How a file writes its rows, its numbers and its missing values."""

    syntax: Syntax
    decimal: str
    thousands: str
    missing: tuple[str, ...]


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any notation, or true or false."""
    return any(form.fullmatch(cell) for form in (_PLAIN_NUMBER, _WORD_NUMBER, _GROUPED_NUMBER))


def find_notation(
    origin: str,
    cells: Iterable[tuple[int, int, str]],
    delimiter: str,
    decimal: str | None,
    thousands: str | None,
) -> tuple[str, str]:
    """The decimal mark and the thousands separator. Raises DataError if the cells allow both.

    Args:
        origin: the file, for the error.
        cells: the line, the column and the text of each cell.
    """
    decimals: collections.Counter[str] = collections.Counter()
    groupings: collections.Counter[str] = collections.Counter()
    doubtful = []
    for line, column, cell in cells:
        plain, grouped = _PLAIN_NUMBER.fullmatch(cell), _GROUPED_NUMBER.fullmatch(cell)
        if plain and grouped:
            # A point is in doubt only where semicolons suggest a locale with decimal commas.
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
            origin,
            line=line,
        )
    decimal = decimal or "."
    return decimal, "" if thousands in (None, decimal) else thousands or ""
