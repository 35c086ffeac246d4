"""A position in a sequence, which moves both ways."""

import functools
from collections.abc import Sequence
from typing import Any, overload


@functools.total_ordering
class Cursor:
    """An iterator that also adds, subtracts and compares like the position it stands at."""

    def __init__(self, items: Sequence[Any], position: int) -> None:
        self._items = items
        self.position = position

    @property
    def tensor(self) -> Any:
        return self[0]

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
