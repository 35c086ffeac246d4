"""MXNet's view of a data set: passes over one part of it, one after another without end."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from feedline._errors import DataError
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples, Source
from feedline._sources.order import Endless, Order
from feedline._types import Ints

# From rows of the source, and the pass that each belongs to.
Select: TypeAlias = Callable[[Ints, Ints, Workers], Samples]

_ENDLESS = 2**62


class Stream(Source):
    """Sample i is the one at position i of the endless order.

    Args:
        part: the rows of `source` that make up a pass.
        order_of: a pass's order, as positions in the part. By default, the source's.
    """

    def __init__(
        self,
        source: Source,
        part: range,
        select: Select,
        order_of: Callable[[int], Order] | None = None,
    ) -> None:
        self.pass_size = len(part)
        self._source = source
        self._first = part.start
        self._select_rows = select
        self._order = None if order_of is None else Endless(len(part), order_of, 0)
        self._has_images = source._has_images

    def __len__(self) -> int:
        return _ENDLESS

    @property
    def keys(self) -> Sequence[Any]:
        return range(len(self))

    @property
    def labels(self) -> None:
        return None

    def _rows(self, positions: Ints) -> Ints:
        within = positions % self.pass_size if self._order is None else self._order[positions]
        return within + self._first

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        return self._select_rows(self._rows(indices), indices // self.pass_size, workers)

    def _error(self, index: int, cause: str) -> DataError:
        return self._source._error(int(self._rows(np.array([index]))[0]), cause)

    def _digest(self, index: int) -> str:
        return ""

    def _identity(self) -> Iterator[Any]:
        yield self.pass_size
