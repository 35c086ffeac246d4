"""Storage for a batch's programs: one row of steps for each sample."""

from typing import Any

import numpy as np

from feedline._arrays import counting
from feedline._plan.columns import ALL, Column, Rows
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
        if self._count if isinstance(rows, slice) else len(rows):
            slots = self._lengths[rows]
            self._appended.append((rows, slots, (op, *arguments)))
            self._lengths[rows] = slots + 1

    def table(self) -> Floats:
        """Shape (rows, steps, STEP_WIDTH). Whatever follows a row's last step means nothing."""
        lengths = self._lengths[ALL]
        depth = max(lengths, 1) if isinstance(lengths, int) else lengths.max(initial=1)
        table = np.empty((self._count, depth, STEP_WIDTH))
        # A column at a time, since NumPy gives up the GIL for an index of more than one axis.
        columns = table.reshape(-1, STEP_WIDTH).T
        for rows, slots, numbers in self._appended:
            if isinstance(rows, slice) and isinstance(slots, int):
                step = columns[:, slots::depth]
                for column, number in enumerate(numbers):
                    step[column] = number if type(number) is np.ndarray else float(number)
            else:
                places = counting(self._count)[rows] * depth + slots
                for column, number in enumerate(numbers):
                    columns[column][places] = np.asarray(number, np.float64)
        return table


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
