"""The steps of one epoch, each of which can be loaded on its own."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._arrays import LONGEST_WITH_GIL
from feedline._loader.ordering import Round
from feedline._loader.pipeline import Loaded, Pipeline, Rows
from feedline._loader.schedule import BatchSchedule, Dealing, SampleSchedule, Schedule
from feedline._loader.skipping import Skipping
from feedline._runtime.workers import Workers
from feedline._types import Ints

# The order is computed for many steps at once, which costs little more than for one.
_TABLE_ROWS_AT_ONCE = 1 << 14
_IMAGE_ROWS_AT_ONCE = 1 << 12
_SPARE_ROWS = 32


class Epoch(ABC):
    """What a pass needs. Steps count from the position at which the pass starts."""

    # None for a stream, whose end shows only when it comes.
    steps: int | None

    @abstractmethod
    def load(self, step: int, workers: Workers) -> Loaded | None:
        """None past the end. Several threads call it at once."""

    @abstractmethod
    def leave(self, step: int) -> int:
        """The consumer has had this step. Returns the position reached."""

    @abstractmethod
    def rows(self) -> int:
        """How many rows this rank has in the whole epoch, as far as is known."""


class IndexedEpoch(Epoch):
    def __init__(
        self,
        pipeline: Pipeline,
        skipping: Skipping | None,
        number: int,
        order: Round,
        dealing: Dealing,
        start: int,
    ) -> None:
        if start > order.size:
            raise ValueError(f"the restored position {start:,} is past the end of epoch {number}")
        self._pipeline = pipeline
        self._skipping = skipping
        self._number = number
        self._size, self._order, bounds = order
        self._world_size = dealing.world_size
        self._schedule = schedule_for(self._size, bounds, dealing, start)
        self.steps = len(self._schedule)
        self._has_images = pipeline.source._has_images
        at_once = _IMAGE_ROWS_AT_ONCE if self._has_images else _TABLE_ROWS_AT_ONCE
        self._block_steps = max(at_once // dealing.batch_size, 1)
        self._planned: dict[int, Rows] = {}
        self._lock = threading.Lock()

    def load(self, step: int, workers: Workers) -> Loaded:
        with self._lock:
            if step not in self._planned:
                self._plan_block(step - step % self._block_steps)
            rows = self._planned.pop(step)
        if self._skipping is None:
            return self._pipeline.load(rows, self._number, workers)
        return self._skipping.load(self._pipeline, rows, self._spare, self._number, workers)

    def leave(self, step: int) -> int:
        return self._schedule.position_after(step)

    def rows(self) -> int:
        return -(-self._size // self._world_size)

    def _plan_block(self, first: int) -> None:
        steps = range(first, min(first + self._block_steps, len(self._schedule)))
        dealt = [self._schedule.positions(step) for step in steps]
        block = np.concatenate([positions for positions, _ in dealt])
        if self._has_images:
            indices = _in_pieces(self._indices, block)
            keys = _in_pieces(lambda piece: self._pipeline.keys(piece, self._number), block)
        else:
            indices, keys = self._indices(block), None
        end = 0
        for step, (positions, pad) in zip(steps, dealt, strict=True):
            own = slice(end, end := end + len(positions))
            self._planned[step] = Rows(
                positions, indices[own], pad, None if keys is None else keys[own]
            )

    def _indices(self, positions: Ints) -> Ints:
        return self._order[positions % self._size]

    def _spare(self) -> Rows:
        # From all over the epoch, because bad samples often lie together.
        positions = np.linspace(0, self._size - 1, min(self._size, _SPARE_ROWS), dtype=np.int64)
        return Rows(positions, self._indices(positions))


def _in_pieces(function: Callable[[Ints], NDArray[Any]], positions: Ints) -> NDArray[Any]:
    """`function(positions)`, without giving up the GIL."""
    starts = range(0, len(positions), LONGEST_WITH_GIL)
    return np.concatenate([function(positions[at : at + LONGEST_WITH_GIL]) for at in starts])


def schedule_for(size: int, bounds: Ints | None, dealing: Dealing, start: int = 0) -> Schedule:
    if bounds is None:
        return SampleSchedule(size, dealing, start)
    return BatchSchedule(bounds, dealing, start)
