"""Random numbers as a function of what they are for.

A draw depends on the seed, the epoch, the sample's position in the epoch's order, the transform's
place in the recipe and the number of draws that the transform has made before. Nothing else enters,
so batch size, threads and ranks cannot change it.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._arrays import LONGEST_WITH_GIL, counting, filled
from feedline._types import Bools, Floats, Ints

Keys: TypeAlias = NDArray[np.uint64]
# Which entries fit, and their values.
Proposal: TypeAlias = tuple[Bools, list[NDArray[Any]]]

# SplitMix64's increment and finaliser.
_GOLDEN = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
_MASK = 2**64 - 1
# A draw is a whole number below this, which a float64 holds exactly.
_RANGE = 2.0**53


def _word(number: int) -> Keys:
    """An array of no axes, into which NumPy would turn a scalar at every call."""
    return np.array(number, np.uint64)


_WORD_ROUNDS = [(_word(shift), _word(factor)) for shift, factor in _ROUNDS]
_WORD_GOLDEN, _WORD_LAST_SHIFT, _SPARE_BITS = _word(_GOLDEN), _word(_LAST_SHIFT), _word(64 - 53)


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
    return _scramble(_increments(parts) + (_word(key) if isinstance(key, int) else key))


def _increments(parts: NDArray[np.integer[Any]]) -> Keys:
    return parts.astype(np.uint64) * _WORD_GOLDEN + _WORD_GOLDEN


def position_keys(seed: int, epoch: int, positions: Ints) -> Keys:
    """What the samples at these positions of an epoch draw from."""
    return derive_each(derive(0, seed, epoch), positions)


def _scramble(keys: Keys) -> Keys:
    for shift, factor in _WORD_ROUNDS:
        keys ^= keys >> shift
        keys *= factor
    keys ^= keys >> _WORD_LAST_SHIFT
    return keys


@functools.lru_cache(256)
def _tries(first: int, tries: int) -> tuple[Ints, Keys]:
    """For `tries` entries to a row: each one's row, and what its try adds to that row's key."""
    owners, turns = np.divmod(counting(LONGEST_WITH_GIL), tries)
    return owners, _increments(first + turns)


# Every batch of a recipe asks for the same streams.
_substream = functools.lru_cache(4096)(derive)
_stream_word = functools.lru_cache(4096)(_word)


class BatchRNG:
    """One stream of random numbers for each row. Every call gives each row its next number."""

    def __init__(self, keys: Keys, stream: int = 0) -> None:
        self._keys = keys
        self._stream = stream
        self._made = 0

    @classmethod
    def for_positions(cls, seed: int, epoch: int, positions: Ints) -> "BatchRNG":
        """The streams of the samples at these positions of an epoch."""
        return cls(position_keys(seed, epoch, positions))

    def __len__(self) -> int:
        return len(self._keys)

    def branch(self, place: int) -> "BatchRNG":
        """Independent streams for the step at `place` in a list."""
        return BatchRNG(self._keys, _substream(self._stream, 0, place))

    def where(self, chosen: Bools) -> "BatchRNG":
        """Independent streams for some of the rows. It counts as a draw, so never skip it."""
        return BatchRNG(self._keys[chosen], self._next_stream())

    def shared(self) -> "BatchRNG":
        """The same numbers for every row: for choices that are made once a batch."""
        return BatchRNG(self._keys[:1].repeat(len(self)), self._next_stream())

    def repeated(self, times: int) -> "BatchRNG":
        """`times` independent streams for each row, one after another."""
        keys = derive_each(self._keys[:, None], np.arange(times))
        return BatchRNG(keys.ravel(), self._next_stream())

    def bits(self) -> Keys:
        """64 random bits for each row."""
        return _scramble(self._keys ^ _stream_word(self._next_stream()))

    def uniform(self, low: float | Floats = 0.0, high: float | Floats = 1.0) -> Floats:
        """In [low, high)."""
        return self._whole() * ((high - low) / _RANGE) + low

    def below(self, count: int | Ints) -> Ints:
        """Whole numbers in [0, count)."""
        return (self._whole() * (count / _RANGE)).astype(np.int64)

    def chance(self, probability: float) -> Bools:
        """True with that probability."""
        return self._whole() < probability * _RANGE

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
        propose: Callable[[Ints, "BatchRNG"], Proposal],
        results: list[NDArray[Any]],
    ) -> Ints:
        """Rejection sampling. Overwrites each row of `results` with its first proposal that fits.

        `propose(rows, rng)` makes one proposal for each entry of `rows`, and says which fit.
        Returns the rows for which none did.
        """
        stream = self._next_stream()
        unsettled = filled(len(self._keys), True, bool)
        made = 0
        while len(waiting := unsettled.nonzero()[0]) and made < attempts:
            tries = min(max(LONGEST_WITH_GIL // len(waiting), 1), attempts - made)
            owners, increments = _tries(made, tries)
            made += tries
            if tries == 1:
                rows, increments = waiting, increments[0]
            else:
                entries = len(waiting) * tries
                rows, increments = waiting[owners[:entries]], increments[:entries]
            fits, values = propose(rows, BatchRNG(_scramble(self._keys[rows] + increments), stream))
            earliest = fits.reshape(-1, tries).argmax(1) + counting(len(waiting)) * tries
            fitting = earliest[fits[earliest]]
            settled = rows[fitting]
            for result, value in zip(results, values, strict=True):
                result[settled] = value[fitting]
            unsettled[settled] = False
        return waiting

    def _whole(self) -> Floats:
        return (self.bits() >> _SPARE_BITS).astype(np.float64)

    def _next_stream(self) -> int:
        self._made += 1
        return _substream(self._stream, self._made)
