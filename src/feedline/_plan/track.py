"""The steps of one kind of picture: the images, or masks that follow their geometry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedline._plan.fusing import OpenResample
from feedline._plan.programs import ALL, Constants, Programs, Rows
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
    mixes: tuple[Mix, ...] = ()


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
        heights, widths = self.open.y.count.copy(), self.open.x.count.copy()
        return FinishedPlan(
            self._programs.table(), heights, widths, channels, self.constants.joined(), tuple(mixes)
        )
