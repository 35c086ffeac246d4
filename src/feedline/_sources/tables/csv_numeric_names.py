"""Notices a first line of numbers that may be a header: positions, years, wavelengths or ids."""

import contextlib
import itertools
import math
import re
from collections.abc import Sequence

_YEARS = range(1800, 2200)
# So many cells are seldom in order by chance.
_MANY_CELLS = 8
# Fewer rows say too little about what is usual in a file.
_MANY_ROWS = 10


def may_be_names(first: list[str], below: Sequence[list[str]], numbered: bool) -> bool:
    """Whether a first row of numbers is unlike the rows below it, and so may be a header.

    Args:
        numbered: whether those rows start with their numbers, as pandas saves its index.
    """
    if not first or len(set(first)) < len(first):
        return False
    if numbered and first == [str(position) for position in range(len(first))]:
        return True
    if len(first) < 2:
        return False
    columns = list(zip(*below, strict=True))
    many_rows = len(below) >= _MANY_ROWS
    if _counts_up(first) and not any(map(_counts_up, below)):
        start = int(first[0])
        fractions = all(any(map(_has_mark, column)) for column in columns)
        positions = start <= 1 and len(first) > 2 and many_rows
        if start in _YEARS or (start == 0 and fractions) or positions or len(first) >= _MANY_CELLS:
            return True
    if len(first) >= _MANY_CELLS and _is_sorted(first) and not any(map(_is_sorted, below)):
        return True
    return many_rows and all(map(_stands_out, first, columns))


def _counts_up(cells: list[str]) -> bool:
    if not re.fullmatch(r"[0-9]{1,4}", cells[0]):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]


def _is_sorted(cells: list[str]) -> bool:
    pairs = list(itertools.pairwise(map(_value, cells)))
    return all(a < b for a, b in pairs) or all(a > b for a, b in pairs)


def _stands_out(cell: str, column: Sequence[str]) -> bool:
    """Whether it is whole above fractions, or farther from the values than they are apart."""
    numbers = [text for text in column if math.isfinite(_value(text))]
    if not numbers:
        return False
    if cell.isdecimal() and all(map(_has_mark, numbers)):
        return True
    least, most = min(map(_value, numbers)), max(map(_value, numbers))
    return _value(cell) < 2 * least - most or _value(cell) > 2 * most - least


def _has_mark(cell: str) -> bool:
    return "." in cell or "," in cell


def _value(cell: str) -> float:
    """The cell's likely value. The file's notation is found only once its header is known."""
    with contextlib.suppress(ValueError):
        return float(cell.replace(",", "."))
    return math.nan
