"""Which positions of an epoch make up each step."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from feedline._types import Ints

LastBatch: TypeAlias = Literal["partial", "drop", "fill"]


@dataclass(frozen=True)
class Dealing:
    """How an epoch is shared out, and whose share is wanted."""

    batch_size: int
    rank: int
    world_size: int
    last_batch: LastBatch


class SampleSchedule:
    """Deals positions from `start` on, one at a time: rank r takes r, r + world_size, and so on."""

    def __init__(self, count: int, dealing: Dealing, start: int) -> None:
        self._count = count
        self._dealing = dealing
        self._start = start
        self._stride = dealing.batch_size * dealing.world_size
        steps, rest = divmod(count - start, self._stride)
        self._steps = steps + (rest > 0 and dealing.last_batch != "drop")
        most = dealing.batch_size if dealing.last_batch == "fill" else count
        self._lanes = dealing.rank + dealing.world_size * np.arange(min(dealing.batch_size, most))

    def __len__(self) -> int:
        return self._steps

    def positions(self, step: int) -> tuple[Ints, int]:
        """Also returns how many of them are filler: those past the end, which wrap round."""
        start = self._start + step * self._stride
        left, dealing = self._count - start, self._dealing
        if left >= self._stride:
            return self._lanes + start, 0
        rows = -(-left // dealing.world_size) if dealing.last_batch == "partial" else None
        positions = self._lanes[:rows] + start
        return positions, len(positions) - len(range(dealing.rank, left, dealing.world_size))

    def position_after(self, step: int) -> int:
        """How many positions all ranks together have had once this step is over."""
        return min(self._start + (step + 1) * self._stride, self._count)


class BatchSchedule:
    """Deals ready-made batches whole. Batch i holds the positions from `bounds[i]` to the next."""

    def __init__(self, bounds: Ints, dealing: Dealing, start: int) -> None:
        first = int(bounds.searchsorted(start))
        if bounds[first] != start:
            raise ValueError(
                f"the restored position {start:,} lies inside one of the sampler's batches; "
                "the sampler must give the batches that it gave when the state was saved"
            )
        self._bounds = bounds[first:]
        self._dealing = dealing
        steps, rest = divmod(len(self._bounds) - 1, dealing.world_size)
        self._steps = steps + (rest > 0 and dealing.last_batch != "drop")

    def __len__(self) -> int:
        return self._steps

    def positions(self, step: int) -> tuple[Ints, int]:
        """Filler makes this rank's batch as long as the longest of the step."""
        dealing = self._dealing
        bounds = self._bounds[step * dealing.world_size :][: dealing.world_size + 1]
        own = bounds[dealing.rank :][:2]
        real = np.arange(own[0], own[1]) if len(own) == 2 else bounds[:0]
        rows = dealing.batch_size if dealing.last_batch == "fill" else int(np.diff(bounds).max())
        pad = rows - len(real)
        return np.concatenate([real, self._bounds[-1] + np.arange(pad)]), pad

    def position_after(self, step: int) -> int:
        return int(self._bounds[min((step + 1) * self._dealing.world_size, len(self._bounds) - 1)])


Schedule: TypeAlias = SampleSchedule | BatchSchedule
