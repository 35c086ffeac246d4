"""An order in which several sources take turns."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from feedline._plan.draws import derive
from feedline._sources.order import Endless, Order, Permutation, Purpose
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

    def _turns(self, positions: Ints) -> Ints:
        within = positions % _WINDOW
        turns, last = positions - within, positions >= self._last_window
        for window, chosen in zip(self._windows, (~last, last), strict=True):
            turns[chosen] += window[within[chosen]]
        return turns
