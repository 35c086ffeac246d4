"""Storage for a batch's programs: one row of ops for each sample."""

from typing import Any

import numpy as np

from feedline._arrays import counting
from feedline._plan.columns import ALL, Column, Rows, how_many
from feedline._plan.ops import COLUMNS, OP_WIDTH, Op
from feedline._types import Bytes, Floats, Ints

_NO_BYTES = np.frombuffer(b"", np.uint8)


class Programs:
    """A list of ops for each row. Rows have their own lengths, so their ops may differ."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._lengths = Column(count, 0)
        self._appended: list[tuple[Rows, Ints | int, Op, dict[str, Any]]] = []
        self._constants: list[Bytes] = []

    def append(self, rows: Rows, op: Op, arguments: dict[str, Any]) -> None:
        """Adds an op. Each of its numbers is plain, or an array with one for each of `rows`."""
        assert arguments.keys() == COLUMNS[op].keys()
        if how_many(rows, self._count):
            slots = self._lengths[rows]
            self._appended.append((rows, slots, op, arguments))
            self._lengths[rows] = slots + 1

    def add_constant(self, part: Bytes) -> int:
        """Stores bytes that are too long for an op's arguments, once, and returns their offset."""
        offset = 0
        for stored in self._constants:
            if stored is part:
                return offset
            offset += stored.size
        self._constants.append(part)
        return offset

    def constants(self) -> Bytes:
        """Returns the stored bytes, one part after another."""
        if not self._constants:
            return _NO_BYTES
        return np.frombuffer(b"".join(part.tobytes() for part in self._constants), np.uint8)

    def table(self) -> Floats:
        """Returns all ops as (rows, ops, OP_WIDTH). What follows a row's last op means nothing."""
        lengths = self._lengths[ALL]
        if isinstance(lengths, np.ndarray):
            return self._uneven_table(lengths.max(initial=1))
        table = np.empty((self._count, max(lengths, 1), OP_WIDTH))
        for _, slot, op, arguments in self._appended:
            _write(table[:, slot], op, arguments)
        return table

    def _uneven_table(self, depth: int) -> Floats:
        # The ops are listed first and placed at once, since NumPy gives up the GIL for each
        # assignment through an index of more than one axis.
        row_starts = counting(self._count) * depth
        places = [row_starts[rows] + slots for rows, slots, *_ in self._appended]
        listed, end = np.empty((sum(map(len, places)), OP_WIDTH)), 0
        for own, (_, _, op, arguments) in zip(places, self._appended, strict=True):
            start, end = end, end + len(own)
            _write(listed[start:end], op, arguments)
        table = np.empty((self._count * depth, OP_WIDTH))
        table[np.concatenate(places)] = listed
        return table.reshape(self._count, depth, OP_WIDTH)


def _write(numbers: Floats, op: Op, arguments: dict[str, Any]) -> None:
    columns, places = numbers.T, COLUMNS[op]
    columns[0] = float(op)
    for name, value in arguments.items():
        place = places[name]
        own = enumerate(value, place.start) if type(place) is slice else [(place, value)]
        for column, number in own:
            # NumPy takes long to find out that an enum is a number.
            columns[column] = number if type(number) is np.ndarray else float(number)
