"""Shuffles samples that are cheapest to read a block at a time.

The blocks are laid out in a random order, and that line is cut into lanes, from which the epoch
takes one sample each in turn. So only one block of each lane is in use at a time.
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
# Lanes for all ranks together are a prime number, so that each rank meets all of them.
_FEWEST_LANES, _MOST_LANES = 257, 1021
# Fewer lanes than this could be a factor of the world size.
_SMALLEST_PRIME = 101
_LONGEST_STRETCH = 64


def shuffle_for(block_map: BlockMap, labels: Callable[[], Any], share: float = 1) -> Shuffle:
    """The cheapest shuffle that mixes the labels, or else the best one that memory allows.

    Args:
        share: the part of the process's memory for blocks that this source may use.
    """
    window = int(blocks.WINDOW_BYTES * share)
    size = int(block_map.sizes.sum())
    full = functools.partial(Permutation, len(block_map))
    if size <= window:
        return full
    if block_map.divisible:
        stretch = min(window * len(block_map) // (_FEWEST_LANES * size), _LONGEST_STRETCH)
        if stretch < 2:
            return full
        lanes = _prime_up_to(min(window * len(block_map) // (stretch * size), _MOST_LANES))
        return functools.partial(_Stretches, block_map, stretch, lanes)

    owners = 1 << min(max(window // block_map.usual_size, 1), MOST_OWNERS).bit_length() - 1
    owned = functools.partial(Lanes, block_map, owners, False)
    if mixes_well(owned(0, 0), labels()):
        return owned
    if size <= window * 15 // 8:
        return full
    return functools.partial(Lanes, block_map, shared_lanes(block_map, window), True)


def shared_lanes(block_map: BlockMap, window: int) -> int:
    """How many blocks can be in use at once, with room left for those that follow them."""
    lanes = min(max(window * 3 // 2 // block_map.usual_size, 1), _MOST_LANES)
    return lanes if lanes < _SMALLEST_PRIME else _prime_up_to(lanes)


def _prime_up_to(limit: int) -> int:
    candidates = range(limit, 1, -1)
    return next(n for n in candidates if all(n % d for d in range(2, math.isqrt(n) + 1)))


def _places(lanes: Ints, steps: Ints, lane_count: int, count: int) -> Ints:
    """Where the steps of some lanes lie in a line of `count` samples."""
    length, longer = divmod(count, lane_count)
    places: Ints = lanes * length + np.minimum(lanes, longer) + steps
    return places


class Lanes:
    """For blocks that are read whole. Each is shuffled within.

    Args:
        shared: whether every rank takes from all lanes. Otherwise position p is in lane p mod
            `lanes`, and ranks read different blocks.
    """

    def __init__(
        self, block_map: BlockMap, lanes: int, shared: bool, seed: int, epoch: int
    ) -> None:
        self._map, self._lanes, self.is_shared = block_map, lanes, shared
        # Positions that differ by a multiple of this are read by one rank, from the same blocks.
        self.lanes = 1 if shared else lanes
        self._key = key = derive(Purpose.BLOCKS, seed, epoch)
        self._line = np.argsort(derive_each(key, block_map.runs), kind="stable")
        self._ends = block_map.counts[self._line].cumsum()
        # Without it, a source that is one run would start at the same places in every epoch.
        self._turn = key % len(block_map)
        # Neighbouring lanes may lie in one run, and so must not follow each other.
        self._turns = Permutation(lanes, key, 0) if shared else None

    def __getitem__(self, positions: Ints) -> Ints:
        block_map, count = self._map, len(self._map)
        steps, lanes = np.divmod(positions, self._lanes)
        if self._turns is not None:
            whole = steps < count // self._lanes
            turns = lanes
            if self._lanes < _SMALLEST_PRIME:
                turns = lanes + (derive_each(self._key, steps) >> np.uint64(2)).view(np.int64)
            lanes = np.where(whole, self._turns[turns % self._lanes], lanes)
        places = (_places(lanes, steps, self._lanes, count) + self._turn) % count
        slots = self._ends.searchsorted(places, side="right")
        homes = self._line[slots]
        counts = block_map.counts[homes]
        keys = derive_each(derive(self._key, 0), homes)
        within = permuted_each(places - self._ends[slots] + counts, counts, keys)
        return _members(block_map, block_map.starts[homes] + within)


class _Stretches:
    """For samples that can be read alone, but faster with their neighbours.

    The blocks are stretches of equal length, whose bounds move from epoch to epoch. Ranks share
    each one out, and if their number is a power of two, each gets one piece of it.
    """

    def __init__(self, block_map: BlockMap, length: int, lanes: int, seed: int, epoch: int) -> None:
        key = derive(Purpose.BLOCKS, seed, epoch)
        self._map, self._length, self._lanes = block_map, length, lanes
        self._whole = len(block_map) // length
        self._line = Permutation(self._whole, key, 0)
        self._turn = key % len(block_map)
        # Numbers with the same last bits are neighbours when sorted by their reversed bits.
        self._within = np.argsort([f"{step:08b}"[::-1] for step in range(length)]).argsort()

    def __getitem__(self, positions: Ints) -> Ints:
        count = len(self._map)
        steps, lanes = np.divmod(positions, self._lanes)
        places = _places(lanes, steps, self._lanes, count)
        slots, within = np.divmod(places, self._length)
        moved = self._line[np.minimum(slots, self._whole - 1)] * self._length + self._within[within]
        places = np.where(slots < self._whole, moved, places)
        return _members(self._map, (places + self._turn) % count)


def _members(block_map: BlockMap, places: Ints) -> Ints:
    return places if block_map.members is None else block_map.members[places]
