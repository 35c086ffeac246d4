"""Which positions of an epoch make up each step."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from feedline._types import Ints

LastBatch: TypeAlias = Literal["partial", "drop", "fill"]


@dataclass(frozen=True)
class Schedule:
    """Deals an epoch's positions to ranks: rank r takes r, r + world_size, and so on."""

    count: int
    batch_size: int
    rank: int
    world_size: int
    last_batch: LastBatch

    def __len__(self) -> int:
        steps, rest = divmod(self.count, self.batch_size * self.world_size)
        return steps + (rest > 0 and self.last_batch != "drop")

    def positions(self, step: int) -> tuple[Ints, int]:
        """Also returns how many of them are filler: those past the end, which wrap round."""
        start = step * self.batch_size * self.world_size
        left = self.count - start
        rows = self.batch_size
        if self.last_batch == "partial":
            rows = min(rows, -(-left // self.world_size))
        real = min(rows, len(range(self.rank, left, self.world_size)))
        return start + self.rank + self.world_size * np.arange(rows), rows - real
