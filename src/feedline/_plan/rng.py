"""Random numbers that are computed from what they are for, and need no state.

A number depends on the seed, the epoch, the sample's position in the epoch's order, the transform's
place in the recipe, and how many numbers the transform has taken before. So the batch size, the
threads and the ranks cannot change it.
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
# A random number starts as a whole number below this, which a float64 holds exactly.
_RANGE = 2.0**53


def _word(number: int) -> Keys:
    """Returns a number as an array of no axes, which NumPy would otherwise make at every call."""
    return np.array(number, np.uint64)


_WORD_ROUNDS = [(_word(shift), _word(factor)) for shift, factor in _ROUNDS]
_WORD_GOLDEN, _WORD_LAST_SHIFT, _SPARE_BITS = _word(_GOLDEN), _word(_LAST_SHIFT), _word(64 - 53)


def derive(key: int, *parts: int) -> int:
    """Hashes a key and some numbers into a new 64-bit key."""
    for part in parts:
        key = (key + _GOLDEN * (part + 1)) & _MASK
        for shift, factor in _ROUNDS:
            key = (key ^ key >> shift) * factor & _MASK
        key ^= key >> _LAST_SHIFT
    return key


def derive_each(key: int | Keys, parts: NDArray[np.integer[Any]]) -> Keys:
    """Returns `derive(key, part)` for each part."""
    return _scramble(_increments(parts) + (_word(key) if isinstance(key, int) else key))


def _increments(parts: NDArray[np.integer[Any]]) -> Keys:
    return parts.astype(np.uint64) * _WORD_GOLDEN + _WORD_GOLDEN


def position_keys(seed: int, epoch: int, positions: Ints) -> Keys:
    """Returns the keys of the random numbers for these positions of an epoch."""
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
    """A random number generator with one stream for each row of a batch.

    Every call gives each row its next number.

    Args:
        keys: a 64-bit key for each row.
        stream: tells apart generators that have the same keys.
    """

    def __init__(self, keys: Keys, stream: int = 0) -> None:
        self._keys = keys
        self._stream = stream
        self._made = 0

    @classmethod
    def for_positions(cls, seed: int, epoch: int, positions: Ints) -> "BatchRNG":
        """Returns the generator for some samples of an epoch.

        Args:
            seed: the loader's seed.
            epoch: the epoch's number.
            positions: the samples' positions in the epoch's order.
        """
        return cls(position_keys(seed, epoch, positions))

    def __len__(self) -> int:
        return len(self._keys)

    def branch(self, place: int) -> "BatchRNG":
        """Returns an independent generator for one transform of a list.

        Args:
            place: the transform's place in the list.
        """
        return BatchRNG(self._keys, _substream(self._stream, 0, place))

    def where(self, chosen: Bools) -> "BatchRNG":
        """Returns an independent generator for some of the rows.

        It uses up a random number, so call it even if no row is chosen.

        Args:
            chosen: a boolean for each row.
        """
        return BatchRNG(self._keys[chosen], self._next_stream())

    def shared(self) -> "BatchRNG":
        """Returns a generator that gives all rows the same numbers, to choose once for a batch."""
        return BatchRNG(self._keys[:1].repeat(len(self)), self._next_stream())

    def repeated(self, times: int) -> "BatchRNG":
        """Returns a generator with several independent streams for each row, row after row.

        Args:
            times: the number of streams for each row.
        """
        keys = derive_each(self._keys[:, None], np.arange(times))
        return BatchRNG(keys.ravel(), self._next_stream())

    def bits(self) -> Keys:
        """Returns 64 random bits for each row."""
        return _scramble(self._keys ^ _stream_word(self._next_stream()))

    def uniform(self, low: float | Floats = 0.0, high: float | Floats = 1.0) -> Floats:
        """Returns a uniform float for each row.

        Args:
            low: the least value: one number, or one for each row.
            high: the end of the range, which is not included.
        """
        return self._whole() * ((high - low) / _RANGE) + low

    def below(self, count: int | Ints) -> Ints:
        """Returns a uniform integer for each row, from 0 on.

        Args:
            count: the end of the range, which is not included: one number, or one for each row.
        """
        return (self._whole() * (count / _RANGE)).astype(np.int64)

    def chance(self, probability: float) -> Bools:
        """Returns a random boolean for each row.

        Args:
            probability: the probability of True.
        """
        return self._whole() < probability * _RANGE

    def normal(self) -> Floats:
        """Returns a standard normal float for each row."""
        radius = np.sqrt(-2 * np.log1p(-self.uniform()))
        values: Floats = radius * np.cos(self.uniform(0, 2 * np.pi))
        return values

    def weighted(self, weights: Sequence[float]) -> Ints:
        """Returns a random index for each row.

        Args:
            weights: a weight for each index. They need not add up to 1.
        """
        ends = np.cumsum(weights)
        return ends.searchsorted(self.uniform(0, ends[-1]), side="right")

    def permutation(self, count: int) -> Ints:
        """Returns an array of (count, rows), in which each column is a random permutation.

        Args:
            count: the number of items to permute.
        """
        return np.argsort([self.bits() for _ in range(count)], axis=0)

    def first_fit(
        self,
        attempts: int,
        propose: Callable[[Ints, "BatchRNG"], Proposal],
        results: list[NDArray[Any]],
    ) -> Ints:
        """Finds each row's first proposal that fits, by rejection sampling.

        Args:
            attempts: the most proposals for a row.
            propose: `propose(rows, rng)` makes one proposal for each entry of `rows`. It returns
                which of them fit, and a list of arrays with their values.
            results: arrays like those values, in which each row is overwritten by its proposal.

        Returns:
            The rows for which none fitted.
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
