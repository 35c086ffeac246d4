"""Divides an epoch into steps, and says which rows make up each step's batch."""

import threading
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._arrays import LONGEST_WITH_GIL
from feedline._engine.batches import BatchRows
from feedline._engine.executor import Executor
from feedline._engine.partners import Partners, Windows
from feedline._engine.skipping import spread
from feedline._loader.ordering import EpochOrder
from feedline._loader.schedule import BatchSchedule, SampleSchedule, Schedule, Sharding
from feedline._plan.rng import position_keys
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.order import Endless, Permutation
from feedline._types import Ints

# The order is computed for many steps at once, which costs little more than for one.
_TABLE_ROWS_AT_ONCE = 1 << 14
_IMAGE_ROWS_AT_ONCE = 1 << 12
# How many samples of the order a partner is drawn from, if the source reads whole blocks.
_NEAR_PARTNERS = 32

# A step's rows, with their source, its executor, and other rows to fill a batch of bad ones.
Work: TypeAlias = tuple[BatchRows, Source, Executor, Callable[[], BatchRows] | None]


class Epoch(Protocol):
    """One epoch as a pass sees it. Steps count from the position at which the pass starts."""

    number: int
    # None for a stream, whose end shows only when it comes.
    steps: int | None

    def work(self, step: int, workers: Workers) -> Work | None:
        """Returns what makes a step's batch, or None past the end.

        Several threads call it at once.
        """

    def mark_delivered(self, step: int) -> int:
        """Notes that the consumer has had this step, and returns the position reached."""

    def rows(self) -> int:
        """How many rows this rank has in the whole epoch, as far as is known."""


class IndexedEpoch:
    """An epoch of a source with a length."""

    steps: int | None

    def __init__(
        self,
        source: Source,
        executor: Executor,
        seed: int,
        number: int,
        order: EpochOrder,
        sharding: Sharding,
        start: int,
    ) -> None:
        if start > order.size:
            raise ValueError(f"the restored position {start:,} is past the end of epoch {number}")
        self._source, self._executor, self._seed, self.number = source, executor, seed, number
        self._size, self._order, bounds = order
        self._world_size = sharding.world_size
        self._schedule = schedule_for(self._size, bounds, sharding, start)
        self.steps = len(self._schedule)
        self._has_pictures = bool(source.schema.pictures)
        at_once = _IMAGE_ROWS_AT_ONCE if self._has_pictures else _TABLE_ROWS_AT_ONCE
        self._block_steps = max(at_once // sharding.batch_size, 1)
        self._planned: dict[int, BatchRows] = {}
        self._lock = threading.Lock()
        self._partners = Partners(self._windows()) if executor.combines(number) else None

    def work(self, step: int, workers: Workers) -> Work:
        with self._lock:
            if step not in self._planned:
                self._plan_block(step - step % self._block_steps)
            return self._planned.pop(step), self._source, self._executor, self._spare

    def mark_delivered(self, step: int) -> int:
        return min(int(self._schedule.ends[step]), self._size)

    def rows(self) -> int:
        return -(-self._size // self._world_size)

    def _plan_block(self, first: int) -> None:
        steps = range(first, min(first + self._block_steps, len(self._schedule)))
        dealt = [self._schedule.positions(step) for step in steps]
        block = np.concatenate([positions for positions, _ in dealt])
        if self._has_pictures:
            indices = _in_pieces(self._indices, block)
            keys = _in_pieces(lambda piece: position_keys(self._seed, self.number, piece), block)
        else:
            indices, keys = self._indices(block), None
        end = 0
        for step, (positions, pad) in zip(steps, dealt, strict=True):
            own = slice(end, end := end + len(positions))
            self._planned[step] = BatchRows(
                positions, indices[own], pad, None if keys is None else keys[own], self._partners
            )

    def _indices(self, positions: Ints) -> Ints:
        return self._order[positions % self._size]

    def _reads(self, positions: Ints) -> Ints:
        """Returns the indices that loading these positions reads, in order and with partners."""
        rows = BatchRows(positions, self._indices(positions), partners=self._partners)
        if self._partners is None:
            return rows.indices
        parts = [rows, *self._executor.partners_of(self._seed, self.number, rows)]
        order = np.concatenate([part.positions for part in parts]).argsort(kind="stable")
        return np.concatenate([part.indices for part in parts])[order]

    def _spare(self) -> BatchRows:
        positions = spread(self._size)
        return BatchRows(positions, self._indices(positions), partners=self._partners)

    def _windows(self) -> Windows:
        """Returns the candidates for partners, from as far around as costs nothing to read."""
        shuffled = self._source._shuffled(self._seed, self.number)
        if not isinstance(shuffled, Permutation):
            # A segment's blocks are those that its rank reads anyway.
            return Windows(
                self._indices, self._size, _NEAR_PARTNERS, getattr(shuffled, "segments", 1)
            )
        # Each further round of an endless order would have to be made.
        round_size = self._order._size if isinstance(self._order, Endless) else self._size
        return Windows(self._indices, self._size, round_size)


def _in_pieces(function: Callable[[Ints], NDArray[Any]], positions: Ints) -> NDArray[Any]:
    """`function(positions)`, without giving up the GIL."""
    starts = range(0, len(positions), LONGEST_WITH_GIL)
    return np.concatenate([function(positions[at : at + LONGEST_WITH_GIL]) for at in starts])


def schedule_for(size: int, bounds: Ints | None, sharding: Sharding, start: int = 0) -> Schedule:
    """Returns the schedule for single samples, or for ready-made batches if there are `bounds`."""
    if bounds is None:
        return SampleSchedule(size, sharding, start)
    return BatchSchedule(bounds, sharding, start)
