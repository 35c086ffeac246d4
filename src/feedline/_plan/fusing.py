"""Fuses crops, resizes and flips into one resample step, where the bytes stay the same.

Each row has an open step, which takes in crop -> resize -> any crops and flips. A second resize, a
resize after a flip, or any other step closes it first.
"""

from typing import Any

import numpy as np

from feedline._plan.columns import Column, Rows, narrow
from feedline._plan.programs import Programs
from feedline._plan.steps import Filter, Op
from feedline._types import Bools, Ints


class OpenAxis:
    """One axis of each row's open step. The fields are those of Op.RESAMPLE."""

    def __init__(self, lengths: Ints) -> None:
        rows = len(lengths)
        self.origin = Column(rows, 0)
        self.source = Column(rows, lengths)
        self.size = Column(rows, lengths)
        self.start = Column(rows, 0)
        self.count = Column(rows, lengths)
        self.reversed = Column(rows, False, bool)

    def reset(self, rows: Rows, lengths: Ints | int) -> None:
        self.origin[rows] = self.start[rows] = 0
        self.source[rows] = self.size[rows] = self.count[rows] = lengths
        self.reversed[rows] = False

    def crop(self, rows: Rows, start: Ints | int, count: Ints | int) -> None:
        if (is_reversed := self.reversed[rows]) is not False:
            start = np.where(is_reversed, self.count[rows] - start - count, start)
        self.start[rows] = self.start[rows] + start
        self.count[rows] = count

    def resize(self, rows: Rows, size: Ints | int) -> None:
        """The rows must be mere crops."""
        self.origin[rows] = self.origin[rows] + self.start[rows]
        self.source[rows] = self.count[rows]
        self.size[rows] = self.count[rows] = size
        self.start[rows] = 0

    def flip(self, rows: Rows, chosen: Bools) -> None:
        self.reversed[rows] = self.reversed[rows] ^ chosen

    def moves_pixels(self, rows: Rows) -> Bools | bool:
        source, size = self.source[rows], self.size[rows]
        moves: Bools | bool = self.reversed[rows]
        return moves if source is size else moves | (source != size)

    def arguments(self, rows: Rows) -> list[Any]:
        fields = self.origin, self.source, self.size, self.start, self.count, self.reversed
        return [field[rows] for field in fields]


class OpenResample:
    def __init__(self, heights: Ints, widths: Ints, programs: Programs) -> None:
        self.y, self.x = OpenAxis(heights), OpenAxis(widths)
        self._programs = programs
        self._filter = [Column(len(heights), 0) for _ in Filter._fields]
        self._in_use = Column(len(heights), False, bool)

    def crop(
        self, rows: Rows, top: Ints, left: Ints, height: Ints | int, width: Ints | int
    ) -> None:
        self.y.crop(rows, top, height)
        self.x.crop(rows, left, width)
        self._in_use[rows] = True

    def resize(self, rows: Rows, height: Ints | int, width: Ints | int, filter_: Filter) -> None:
        self._close(narrow(rows, self.y.moves_pixels(rows) | self.x.moves_pixels(rows)))
        self.y.resize(rows, height)
        self.x.resize(rows, width)
        for column, value in zip(self._filter, filter_, strict=True):
            column[rows] = value
        self._in_use[rows] = True

    def flip(self, rows: Rows, axis: OpenAxis, chosen: Bools) -> None:
        axis.flip(rows, chosen)
        if (in_use := self._in_use[rows]) is not True:
            self._in_use[rows] = in_use | chosen

    def close(self, rows: Rows) -> None:
        """Writes the rows' open steps into their programs, leaving out those that do nothing."""
        self._close(narrow(rows, self._in_use[rows]))

    def _close(self, rows: Rows) -> None:
        if not isinstance(rows, slice) and not len(rows):
            return
        filter_ = [column[rows] for column in self._filter]
        self._programs.append(
            rows, Op.RESAMPLE, *self.y.arguments(rows), *self.x.arguments(rows), *filter_
        )
        for axis in (self.y, self.x):
            axis.reset(rows, axis.count[rows])
        self._in_use[rows] = False
