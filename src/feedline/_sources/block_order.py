"""Shuffles samples that are cheapest to read a block at a time.

The blocks are laid out in a random order, and that line is cut into segments. The epoch interleaves
them, one sample from each in turn, so only one block of each segment is in use at a time.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from feedline._plan.rng import derive, derive_each
from feedline._sources import blocks
from feedline._sources.blocks import BlockMap
from feedline._sources.mixing import mixes_well
from feedline._sources.order import Order, Permutation, Purpose, permuted_each
from feedline._types import Ints

# Gives the order for a seed and an epoch.
Shuffle: TypeAlias = Callable[[int, int], Order]

# Ranks have blocks of their own if their number divides this.
MOST_OWNERS = 64
# Segments for all ranks together are a prime number, so that each rank meets all of them.
_FEWEST_SEGMENTS, _MOST_SEGMENTS = 257, 1021
# Fewer segments than this could be a factor of the world size.
_SMALLEST_PRIME = 101
_LONGEST_STRETCH = 64


def shuffle_for(block_map: BlockMap, labels: Callable[[], Any], share: float = 1) -> Shuffle:
    """Returns the cheapest shuffle that mixes the labels, or else the best one that memory allows.

    Args:
        share: the part of the process's memory for blocks that this source may use.
    """
    window = int(blocks.WINDOW_BYTES * share)
    size = int(block_map.sizes.sum())
    full = functools.partial(Permutation, len(block_map))
    if size <= window:
        return full
    if block_map.divisible:
        stretch = min(window * len(block_map) // (_FEWEST_SEGMENTS * size), _LONGEST_STRETCH)
        if stretch < 2:
            return full
        segments = _prime_up_to(min(window * len(block_map) // (stretch * size), _MOST_SEGMENTS))
        return functools.partial(_Stretches, block_map, stretch, segments)

    owners = 1 << min(max(window // block_map.usual_size, 1), MOST_OWNERS).bit_length() - 1
    owned = functools.partial(Segments, block_map, owners, False)
    if mixes_well(owned(0, 0), labels()):
        return owned
    if size <= window * 15 // 8:
        return full
    return functools.partial(Segments, block_map, shared_segments(block_map, window), True)


def shared_segments(block_map: BlockMap, window: int) -> int:
    """Returns how many blocks can be in use at once, with room left for those that follow them."""
    segments = min(max(window * 3 // 2 // block_map.usual_size, 1), _MOST_SEGMENTS)
    return segments if segments < _SMALLEST_PRIME else _prime_up_to(segments)


def _prime_up_to(limit: int) -> int:
    candidates = range(limit, 1, -1)
    return next(n for n in candidates if all(n % d for d in range(2, math.isqrt(n) + 1)))


def _places(segments: Ints, steps: Ints | int, segment_count: int, count: int) -> Ints:
    """Returns where the steps of some segments lie in a line of `count` samples."""
    length, longer = divmod(count, segment_count)
    places: Ints = segments * length + np.minimum(segments, longer) + steps
    return places


def _by_reversed_bits(count: int) -> Ints:
    """Returns each number's place in an order where those with the same last bits are together."""
    return np.argsort([f"{number:08b}"[::-1] for number in range(count)]).argsort()


class Segments:
    """The order of blocks that are read whole. Each is shuffled within.

    Args:
        shared: whether every rank takes from all segments. Otherwise position p is in segment p mod
            `segments`, and ranks read different blocks.
    """

    def __init__(
        self, block_map: BlockMap, segments: int, shared: bool, seed: int, epoch: int
    ) -> None:
        self._map, self._segments, self.is_shared = block_map, segments, shared
        # Positions that differ by a multiple of this are read by one rank, from the same blocks.
        self.segments = 1 if shared else segments
        self._key = key = derive(Purpose.BLOCKS, seed, epoch)
        self._line = np.argsort(derive_each(key, block_map.runs), kind="stable")
        self._ends = block_map.counts[self._line].cumsum()
        # Without it, a source that is one run would start at the same places in every epoch.
        self._turn = key % len(block_map)
        # Neighbouring segments may lie in one run, and so must not follow each other.
        self._turns = Permutation(segments, key, 0) if shared else None
        if not shared:
            self._firsts, self._directions = _facing(block_map, segments)

    def __getitem__(self, positions: Ints) -> Ints:
        block_map, count = self._map, len(self._map)
        steps, segments = np.divmod(positions, self._segments)
        if self._turns is None:
            places = self._firsts[segments] + self._directions[segments] * steps
        else:
            turns = segments
            if self._segments < _SMALLEST_PRIME:
                turns = segments + (derive_each(self._key, steps) >> np.uint64(2)).view(np.int64)
            segments = np.where(
                steps < count // self._segments, self._turns[turns % self._segments], segments
            )
            places = _places(segments, steps, self._segments, count)
        places = (places + self._turn) % count
        slots = self._ends.searchsorted(places, side="right")
        homes = self._line[slots]
        counts = block_map.counts[homes]
        keys = derive_each(derive(self._key, 0), homes)
        within = permuted_each(places - self._ends[slots] + counts, counts, keys)
        return _members(block_map, block_map.starts[homes] + within)


def _facing(block_map: BlockMap, segments: int) -> tuple[Ints, Ints]:
    """Returns where each segment begins in the line of samples, and whether it goes up or down.

    A rank's segments lie side by side, and neighbours run in opposite directions. So the block in
    which two of them meet is wanted by both at the same time, and is read once.
    """
    sections = _by_reversed_bits(segments)
    lengths = (len(block_map) - np.arange(segments) + segments - 1) // segments
    ends = lengths[sections.argsort()].cumsum()[sections]
    can_go_back = len(np.unique(block_map.runs)) == len(block_map.runs)
    is_back = (sections % 2 == 1) & can_go_back
    return np.where(is_back, ends - 1, ends - lengths), np.where(is_back, -1, 1)


class _Stretches:
    """The order of samples that can be read alone, but faster with their neighbours.

    The blocks are stretches of equal length, whose bounds move from epoch to epoch. Ranks share
    each one out, and if their number is a power of two, each gets one piece of it.
    """

    def __init__(
        self, block_map: BlockMap, length: int, segments: int, seed: int, epoch: int
    ) -> None:
        key = derive(Purpose.BLOCKS, seed, epoch)
        self._map, self._length, self._segments = block_map, length, segments
        self._whole = len(block_map) // length
        self._line = Permutation(self._whole, key, 0)
        self._turn = key % len(block_map)
        self._within = _by_reversed_bits(length)

    def __getitem__(self, positions: Ints) -> Ints:
        count = len(self._map)
        steps, segments = np.divmod(positions, self._segments)
        places = _places(segments, steps, self._segments, count)
        slots, within = np.divmod(places, self._length)
        # A stretch in which two segments meet stays in order, so that each part is one request.
        left = _places(segments + 1, 0, self._segments, count) - places
        is_cut = (within > steps) | (self._length - within > left)
        within = np.where(is_cut, within, self._within[within])
        moved = self._line[np.minimum(slots, self._whole - 1)] * self._length + within
        places = np.where(slots < self._whole, moved, places)
        return _members(self._map, (places + self._turn) % count)


def _members(block_map: BlockMap, places: Ints) -> Ints:
    return places if block_map.members is None else block_map.members[places]
