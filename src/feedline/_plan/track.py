"""The steps of one kind of picture: the images, or masks that follow their geometry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedline._plan.columns import ALL, Rows
from feedline._plan.fusing import OpenResample
from feedline._plan.programs import Constants, Programs
from feedline._plan.steps import Mix, Op
from feedline._plan.values import Values
from feedline._types import Bytes, Floats, Ints


@dataclass(frozen=True)
class FinishedPlan:
    """All that a back end sees: a program for each row, and the size of its result."""

    programs: Floats
    heights: Ints
    widths: Ints
    channels: int
    # What is too long for a step's arguments, such as look-up tables. Steps hold offsets into it.
    constants: Bytes
    mixes: tuple[Mix, ...]
    # The height and width of all results, unless they differ.
    size: tuple[int, int] | None


class Track:
    def __init__(self, heights: Ints, widths: Ints) -> None:
        self.constants = Constants()
        self._programs = Programs(len(heights))
        self.open = OpenResample(heights, widths, self._programs)

    def append(
        self, rows: Rows, op: Op, *arguments: object, size: tuple[Any, Any] | None = None
    ) -> None:
        """Adds a step that fuses with nothing. `size` is its result's, if it changes the size."""
        self.open.close(rows)
        self._programs.append(rows, op, *arguments)
        if size is not None:
            self.open.y.reset(rows, size[0])
            self.open.x.reset(rows, size[1])

    def finish(self, values: Values, channels: int, mixes: Sequence[Mix] = ()) -> FinishedPlan:
        self.append(ALL, Op.STORE, *values.scale, *values.bias)
        heights, widths = self.open.y.count, self.open.x.count
        height, width = heights.common(), widths.common()
        return FinishedPlan(
            self._programs.table(),
            heights.array(),
            widths.array(),
            channels,
            self.constants.joined(),
            tuple(mixes),
            None if height is None or width is None else (int(height), int(width)),
        )
