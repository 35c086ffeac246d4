"""Parts of a source."""

import copy
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from feedline import _checks
from feedline._containers.tensor_batch import TensorBatch, as_tensors
from feedline._errors import DataError
from feedline._plan.draws import derive
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples, Source, read_only
from feedline._sources.combining.matching import Meaning, meaning_of
from feedline._sources.custom.items import Dataset, as_source
from feedline._sources.order import Order, Permutation, Purpose, checked_indices
from feedline._types import Ints


class Subset(Source):
    """Some of a source's samples, read as fast as the source's own.

    `indices` is a list of positions, which may repeat, a slice, or a boolean for each sample.

    Attributes:
        indices: each sample's position in the whole source.
    """

    def __init__(self, source: Dataset, indices: Any) -> None:
        self._adopt(as_part("source", source))
        count = len(self._whole)
        if isinstance(indices, slice):
            indices = np.arange(*indices.indices(count))
        elif (mask := np.asarray(indices)).dtype == bool:
            if mask.shape != (count,):
                raise ValueError(f"a mask must have the shape ({count},), not {mask.shape}")
            indices = mask.nonzero()[0]
        self.indices: Ints = read_only(checked_indices("indices", indices, count))

    def _adopt(self, whole: Source) -> None:
        self._whole = whole
        self._unpacked, self._has_images = whole._unpacked, whole._has_images
        self._channels, self._is_instant = whole._channels, whole._is_instant

    def __len__(self) -> int:
        return len(self.indices)

    @functools.cached_property
    def keys(self) -> Sequence[Any]:
        keys = self._whole.keys
        return [keys[index] for index in self.indices.tolist()]

    @functools.cached_property
    def labels(self) -> Any:
        labels = self._whole.labels
        if isinstance(labels, list | TensorBatch):
            chosen = [labels[index] for index in self.indices.tolist()]
            return chosen if isinstance(labels, list) else as_tensors(chosen)
        if isinstance(labels, np.ndarray):
            return read_only(labels[self.indices])
        return None if labels is None else labels[self.indices.tolist()]

    @property
    def classes(self) -> Any:
        """The whole source's names of labels, or an empty list."""
        return getattr(self._whole, "classes", [])

    @property
    def _meaning(self) -> Meaning:
        return meaning_of(self._whole)

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        return self._whole._select(self.indices[indices], workers)

    def _error(self, index: int, cause: str) -> DataError:
        error = self._whole._error(int(self.indices[index]), cause)
        error.index = index
        return error

    def _digest(self, index: int) -> str:
        return self._whole._digest(int(self.indices[index]))

    def _shuffled(self, seed: int, epoch: int) -> Order:
        order = self._whole._shuffled(seed, epoch)
        if isinstance(order, Permutation):
            return super()._shuffled(seed, epoch)
        # A source that shuffles by blocks is fast only in its own order.
        positions = np.arange(len(self._whole))
        places = np.empty_like(positions)
        places[order[positions]] = positions
        return places[self.indices].argsort(kind="stable")

    def _identity(self) -> Iterator[Any]:
        yield self.indices
        yield from self._whole._identity()

    def _for_images(self) -> Self:
        return self._of(self._whole._for_images())

    def _for_ragged(self) -> Self:
        return self._of(self._whole._for_ragged())

    def _of(self, whole: Source) -> Self:
        subset = copy.copy(self)
        subset._adopt(whole)
        return subset

    def __repr__(self) -> str:
        return f"<Subset: {len(self):,} of {self._whole!r}>"


def split(source: Dataset, sizes: Sequence[float], seed: int = 0) -> list[Subset]:
    """Deals a source's samples at random into subsets, each of which keeps the source's order.

    `sizes` are counts that add up to the source's length, or shares that add up to 1.
    """
    whole = as_part("source", source)
    count = len(whole)
    if not isinstance(sizes, Iterable):
        raise TypeError(f"sizes must have a number for each subset, like [0.8, 0.2], not {sizes!r}")
    sizes = list(sizes)
    if all(isinstance(size, Integral) for size in sizes):
        ends = list(itertools.accumulate(_checks.integer("sizes", size, 0) for size in sizes))
        complete = ends[-1:] == [count]
    else:
        shares = _checks.reals("sizes", sizes, 0, 1)
        ends = [round(share * count) for share in itertools.accumulate(shares[:-1])] + [count]
        complete = math.isclose(sum(shares), 1, rel_tol=1e-6)
    if not complete:
        raise ValueError(f"sizes must add up to {count:,}, or as shares to 1, not {sizes!r}")
    # Unrelated to the shuffle of a loader that has the same seed.
    key = derive(Purpose.SPLIT, _checks.integer("seed", seed, 0, 2**64 - 1))
    order = Permutation(count, key, 0)[np.arange(count)]
    return [Subset(whole, np.sort(part)) for part in np.split(order, ends[:-1])]


def as_part(name: str, given: Dataset) -> Source:
    source = as_source(name, given)
    if source._is_weighted:
        raise TypeError(f"{name} is a Mix, whose weights would be lost; make the Mix last")
    return source
