"""Shuffles that can be read at any position."""

import math
from typing import Protocol

import numpy as np

from feedline._plan.draws import derive, derive_each
from feedline._types import Ints

_ORDER_KEY = 1  # sets the order's numbers apart from the transforms'
_LARGEST_SORTED = 1 << 14
_FEISTEL_ROUNDS = 6


class Order(Protocol):
    """Which sample stands at each position of an epoch."""

    def __getitem__(self, positions: Ints) -> Ints: ...


class Permutation:
    """A shuffle of range(count) that can be read at any position, in constant memory."""

    def __init__(self, count: int, seed: int, epoch: int) -> None:
        self._count = count
        key = derive(_ORDER_KEY, seed, epoch)
        self._round_keys = [derive(key, round_) for round_ in range(_FEISTEL_ROUNDS)]
        # A Feistel network over a few items favours some orders. Sorting random keys does not.
        small = count <= _LARGEST_SORTED
        self._table = np.argsort(derive_each(key, np.arange(count))) if small else None

    def __getitem__(self, positions: Ints) -> Ints:
        if self._table is not None:
            return self._table[positions]
        indices = self._shuffle_square(positions)
        # The square is a little larger than the range; following a cycle leads back into it.
        while len(outside := (indices >= self._count).nonzero()[0]):
            indices[outside] = self._shuffle_square(indices[outside])
        return indices

    def _shuffle_square(self, numbers: Ints) -> Ints:
        side = math.isqrt(self._count - 1) + 1
        left, right = np.divmod(numbers, side)
        for key in self._round_keys:
            noise = (derive_each(key, right) >> np.uint64(2)).view(np.int64)
            left, right = right, (left + noise) % side
        shuffled: Ints = left * side + right
        return shuffled
