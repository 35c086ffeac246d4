"""Random numbers as a function of what they are for.

A draw depends on the seed, the epoch, the sample's position in the epoch's order, the transform's
place in the recipe and the number of draws that the transform has made before. Nothing else enters,
so batch size, threads and ranks cannot change it.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._plan.programs import counting
from feedline._types import Bools, Floats, Ints

Keys: TypeAlias = NDArray[np.uint64]

# SplitMix64's increment and finaliser.
_GOLDEN = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
_MASK = 2**64 - 1
_ARRAY_ROUNDS = [(np.uint64(shift), np.uint64(factor)) for shift, factor in _ROUNDS]

# NumPy gives up the GIL for longer arrays, and a busy Python thread then keeps it for 5 ms.
_CANDIDATES_AT_ONCE = 500


def derive(key: int, *parts: int) -> int:
    """A new 64-bit key from a key and some numbers."""
    for part in parts:
        key = (key + _GOLDEN * (part + 1)) & _MASK
        for shift, factor in _ROUNDS:
            key = (key ^ key >> shift) * factor & _MASK
        key ^= key >> _LAST_SHIFT
    return key


def derive_each(key: int | Keys, parts: NDArray[np.integer[Any]]) -> Keys:
    """`derive(key, part)` for each part."""
    return _scramble((parts + 1).astype(np.uint64) * np.uint64(_GOLDEN) + np.uint64(key))


def _scramble(keys: Keys) -> Keys:
    for shift, factor in _ARRAY_ROUNDS:
        keys ^= keys >> shift
        keys *= factor
    keys ^= keys >> np.uint64(_LAST_SHIFT)
    return keys


class Draws:
    """One stream of random numbers for each row. Every call gives each row its next number."""

    def __init__(self, keys: Keys, stream: int = 0) -> None:
        self._keys = keys
        self._stream = stream
        self._made = 0

    @classmethod
    def for_positions(cls, seed: int, epoch: int, positions: Ints) -> "Draws":
        return cls(derive_each(derive(0, seed, epoch), positions))

    def __len__(self) -> int:
        return len(self._keys)

    def branch(self, place: int) -> "Draws":
        """Independent streams for the step at `place` in a list."""
        return Draws(self._keys, derive(self._stream, 0, place))

    def where(self, chosen: Bools) -> "Draws":
        """Independent streams for some of the rows. It counts as a draw, so never skip it."""
        return Draws(self._keys[chosen], self._next_stream())

    def shared(self) -> "Draws":
        """The same numbers for every row: for choices that are made once a batch."""
        return Draws(self._keys[:1].repeat(len(self)), self._next_stream())

    def repeated(self, times: int) -> "Draws":
        """`times` independent streams for each row, one after another."""
        keys = derive_each(self._keys[:, None], np.arange(times))
        return Draws(keys.ravel(), self._next_stream())

    def bits(self) -> Keys:
        return _scramble(self._keys ^ np.uint64(self._next_stream()))

    def uniform(self, low: float | Floats = 0.0, high: float | Floats = 1.0) -> Floats:
        """In [low, high)."""
        return (self.bits() >> np.uint64(11)) * ((high - low) * 2.0**-53) + low

    def below(self, count: int | Ints) -> Ints:
        """Whole numbers in [0, count)."""
        return (self.uniform() * count).astype(np.int64)

    def chance(self, probability: float) -> Bools:
        return self.uniform() < probability

    def normal(self) -> Floats:
        """With mean 0 and deviation 1."""
        radius = np.sqrt(-2 * np.log1p(-self.uniform()))
        values: Floats = radius * np.cos(self.uniform(0, 2 * np.pi))
        return values

    def weighted(self, weights: Sequence[float]) -> Ints:
        """Positions in `weights`, each as often as its share of their sum."""
        ends = np.cumsum(weights)
        return ends.searchsorted(self.uniform(0, ends[-1]), side="right")

    def permutation(self, count: int) -> Ints:
        """Shape (count, rows): each column is an order of range(count)."""
        return np.argsort([self.bits() for _ in range(count)], axis=0)

    def first_fit(
        self,
        attempts: int,
        propose: Callable[[Ints, "Draws"], tuple[Bools, list[NDArray[Any]]]],
        results: list[NDArray[Any]],
    ) -> None:
        """Rejection sampling. Overwrites each row of `results` with its first proposal that fits.

        `propose(rows, draws)` makes one proposal for each entry of `rows`, and says which fit.
        """
        stream = self._next_stream()
        waiting = counting(len(self))
        made = 0
        while made < attempts and len(waiting):
            tries = min(max(_CANDIDATES_AT_ONCE // len(waiting), 1), attempts - made)
            entries = counting(len(waiting) * tries)
            rows = waiting[entries // tries]
            keys = derive_each(self._keys[rows], entries % tries + made)
            fits, values = propose(rows, Draws(keys, stream))
            fitting = fits.nonzero()[0]
            owners = fitting // tries
            first = np.full(len(fitting), True)
            first[1:] = owners[1:] != owners[:-1]
            winners = fitting[first]
            for result, value in zip(results, values, strict=True):
                result[rows[winners]] = value[winners]
            unsettled = np.full(len(waiting), True)
            unsettled[owners] = False
            waiting = waiting[unsettled]
            made += tries

    def _next_stream(self) -> int:
        self._made += 1
        return derive(self._stream, self._made)
