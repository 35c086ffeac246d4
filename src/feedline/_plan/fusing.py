"""Fuses crops, resizes and flips into one resample step, where the bytes stay the same.

Each row has an open step, which takes in crop -> resize -> any crops and flips. A second resize, a
resize after a flip, or any other step closes it first.
"""

from typing import Any

import numpy as np

from feedline._plan.programs import ALL, Programs, Rows
from feedline._plan.steps import Op
from feedline._types import Bools, Ints


class OpenAxis:
    """One axis of each row's open step. The fields are those of Op.RESAMPLE."""

    def __init__(self, lengths: Ints) -> None:
        self._fields = list(np.empty((6, len(lengths)), np.int64))
        self.origin, self.source, self.size, self.start, self.count, self.reversed = self._fields
        self.reset(ALL, lengths)

    def reset(self, rows: Rows, lengths: Ints) -> None:
        self.origin[rows] = self.start[rows] = self.reversed[rows] = 0
        self.source[rows] = self.size[rows] = self.count[rows] = lengths

    def crop(self, rows: Rows, start: Ints | int, count: Ints | int) -> None:
        from_far_end = self.count[rows] - start - count
        self.start[rows] += np.where(self.reversed[rows], from_far_end, start)
        self.count[rows] = count

    def resize(self, rows: Rows, size: Ints | int) -> None:
        """The rows must be mere crops."""
        self.origin[rows] += self.start[rows]
        self.source[rows] = self.count[rows]
        self.size[rows] = self.count[rows] = size
        self.start[rows] = 0

    def flip(self, rows: Rows, chosen: Bools) -> None:
        self.reversed[rows] ^= chosen

    def moves_pixels(self, rows: Rows) -> Bools:
        moves: Bools = (self.source[rows] != self.size[rows]) | (self.reversed[rows] != 0)
        return moves

    def arguments(self, rows: Rows) -> list[Ints]:
        return [field[rows].copy() for field in self._fields]


class OpenResample:
    def __init__(self, heights: Ints, widths: Ints, programs: Programs) -> None:
        self.y, self.x = OpenAxis(heights), OpenAxis(widths)
        self._programs = programs
        self._filter = [np.full(len(heights), 0) for _ in range(3)]
        self._in_use = np.full(len(heights), False)

    def crop(
        self, rows: Rows, top: Ints, left: Ints, height: Ints | int, width: Ints | int
    ) -> None:
        self.y.crop(rows, top, height)
        self.x.crop(rows, left, width)
        self._in_use[rows] = True

    def resize(self, rows: Rows, height: Ints | int, width: Ints | int, filter_: Any) -> None:
        self._close(narrow(rows, self.y.moves_pixels(rows) | self.x.moves_pixels(rows)))
        self.y.resize(rows, height)
        self.x.resize(rows, width)
        for column, value in zip(self._filter, filter_, strict=True):
            column[rows] = value
        self._in_use[rows] = True

    def flip(self, rows: Rows, axis: OpenAxis, chosen: Bools) -> None:
        axis.flip(rows, chosen)
        self._in_use[rows] |= chosen

    def close(self, rows: Rows) -> None:
        """Writes the rows' open steps into their programs, leaving out those that do nothing."""
        self._close(narrow(rows, self._in_use[rows]))

    def _close(self, rows: Rows) -> None:
        if not isinstance(rows, slice) and not len(rows):
            return
        filter_ = [column[rows].copy() for column in self._filter]
        self._programs.append(
            rows, Op.RESAMPLE, *self.y.arguments(rows), *self.x.arguments(rows), *filter_
        )
        for axis in (self.y, self.x):
            axis.reset(rows, axis.count[rows])
        self._in_use[rows] = False


def narrow(rows: Rows, chosen: Bools) -> Rows:
    """Those of `rows` that are chosen."""
    picked = chosen.nonzero()[0]
    if len(picked) == len(chosen):
        return rows
    return picked if isinstance(rows, slice) else rows[picked]
