"""Orders that can be read at any position."""

import enum
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from feedline._arrays import LONGEST_WITH_GIL
from feedline._plan.rng import Keys, derive, derive_each
from feedline._types import Floats, Ints

# Neighbouring steps seldom span more.
ROUNDS_KEPT = 2
_LARGEST_SORTED = 1 << 14
_FEISTEL_ROUNDS = 6
_SHORT_TABLE = 1 << 12


class Purpose(enum.IntEnum):
    """Keeps apart the random numbers that one seed gives. The transforms have 0."""

    SHUFFLE = 1
    WEIGHTS = 2
    SPLIT = 3
    MIX = 4
    BLOCKS = 5


class Order(Protocol):
    """Which sample stands at each position of an epoch."""

    def __getitem__(self, positions: Ints, /) -> Ints: ...


@dataclass(frozen=True)
class Computed:
    """An order given by a function of the positions."""

    function: Callable[[Ints], Ints]

    def __getitem__(self, positions: Ints) -> Ints:
        return self.function(positions)


class Endless:
    """Orders of `size` positions, one round after another, read from position `start` on."""

    def __init__(self, size: int, order_of: Callable[[int], Order], start: int) -> None:
        self._size = size
        self._order_of = functools.lru_cache(ROUNDS_KEPT)(order_of)
        self._first, self._offset = divmod(start, size)

    def __getitem__(self, positions: Ints) -> Ints:
        rounds, within = np.divmod(positions + self._offset, self._size)
        if len(rounds) and rounds.min() == rounds.max():
            return self._order_of(self._first + int(rounds[0]))[within]
        indices = np.empty_like(positions)
        by_round = rounds.argsort()
        numbers, starts = np.unique(rounds[by_round], return_index=True)
        for number, rows in zip(numbers.tolist(), np.split(by_round, starts[1:]), strict=False):
            indices[rows] = self._order_of(self._first + number)[within[rows]]
        return indices


class Permutation:
    """A shuffle of range(count) that can be read at any position, in little memory."""

    def __init__(self, count: int, seed: int, epoch: int) -> None:
        self._count = count
        key = derive(Purpose.SHUFFLE, seed, epoch)
        self._round_keys = [derive(key, round_) for round_ in range(_FEISTEL_ROUNDS)]
        # A Feistel network over a few items favours some orders. Sorting random keys does not.
        small = count <= _LARGEST_SORTED
        self._table = np.argsort(derive_each(key, np.arange(count))) if small else None
        self._noises: list[Ints] | None = None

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
        # A round's noise has only `side` inputs, so it is looked up unless that table is long.
        if self._noises is None and side <= max(len(numbers), _SHORT_TABLE):
            self._noises = [_noise(key, np.arange(side)) % side for key in self._round_keys]
        left = numbers // side
        right = numbers - left * side
        for round_, key in enumerate(self._round_keys):
            total = left + (
                _look_up(self._noises[round_], right) if self._noises else _noise(key, right)
            )
            # NumPy divides by a constant with vector instructions, but has none for remainders.
            left, right = right, total - total // side * side
        shuffled: Ints = left * side + right
        return shuffled


def permuted_each(numbers: Ints, counts: Ints, keys: Keys) -> Ints:
    """For each row, where its number goes in the shuffle of range(count) that its key picks."""
    sides = np.ceil(np.sqrt(counts)).astype(np.int64)
    results, rows = numbers.copy(), np.arange(len(numbers))
    while len(rows):
        side, key = sides[rows], keys[rows]
        left, right = np.divmod(results[rows], side)
        for round_ in range(4):
            left, right = right, (left + _noise(key, 4 * right + round_)) % side
        results[rows] = left * side + right
        rows = rows[results[rows] >= counts[rows]]
    return results


def rows_by_value(numbers: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct number, in rising order, with the rows that have it."""
    rows = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[rows], return_index=True)
    return zip(distinct.tolist(), np.split(rows, starts)[1:], strict=True)


def _look_up(table: Ints, places: Ints) -> Ints:
    # `take` is the faster, but gives up the GIL however few the places.
    return table.take(places) if len(places) > LONGEST_WITH_GIL else table[places]


def _noise(key: int | Keys, halves: Ints) -> Ints:
    return (derive_each(key, halves) >> np.uint64(2)).view(np.int64)


def uniform(purpose: Purpose, seed: int, epoch: int, positions: Ints) -> Floats:
    """A number in [0, 1) for each position."""
    return (derive_each(derive(purpose, seed, epoch), positions) >> np.uint64(11)) * 2.0**-53


def checked_weights(weights: Any) -> Floats:
    """Scaled so that the largest is 1, which keeps their sum finite."""
    try:
        values = np.asarray(weights).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise TypeError(f"weights must be a list or array of numbers: {error}") from None
    if values.ndim != 1:
        raise ValueError(f"weights must have one dimension, not the shape {values.shape}")
    for wrong in (~np.isfinite(values) | (values < 0)).nonzero()[0][:1]:
        raise ValueError(f"weights must be finite and not negative, but {wrong} is {values[wrong]}")
    if not values.any():
        raise ValueError("at least one of the weights must be above 0")
    scaled: Floats = values / values.max()
    return scaled


def checked_indices(name: str, given: Any, count: int) -> Ints:
    """A copy of a user's positions in a source of `count` samples."""
    indices = np.asarray(given)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise TypeError(
            f"{name} must be a list of integers, not {indices.dtype} of shape {indices.shape}"
        )
    for wrong in indices[(indices < 0) | (indices >= count)][:1]:
        raise IndexError(f"{name} holds {wrong}, which is outside a source of {count:,} samples")
    return indices.astype(np.int64)
