"""Parts of a source."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline._data.tensor_batch import TensorBatch, as_tensors
from feedline._errors import Location
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.block_order import Shuffle, shuffle_for
from feedline._sources.blocks import BlockMap
from feedline._sources.custom.items import Dataset, as_source
from feedline._sources.order import Computed, Order, Permutation, checked_indices
from feedline._sources.wrapper import Wrapper
from feedline._types import Ints


class Subset(Wrapper):
    """Some of a source's samples, read as fast as the source's own.

    `indices` is a list of positions, which may repeat, a slice, or a boolean for each sample.

    Attributes:
        indices: each sample's position in the whole source.
    """

    def __init__(self, source: Dataset, indices: Any) -> None:
        super().__init__(as_part("source", source))
        count = len(self._inner)
        if isinstance(indices, slice):
            indices = np.arange(*indices.indices(count))
        elif (mask := np.asarray(indices)).dtype == bool:
            if mask.shape != (count,):
                raise ValueError(f"a mask must have the shape ({count},), not {mask.shape}")
            indices = mask.nonzero()[0]
        self.indices: Ints = read_only(checked_indices("indices", indices, count))

    def __len__(self) -> int:
        return len(self.indices)

    @functools.cached_property
    def keys(self) -> Sequence[Any]:
        keys = self._inner.keys
        return [keys[index] for index in self.indices.tolist()]

    @functools.cached_property
    def labels(self) -> Any:
        labels = self._inner.labels
        if isinstance(labels, list | TensorBatch):
            chosen = [labels[index] for index in self.indices.tolist()]
            return chosen if isinstance(labels, list) else as_tensors(chosen)
        if isinstance(labels, np.ndarray):
            return read_only(labels[self.indices])
        return None if labels is None else labels[self.indices.tolist()]

    def column(self, name: str) -> Any:
        """The stored values of one column of a Table or of Files, one for each sample."""
        return super().column(name)[self.indices]

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return self._inner.read(self.indices[indices], workers)

    def locate(self, index: int) -> Location:
        return self._inner.locate(int(self.indices[index]))

    def _origins(self) -> dict[str, tuple[str | int, ...]]:
        return self._inner._origins()

    def _digest(self, index: int) -> str:
        return self._inner._digest(int(self.indices[index]))

    def _shuffled(self, seed: int, epoch: int) -> Order:
        if self._has_blocks:
            return self._own_shuffle(seed, epoch)
        return self._following(self._inner._shuffled, seed, epoch)

    def _first_shuffled(self, seed: int, epoch: int) -> Order:
        return self._following(self._inner._first_shuffled, seed, epoch)

    def _block_map(self) -> BlockMap | None:
        whole = self._inner._block_map()
        return None if whole is None else whole.subset(self.indices)

    def _shuffle(self, share: float) -> Shuffle:
        if not self._has_blocks:
            return self._shuffled
        if (block_map := self._block_map()) is None:
            return functools.partial(self._following, self._inner._shuffle(share))
        return shuffle_for(block_map, self._known_labels, share)

    def _expect(self, indices: Ints, share: float, workers: Workers) -> None:
        self._inner._expect(self.indices[indices], share, workers)

    def _following(self, shuffle: Shuffle, seed: int, epoch: int) -> Order:
        """Keeps the order of the whole source, which is the only fast one if it has blocks."""
        order = shuffle(seed, epoch)
        if isinstance(order, Permutation):
            return Permutation(len(self), seed, epoch)

        @functools.cache
        def own_order() -> Ints:
            positions = np.arange(len(self._inner))
            places = np.empty_like(positions)
            places[order[positions]] = positions
            return places[self.indices].argsort(kind="stable")

        return Computed(lambda positions: own_order()[positions])

    def _identity(self) -> Iterator[Any]:
        yield self.indices
        yield from self._inner._identity()

    def __repr__(self) -> str:
        return f"<Subset: {len(self):,} of {self._inner!r}>"


def as_part(name: str, given: Dataset) -> Source:
    source = as_source(name, given)
    if source._is_weighted:
        raise TypeError(f"{name} is a Mix, whose weights would be lost; make the Mix last")
    return source
