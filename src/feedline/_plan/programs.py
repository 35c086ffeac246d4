"""Storage for a batch's programs: one row of steps for each sample."""

from typing import Any, TypeAlias

import numpy as np

from feedline._plan.steps import STEP_WIDTH, Op
from feedline._types import Bytes, Floats, Ints

# All rows, as a slice, which is much the cheaper index; or some of them.
Rows: TypeAlias = slice | Ints
ALL = slice(None)


_COUNTING = np.arange(1 << 12)


def counting(count: int) -> Ints:
    """`np.arange(count)`, which would give up the GIL however small the count."""
    return _COUNTING[:count].copy() if count <= len(_COUNTING) else np.arange(count)


class Programs:
    """Rows have their own lengths, so a policy can give each sample other steps."""

    def __init__(self, count: int) -> None:
        self._lengths = np.full(count, 0)
        self._appended: list[tuple[Rows, Ints, tuple[Any, ...]]] = []

    def append(self, rows: Rows, op: Op, *arguments: Any) -> None:
        """Each argument is a number, or an array with one for each of `rows`."""
        slots = self._lengths[rows].copy()
        if len(slots):
            self._appended.append((rows, slots, (op, *arguments)))
            self._lengths[rows] += 1

    def table(self) -> Floats:
        """Shape (rows, steps, STEP_WIDTH). Whatever follows a row's last step means nothing."""
        count, depth = len(self._lengths), self._lengths.max(initial=1)
        # The steps are listed first and placed at once, since NumPy gives up the GIL for each
        # assignment through an index of more than one axis.
        total = sum(len(slots) for _, slots, _ in self._appended)
        listed, places = np.empty((total, STEP_WIDTH)), np.empty(total, np.int64)
        row_starts, end = counting(count) * depth, 0
        for rows, slots, numbers in self._appended:
            start, end = end, end + len(slots)
            places[start:end] = row_starts[rows] + slots
            columns = listed[start:end].T
            for column, number in enumerate(numbers):
                columns[column] = number
        table = np.empty((count * depth, STEP_WIDTH))
        table[places] = listed
        return table.reshape(count, depth, STEP_WIDTH)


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
        return np.frombuffer(b"".join(part.tobytes() for part in self._parts), np.uint8)
