"""Deals an epoch's positions to steps and ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from feedline._types import Ints

LastBatch: TypeAlias = Literal["partial", "drop", "fill"]


@dataclass(frozen=True)
class Sharding:
    """How an epoch is shared out, and whose share is wanted."""

    batch_size: int
    rank: int
    world_size: int
    last_batch: LastBatch
    # Whether a last step's padding must come behind all real rows, when the ranks' are joined.
    padding_last: bool = False


class SampleSchedule:
    """Deals positions from `start` on, one at a time: rank r takes r, r + world_size, and so on."""

    def __init__(self, count: int, sharding: Sharding, start: int) -> None:
        self._count = count
        self._sharding = sharding
        self._start = start
        self._stride = sharding.batch_size * sharding.world_size
        steps, rest = divmod(count - start, self._stride)
        self._steps = steps + (rest > 0 and sharding.last_batch != "drop")
        # How many positions all ranks together have had after each step. The last may be too many.
        self.ends: Sequence[int] = range(start + self._stride, count + self._stride, self._stride)
        most = sharding.batch_size if sharding.last_batch == "fill" else count
        self._offsets = sharding.rank + sharding.world_size * np.arange(
            min(sharding.batch_size, most)
        )

    def __len__(self) -> int:
        return self._steps

    def positions(self, step: int) -> tuple[Ints, int]:
        """Returns a step's positions, and how many are padding: those past the end, which wrap."""
        start = self._start + step * self._stride
        left, sharding = self._count - start, self._sharding
        if left >= self._stride:
            return self._offsets + start, 0
        rows = -(-left // sharding.world_size) if sharding.last_batch == "partial" else None
        positions = self._offsets[:rows] + start
        if sharding.padding_last:
            first, size = sharding.rank * len(positions), len(positions)
            return start + first + np.arange(size), min(max(first + size - left, 0), size)
        return positions, len(positions) - len(range(sharding.rank, left, sharding.world_size))


class BatchSchedule:
    """Deals ready-made batches whole. Batch i holds the positions from `bounds[i]` to the next."""

    def __init__(self, bounds: Ints, sharding: Sharding, start: int) -> None:
        first = int(bounds.searchsorted(start))
        if bounds[first] != start:
            raise ValueError(
                f"the restored position {start:,} lies inside one of the sampler's batches; "
                "the sampler must give the batches that it gave when the state was saved"
            )
        self._bounds = bounds[first:]
        self._sharding = sharding
        steps, rest = divmod(len(self._bounds) - 1, sharding.world_size)
        self._steps = steps + (rest > 0 and sharding.last_batch != "drop")
        self.ends = [*self._bounds[sharding.world_size :: sharding.world_size], self._bounds[-1]]

    def __len__(self) -> int:
        return self._steps

    def positions(self, step: int) -> tuple[Ints, int]:
        """Returns a step's positions, and how many are padding to match the longest rank's."""
        sharding = self._sharding
        bounds = self._bounds[step * sharding.world_size :][: sharding.world_size + 1]
        own = bounds[sharding.rank :][:2]
        real = np.arange(own[0], own[1]) if len(own) == 2 else bounds[:0]
        rows = sharding.batch_size if sharding.last_batch == "fill" else int(np.diff(bounds).max())
        pad = rows - len(real)
        return np.concatenate([real, self._bounds[-1] + np.arange(pad)]), pad


Schedule: TypeAlias = SampleSchedule | BatchSchedule
