"""Shuffles samples that are cheap to read only a block at a time."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from feedline._plan.draws import derive, derive_each
from feedline._runtime.block_cache import BlockCache
from feedline._sources.order import Order, Permutation
from feedline._types import Ints

# The blocks that a shuffle draws from at one time. Changing it changes the order.
WINDOW_BYTES = 256 << 20
_MOST_LANES = 64
_BLOCK_ORDER_KEY = 0xB10C


class Blocks:
    """A source's blocks, with the cache that its shuffle is made to fit.

    Args:
        counts: how many consecutive samples each block holds.
        sizes: each block's bytes in memory.
        runs: blocks with the same number here can only be read one after another.
    """

    def __init__(self, counts: Ints, sizes: Ints, runs: Ints) -> None:
        self.counts, self.runs = counts, runs
        self.starts = counts.cumsum() - counts
        self._fits = sizes.sum() <= WINDOW_BYTES
        # The size of the block that the average sample is in: a few odd ones must not decide.
        usual = max(int(np.average(sizes, weights=counts)), 1)
        self.lanes = 1 << min(max(WINDOW_BYTES // usual, 1), _MOST_LANES).bit_length() - 1
        self._cache = BlockCache(sizes, 2 * max(WINDOW_BYTES, usual))

    def shuffled(self, seed: int, epoch: int) -> Order:
        if self._fits:
            return Permutation(int(self.counts.sum()), seed, epoch)
        return _LaneOrder(self, seed, epoch)

    def identity(self) -> Iterator[Any]:
        """What the shuffle depends on, so that a state is not resumed in another order."""
        if not self._fits:
            yield from (self.counts, self.runs, self.lanes)

    def read(
        self, wanted: Ints, load: Callable[[list[int]], Sequence[Any]]
    ) -> Iterator[tuple[int, Ints, Any]]:
        """Each wanted block, its rows in `wanted`, and its content or the exception from `load`."""
        groups = list(_groups(wanted))
        for start in range(0, len(groups), self.lanes):
            blocks, rows = zip(*groups[start : start + self.lanes], strict=True)
            yield from zip(blocks, rows, self._cache.get(blocks, load), strict=True)


class _LaneOrder:
    """Lays the blocks out in random order, each shuffled within, and cuts that line into lanes.

    Position p is the next sample of lane p mod `lanes`. So only one block of each lane is in use
    at a time, and if the number of ranks divides that of lanes, each rank has lanes of its own.
    """

    def __init__(self, blocks: Blocks, seed: int, epoch: int) -> None:
        key = derive(_BLOCK_ORDER_KEY, seed, epoch)
        self._blocks = blocks
        self._line = np.argsort(derive_each(key, blocks.runs), kind="stable")
        self._ends = blocks.counts[self._line].cumsum()
        self._count = int(self._ends[-1])
        # Without it, a source that is one run would start at the same places in every epoch.
        self._turn = key % self._count
        self._within = functools.lru_cache(4 * _MOST_LANES)(
            lambda block: Permutation(int(blocks.counts[block]), key, block)
        )

    def __getitem__(self, positions: Ints) -> Ints:
        steps, lanes = np.divmod(positions, self._blocks.lanes)
        length, longer = divmod(self._count, self._blocks.lanes)
        places = (lanes * length + np.minimum(lanes, longer) + steps + self._turn) % self._count
        indices: Ints = np.empty_like(places)
        for slot, rows in _groups(self._ends.searchsorted(places, side="right")):
            block = int(self._line[slot])
            within = places[rows] - self._ends[slot] + self._blocks.counts[block]
            indices[rows] = self._blocks.starts[block] + self._within(block)[within]
        return indices


def _groups(numbers: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct number, in rising order, with the rows that have it."""
    rows = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[rows], return_index=True)
    return zip(distinct.tolist(), np.split(rows, starts)[1:], strict=True)
