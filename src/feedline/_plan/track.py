"""The program of each row, in which crops, resizes and flips fuse where the bytes stay the same.

Each row has an open resample op, which takes in crop -> resize -> any crops and flips. A second
resize, a resize after a flip, or any other op closes it first.
"""

from typing import Any

import numpy as np

from feedline._plan.columns import Column, Rows, narrow
from feedline._plan.ops import COLUMNS, Filter, Op
from feedline._plan.programs import Programs
from feedline._types import Bools, Ints


class OpenAxis:
    """One axis of each row's open resample op. The fields are those of `ops.AXIS`."""

    def __init__(self, lengths: Ints) -> None:
        rows = len(lengths)
        self.origin = Column(rows, 0)
        self.source = Column(rows, lengths)
        self.size = Column(rows, lengths)
        self.start = Column(rows, 0)
        self.count = Column(rows, lengths)
        self.reversed = Column(rows, False, bool)

    def reset(self, rows: Rows, lengths: Ints | int) -> None:
        """Starts a new op on pictures of these lengths."""
        self.origin[rows] = self.start[rows] = 0
        self.source[rows] = self.size[rows] = self.count[rows] = lengths
        self.reversed[rows] = False

    def crop(self, rows: Rows, start: Ints | int, count: Ints | int) -> None:
        """Keeps only a part of the op's result."""
        if (is_reversed := self.reversed[rows]) is not False:
            start = np.where(is_reversed, self.count[rows] - start - count, start)
        self.start[rows] = self.start[rows] + start
        self.count[rows] = count

    def resize(self, rows: Rows, size: Ints | int) -> None:
        """Stretches rows that so far have only been cropped."""
        self.origin[rows] = self.origin[rows] + self.start[rows]
        self.source[rows] = self.count[rows]
        self.size[rows] = self.count[rows] = size
        self.start[rows] = 0

    def moves_pixels(self, rows: Rows) -> Bools | bool:
        """Whether the op resizes or flips, and so cannot take in another resize."""
        source, size = self.source[rows], self.size[rows]
        moves: Bools | bool = self.reversed[rows]
        return moves if source is size else moves | (source != size)

    def arguments(self, rows: Rows) -> list[Any]:
        """Returns the op's arguments for this axis."""
        fields = self.origin, self.source, self.size, self.start, self.count, self.reversed
        return [field[rows] for field in fields]


class Track:
    """The ops that one field's pictures have yet to go through, and the sizes that those give."""

    def __init__(self, heights: Ints, widths: Ints) -> None:
        self.y, self.x = OpenAxis(heights), OpenAxis(widths)
        self.programs = Programs(len(heights))
        self._filter = [Column(len(heights), 0) for _ in Filter._fields]
        self._is_open = Column(len(heights), False, bool)

    def crop(
        self, rows: Rows, top: Ints, left: Ints, height: Ints | int, width: Ints | int
    ) -> None:
        """Adds a crop to the open op."""
        self.y.crop(rows, top, height)
        self.x.crop(rows, left, width)
        self._is_open[rows] = True

    def resize(self, rows: Rows, height: Ints | int, width: Ints | int, filter_: Filter) -> None:
        """Adds a resize, in a new op for the rows that have been resized or flipped already."""
        self._close(narrow(rows, self.y.moves_pixels(rows) | self.x.moves_pixels(rows)))
        self.y.resize(rows, height)
        self.x.resize(rows, width)
        for column, value in zip(self._filter, filter_, strict=True):
            column[rows] = value
        self._is_open[rows] = True

    def flip(self, rows: Rows, axis: OpenAxis, chosen: Bools) -> None:
        """Reverses one axis of the open op, in the chosen rows."""
        axis.reversed[rows] = axis.reversed[rows] ^ chosen
        if (is_open := self._is_open[rows]) is not True:
            self._is_open[rows] = is_open | chosen

    def append(
        self, rows: Rows, op: Op, size: tuple[Any, Any] | None = None, /, **arguments: Any
    ) -> None:
        """Adds an op that fuses with nothing. `size` is its result's, if it changes the size."""
        self._close(narrow(rows, self._is_open[rows]))
        self.programs.append(rows, op, arguments)
        if size is not None:
            self.y.reset(rows, size[0])
            self.x.reset(rows, size[1])

    def _close(self, rows: Rows) -> None:
        if not isinstance(rows, slice) and not len(rows):
            return
        numbers = self.y.arguments(rows) + self.x.arguments(rows) + [f[rows] for f in self._filter]
        self.programs.append(
            rows, Op.RESAMPLE, dict(zip(COLUMNS[Op.RESAMPLE], numbers, strict=True))
        )
        for axis in (self.y, self.x):
            axis.reset(rows, axis.count[rows])
        self._is_open[rows] = False
