"""Orders in which several sources take turns."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from feedline._plan.rng import derive, derive_each
from feedline._sources.block_order import MOST_OWNERS
from feedline._sources.order import Endless, Order, Permutation, Purpose, permuted_each
from feedline._types import Ints

# Turns are shuffled within so many positions. Strict turns could give each rank a single source.
_WINDOW = 1024
# Bounds counts and denominators, which keeps their products within 64 bits. It also turns the ratio
# of two rounded floats back into the simple fraction that was meant.
_LARGEST = 2**31


class Interleaved:
    """Spreads each source evenly over the endless order, and can be read at any position.

    The first source takes a position whenever its share of all positions so far reaches a new whole
    number, as in drawing a line of pixels. The second does so among those left, and so on.
    """

    def __init__(
        self,
        starts: Sequence[int],
        weights: Sequence[Fraction],
        order_of: Callable[[int, int], Order],
        seed: int,
        epoch: int,
    ) -> None:
        """Source i has the indices from `starts[i]`, and `order_of(i, n)` is its nth order."""
        count = starts[-1]
        if count > _LARGEST:
            raise ValueError(f"at most {_LARGEST:,} samples can be mixed, not {count:,}")
        self._count = count
        self._last_window = count - count % _WINDOW
        key = derive(Purpose.MIX, seed)
        self._windows = [Permutation(size, key, epoch) for size in (_WINDOW, count % _WINDOW)]
        self._sources: list[tuple[Fraction, int, int, Endless]] = []
        before, weight_left = epoch * count, sum(weights)
        for owner, weight in enumerate(weights):
            if weight:
                share = (weight / weight_left).limit_denominator(_LARGEST)
                taken, carry = divmod(before * share.numerator, share.denominator)
                size = starts[owner + 1] - starts[owner]
                order = Endless(size, functools.partial(order_of, owner), taken)
                self._sources.append((share, carry, starts[owner], order))
                before, weight_left = before - taken, weight_left - weight

    def __getitem__(self, positions: Ints) -> Ints:
        turns = self._turns(positions)
        indices, rows = np.empty_like(positions), np.arange(len(positions))
        for share, carry, start, order in self._sources:
            taken, rest = np.divmod(turns * share.numerator + carry, share.denominator)
            own = rest + share.numerator >= share.denominator
            indices[rows[own]] = start + order[taken[own]]
            rows, turns = rows[~own], (turns - taken)[~own]
        return indices

    def parts(self) -> list[tuple[int, int, Order]]:
        """For each source: its turns in the epoch, its first index, and its order from here on."""
        parts: list[tuple[int, int, Order]] = []
        left = self._count
        for share, carry, start, order in self._sources:
            parts.append(
                (turns := (left * share.numerator + carry) // share.denominator, start, order)
            )
            left -= turns
        return parts

    def _turns(self, positions: Ints) -> Ints:
        within = positions % _WINDOW
        turns, last = positions - within, positions >= self._last_window
        for window, chosen in zip(self._windows, (~last, last), strict=True):
            turns[chosen] += window[within[chosen]]
        return turns


class InterleavedBySegment:
    """The same samples as an Interleaved, dealt so that ranks keep blocks of their own.

    The positions are split by their remainder modulo MOST_OWNERS, and so are those of each source.
    The sources then take turns within each such segment.
    """

    segments = MOST_OWNERS

    def __init__(self, whole: Interleaved, seed: int, epoch: int) -> None:
        self._key = derive(Purpose.MIX, seed, epoch)
        self._parts = whole.parts()
        bounds = np.cumsum([0, *(turns for turns, _, _ in self._parts)])
        # For each source and segment: how many turns the sources before it have there.
        self._before = -(-(bounds[:, None] - np.arange(MOST_OWNERS)) // MOST_OWNERS)
        self._bounds = bounds

    def __getitem__(self, positions: Ints) -> Ints:
        steps, segments = np.divmod(positions, MOST_OWNERS)
        # Strict turns could give a rank a single source.
        windows, within = np.divmod(steps, span := _WINDOW // MOST_OWNERS)
        sizes = np.minimum(self._before[-1, segments] - windows * span, span)
        keys = derive_each(self._key, windows * MOST_OWNERS + segments)
        turns = windows * span + permuted_each(within, sizes, keys)

        indices, rows = np.empty_like(positions), np.arange(len(positions))
        for owner, (_, start, order) in enumerate(self._parts):
            before = self._before[owner, segments]
            count, left = (
                self._before[owner + 1, segments] - before,
                self._before[-1, segments] - before,
            )
            # Each segment has a phase of its own, or all would turn to a small source at once.
            taken, rest = np.divmod(
                turns * count + segments * 37 % MOST_OWNERS * left // MOST_OWNERS, left
            )
            own = rest + count >= left
            places = (before + taken) * MOST_OWNERS + segments - self._bounds[owner]
            indices[rows[own]] = start + order[places[own]]
            rows, turns, segments = rows[~own], (turns - taken)[~own], segments[~own]
        return indices
