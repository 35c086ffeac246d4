"""Storage for a batch's programs: one row of steps for each sample."""

from typing import Any

import numpy as np

from feedline._arrays import counting
from feedline._plan.columns import ALL, Column, Rows, how_many
from feedline._plan.steps import STEP_WIDTH, Op
from feedline._types import Bytes, Floats, Ints

_NO_BYTES = np.frombuffer(b"", np.uint8)


class Programs:
    """Rows have their own lengths, so a policy can give each sample other steps."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._lengths = Column(count, 0)
        self._appended: list[tuple[Rows, Ints | int, tuple[Any, ...]]] = []

    def append(self, rows: Rows, op: Op, *arguments: Any) -> None:
        """Each argument is a number, or an array with one for each of `rows`."""
        if how_many(rows, self._count):
            slots = self._lengths[rows]
            self._appended.append((rows, slots, (op, *arguments)))
            self._lengths[rows] = slots + 1

    def table(self) -> Floats:
        """Shape (rows, steps, STEP_WIDTH). Whatever follows a row's last step means nothing."""
        lengths = self._lengths[ALL]
        if isinstance(lengths, np.ndarray):
            return self._uneven_table(lengths.max(initial=1))
        table = np.empty((self._count, max(lengths, 1), STEP_WIDTH))
        for _, slot, numbers in self._appended:
            _write(table[:, slot], numbers)
        return table

    def _uneven_table(self, depth: int) -> Floats:
        # The steps are listed first and placed at once, since NumPy gives up the GIL for each
        # assignment through an index of more than one axis.
        row_starts = counting(self._count) * depth
        places = [row_starts[rows] + slots for rows, slots, _ in self._appended]
        listed, end = np.empty((sum(map(len, places)), STEP_WIDTH)), 0
        for own, (_, _, numbers) in zip(places, self._appended, strict=True):
            start, end = end, end + len(own)
            _write(listed[start:end], numbers)
        table = np.empty((self._count * depth, STEP_WIDTH))
        table[np.concatenate(places)] = listed
        return table.reshape(self._count, depth, STEP_WIDTH)


def _write(steps: Floats, numbers: tuple[Any, ...]) -> None:
    columns = steps.T
    for column, number in enumerate(numbers):
        # NumPy takes long to find out that an enum is a number.
        columns[column] = number if type(number) is np.ndarray else float(number)


class Constants:
    """Bytes that are too long for a step's arguments."""

    def __init__(self) -> None:
        self._parts: list[Bytes] = []

    def add(self, part: Bytes) -> int:
        """Returns its offset. The same array is stored once."""
        offset = 0
        for stored in self._parts:
            if stored is part:
                return offset
            offset += stored.size
        self._parts.append(part)
        return offset

    def joined(self) -> Bytes:
        if not self._parts:
            return _NO_BYTES
        return np.frombuffer(b"".join(part.tobytes() for part in self._parts), np.uint8)
