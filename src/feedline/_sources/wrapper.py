"""A source that stands in front of another, and has its samples in the same places."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from feedline._errors import Location
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.block_order import Shuffle
from feedline._sources.blocks import BlockMap
from feedline._sources.combining.matching import Meaning, meaning_of
from feedline._sources.order import Order
from feedline._types import Ints


class Wrapper(Source):
    """Passes on whatever a subclass does not change."""

    def __init__(self, inner: Source) -> None:
        self._wrap(inner)

    def _wrap(self, inner: Source) -> None:
        self._inner, self.schema = inner, inner.schema
        self._in_memory, self._is_weighted = inner._in_memory, inner._is_weighted
        self._has_blocks, self._reads_ahead = inner._has_blocks, inner._reads_ahead

    def __len__(self) -> int:
        return len(self._inner)

    def __repr__(self) -> str:
        return repr(self._inner)

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return self._inner.read(indices, workers)

    def locate(self, index: int) -> Location:
        return self._inner.locate(index)

    @property
    def keys(self) -> Sequence[Any]:
        return self._inner.keys

    @property
    def labels(self) -> Any:
        return self._inner.labels

    @property
    def classes(self) -> Any:
        """The name of each label, or an empty list."""
        return getattr(self._inner, "classes", [])

    def column(self, name: str) -> Any:
        """The stored values of one column of a Table or of Files, one for each sample."""
        return column_of(self._inner, name)

    @property
    def _meaning(self) -> Meaning:
        return meaning_of(self._inner)

    def _shuffled(self, seed: int, epoch: int) -> Order:
        return self._inner._shuffled(seed, epoch)

    def _first_shuffled(self, seed: int, epoch: int) -> Order:
        return self._inner._first_shuffled(seed, epoch)

    def _block_map(self) -> BlockMap | None:
        return self._inner._block_map()

    def _shuffle(self, share: float) -> Shuffle:
        return self._inner._shuffle(share)

    def _known_labels(self) -> Any:
        return None if self._inner._known_labels() is None else self.labels

    def _expect(self, indices: Ints, share: float, workers: Workers) -> None:
        self._inner._expect(indices, share, workers)

    def _unshuffled(self, epoch: int) -> Order:
        return self._inner._unshuffled(epoch)

    def _identity(self) -> Iterator[Any]:
        return self._inner._identity()

    def _digest(self, index: int) -> str:
        return self._inner._digest(index)

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        if (inner := self._inner._adapted(images, ragged)) is self._inner:
            return self
        adapted = copy.copy(self)
        adapted._wrap(inner)
        return adapted


def column_of(source: Source, name: str) -> Any:
    if not hasattr(source, "column"):
        raise TypeError(f"{source!r} has no columns")
    return source.column(name)
