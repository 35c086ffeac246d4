"""A position in a TensorBatch, which moves both ways."""

import functools
from typing import Any, overload

from feedline._data.members import Members
from feedline._errors import TensorBatchError


@functools.total_ordering
class Cursor:
    """An iterator that also adds, subtracts and compares like the position it stands at."""

    def __init__(self, items: Members, position: int) -> None:
        self._items = items
        self.position = position

    @property
    def tensor(self) -> Any:
        """The member at this position."""
        return self[0]

    @property
    def layout(self) -> str | None:
        """The layout of the batch's members."""
        return self._items.traits.layout

    def up_to(self, end: "Cursor | None") -> list[Any]:
        """Returns the members from here to another position, by default to the batch's end."""
        count = len(self._items) - self.position if end is None else end - self
        if count < 0:
            raise TensorBatchError("INVALID_ARGUMENT", "the range ends before it begins")
        return [self[offset] for offset in range(count)]

    def __getitem__(self, offset: int) -> Any:
        return self._items[self.position + offset]

    def __iter__(self) -> "Cursor":
        return self

    def __next__(self) -> Any:
        if self.position >= len(self._items):
            raise StopIteration
        tensor = self.tensor
        self.position += 1
        return tensor

    def __add__(self, offset: int) -> "Cursor":
        return Cursor(self._items, self.position + offset)

    __radd__ = __add__

    @overload
    def __sub__(self, other: int) -> "Cursor": ...
    @overload
    def __sub__(self, other: "Cursor") -> int: ...
    def __sub__(self, other: "int | Cursor") -> "Cursor | int":
        if not isinstance(other, Cursor):
            return self + -other
        if other._items is not self._items:
            raise ValueError("the two positions are in different batches")
        return self.position - other.position

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cursor) and other._items is self._items and self - other == 0

    def __lt__(self, other: "Cursor") -> bool:
        return self - other < 0
