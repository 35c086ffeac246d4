"""One worker's part of a data set, as MXNet's iterators read it."""

from collections.abc import Callable
from typing import Any, TypeAlias

from feedline import Location, Schema, Source
from feedline._interface.engine import Order, Workers
from feedline._interface.support import Ints

# Gives the fields of some rows of the whole data set.
Read: TypeAlias = Callable[[Ints, Workers], dict[str, Any]]


class Part(Source):
    """Some consecutive rows of a source.

    Args:
        order_of: a pass's order, as positions in the part. By default, the source's.
    """

    def __init__(
        self,
        source: Source,
        rows: range,
        schema: Schema,
        read: Read,
        order_of: Callable[[int], Order] | None = None,
    ) -> None:
        self.rows, self.schema = rows, schema
        self._source, self._read, self._order_of = source, read, order_of

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return self._read(indices + self.rows.start, workers)

    def locate(self, index: int) -> Location:
        return self._source.locate(index + self.rows.start)

    def _unshuffled(self, epoch: int) -> Order:
        return self._order_of(epoch) if self._order_of else super()._unshuffled(epoch)
