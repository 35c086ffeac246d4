"""Where a source's samples lie, if they cannot be read one by one at no extra cost."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline._runtime.block_cache import BlockCache
from feedline._sources.order import rows_by_value
from feedline._types import Ints

# The blocks that a shuffle usually draws from at one time, and half of what a process may hold.
# Changing it changes the order.
WINDOW_BYTES = 256 << 20
_MOST_AT_ONCE = 64


def memory_limit() -> int:
    """Returns the bytes of blocks that a process may hold."""
    return 2 * WINDOW_BYTES


@dataclass(frozen=True)
class BlockMap:
    """All that a shuffle knows of the files.

    Attributes:
        counts: how many samples each block holds.
        sizes: each block's bytes in memory.
        runs: blocks with the same number here can only be read one after another.
        divisible: whether a sample can be read without the rest of its block, as in a remote file
            that is not compressed.
        members: the samples of all blocks in turn, or None if that is their own order.
    """

    counts: Ints
    sizes: Ints
    runs: Ints
    divisible: bool = False
    members: Ints | None = None

    @functools.cached_property
    def ends(self) -> Ints:
        return self.counts.cumsum()

    @functools.cached_property
    def starts(self) -> Ints:
        return self.ends - self.counts

    @functools.cached_property
    def usual_size(self) -> int:
        """That of the block which the average sample is in: a few odd ones must not decide."""
        weighted = sum(map(int.__mul__, self.sizes.tolist(), self.counts.tolist()))
        return max(weighted // max(len(self), 1), 1)

    def __len__(self) -> int:
        return int(self.ends[-1])

    def block_of(self, places: Any) -> Any:
        """Returns the block that holds each place. Without `members`, a place is an index."""
        return self.ends.searchsorted(places, side="right")

    def subset(self, indices: Ints) -> "BlockMap":
        places = indices if self.members is None else self.members.argsort()[indices]
        counts = np.bincount(self.block_of(places), minlength=len(self.counts))
        if self.divisible:
            sizes = self.sizes // np.maximum(self.counts, 1) * counts
        else:
            sizes = self.sizes * (counts > 0)
        members = places.argsort(kind="stable") if (np.diff(places) < 0).any() else None
        return replace(self, counts=counts, sizes=sizes, members=members)

    @staticmethod
    def joined(maps: "Sequence[BlockMap]") -> "BlockMap":
        """The maps must all be divisible, or none."""
        runs, members, first_run, first_sample = [], [], 0, 0
        for part in maps:
            runs.append(part.runs + first_run)
            if any(other.members is not None for other in maps):
                own = np.arange(len(part)) if part.members is None else part.members
                members.append(own + first_sample)
            first_run, first_sample = int(runs[-1].max()) + 1, first_sample + len(part)
        return BlockMap(
            np.concatenate([part.counts for part in maps]),
            np.concatenate([part.sizes for part in maps]),
            np.concatenate(runs),
            maps[0].divisible,
            np.concatenate(members) if members else None,
        )


class BlockReader:
    """Reads whole blocks through the process's cache."""

    def __init__(self, sizes: Ints, usual_size: int) -> None:
        self._at_once = min(max(WINDOW_BYTES // usual_size, 1), _MOST_AT_ONCE)
        self._cache = BlockCache(sizes, max(memory_limit(), 2 * usual_size))

    def read(
        self, wanted: Ints, load: Callable[[list[int]], Sequence[Any]]
    ) -> Iterator[tuple[int, Ints, Any]]:
        """Each wanted block, its rows in `wanted`, and its content or the exception from `load`."""
        groups = list(rows_by_value(wanted))
        for start in range(0, len(groups), self._at_once):
            blocks, rows = zip(*groups[start : start + self._at_once], strict=True)
            yield from zip(blocks, rows, self._cache.get(blocks, load), strict=True)
