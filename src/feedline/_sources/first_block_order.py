"""The block order of release 0.1, in which the runs that it began go on. It must never change."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline._plan.rng import derive, derive_each
from feedline._sources.order import Order, Permutation, rows_by_value
from feedline._types import Ints

WINDOW_BYTES = 256 << 20
PAGE_BYTES = 4 << 20
_MOST_SEGMENTS = 64
_BLOCK_ORDER_KEY = 0xB10C


class FirstBlocks:
    """A source's blocks as that release cut them.

    Args:
        counts: how many consecutive samples each block holds.
        sizes: each block's bytes in memory.
        runs: blocks with the same number here can only be read one after another.
    """

    def __init__(self, counts: Ints, sizes: Ints, runs: Ints) -> None:
        self.counts, self.runs = counts, runs
        self.starts = counts.cumsum() - counts
        self.fits = bool(sizes.sum() <= WINDOW_BYTES)
        usual = max(int(np.average(sizes, weights=counts)), 1)
        self.segments = 1 << min(max(WINDOW_BYTES // usual, 1), _MOST_SEGMENTS).bit_length() - 1

    def shuffled(self, seed: int, epoch: int) -> Order:
        if self.fits:
            return Permutation(int(self.counts.sum()), seed, epoch)
        return _SegmentOrder(self, seed, epoch)

    def identity(self) -> Iterator[Any]:
        """What the shuffle depends on, so that a state is not resumed in another order."""
        if not self.fits:
            yield from (self.counts, self.runs, self.segments)


class _SegmentOrder:
    """Lays the blocks out in random order, each shuffled within, and cuts that line into segments.

    Position p is the next sample of segment p mod `segments`. So only one block of each is in use
    at a time, and if the number of ranks divides that of segments, each rank has its own.
    """

    def __init__(self, blocks: FirstBlocks, seed: int, epoch: int) -> None:
        key = derive(_BLOCK_ORDER_KEY, seed, epoch)
        self._blocks, self.segments = blocks, blocks.segments
        self._line = np.argsort(derive_each(key, blocks.runs), kind="stable")
        self._ends = blocks.counts[self._line].cumsum()
        self._count = int(self._ends[-1])
        # Without it, a source that is one run would start at the same places in every epoch.
        self._turn = key % self._count
        self._within = functools.lru_cache(4 * _MOST_SEGMENTS)(
            lambda block: Permutation(int(blocks.counts[block]), key, block)
        )

    def __getitem__(self, positions: Ints) -> Ints:
        steps, segments = np.divmod(positions, self._blocks.segments)
        length, longer = divmod(self._count, self._blocks.segments)
        places = (
            segments * length + np.minimum(segments, longer) + steps + self._turn
        ) % self._count
        indices: Ints = np.empty_like(places)
        for slot, rows in rows_by_value(self._ends.searchsorted(places, side="right")):
            block = int(self._line[slot])
            within = places[rows] - self._ends[slot] + self._blocks.counts[block]
            indices[rows] = self._blocks.starts[block] + self._within(block)[within]
        return indices
