"""Selections of a batch's rows, and columns with a number for each row."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._arrays import filled
from feedline._types import Bools, Ints

# All rows, as a slice, which is much the cheaper index; or some of them.
Rows: TypeAlias = slice | Ints
ALL = slice(None)

_NO_ROWS = np.empty(0, np.int64)


class Column:
    """A number for each row, which stays one plain number until rows differ, to spare NumPy calls.

    Reading gives that number or an array. Arrays that go in or come out are shared: edit none.
    """

    __slots__ = ("_count", "_dtype", "_value")

    def __init__(self, count: int, value: Any, dtype: type = np.int64) -> None:
        self._count = count
        self._value = value
        self._dtype = dtype

    def __getitem__(self, rows: Rows) -> Any:
        value = self._value
        return value if type(rows) is slice or type(value) is not np.ndarray else value[rows]

    def __setitem__(self, rows: Rows, value: Any) -> None:
        if type(rows) is slice:
            self._value = value
        elif np.ndarray in (type(value), type(self._value)) or value != self._value:
            self._value = self.array()
            self._value[rows] = value

    def array(self, rows: Rows = ALL) -> NDArray[Any]:
        """A new array with an entry for each of `rows`."""
        if isinstance(value := self[rows], np.ndarray):
            return value.astype(self._dtype)
        return filled(how_many(rows, self._count), value, self._dtype)

    def common(self) -> Any:
        """The number that all rows have, or None."""
        if type(value := self._value) is not np.ndarray:
            return value
        return value[0] if len(value) and not len((value != value[0]).nonzero()[0]) else None


def how_many(rows: Rows, count: int) -> int:
    """Returns the number of selected rows, in a batch of `count`."""
    return count if isinstance(rows, slice) else len(rows)


def narrow(rows: Rows, chosen: Bools | bool) -> Rows:
    """Returns those of `rows` that are chosen."""
    if not isinstance(chosen, np.ndarray):
        return rows if chosen else _NO_ROWS
    picked = chosen.nonzero()[0]
    if len(picked) == len(chosen):
        return rows
    return picked if isinstance(rows, slice) else rows[picked]
