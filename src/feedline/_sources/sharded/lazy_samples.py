"""Reads the samples of shards that have not been indexed.

A sample is then one range of its shard, which is scanned after it has been read. So its key and its
label come with its bytes, and cannot be another's.
"""

import collections
import io
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._errors import DataError
from feedline._runtime.block_cache import BlockCache
from feedline._runtime.index_cache import Index
from feedline._runtime.ranges import CUT
from feedline._sources import blocks
from feedline._sources.blocks import BlockMap
from feedline._sources.downloads import SampleRanges
from feedline._sources.order import rows_by_value
from feedline._sources.sharded.catalogs import Catalog
from feedline._sources.sharded.sample_table import SampleTable
from feedline._sources.sharded.scanner import OFFSET, Scanner, bounds_between, is_in_sequence
from feedline._sources.sharded.shard_files import ShardFiles
from feedline._types import Bools, Ints

# The batches whose keys are remembered, for the errors that decoding them may bring.
_REMEMBERED = 64
_BOUNDS_AT_ONCE = 512


class LazySamples:
    """Finds a shard's samples when one of them is first needed.

    Args:
        are_samples: says which rows of an index are samples.
    """

    def __init__(
        self,
        shard_files: ShardFiles,
        catalog: Catalog,
        scanner: Scanner,
        are_samples: Callable[[list[Index]], Bools],
    ) -> None:
        self._files, self.catalog, self._scanner = shard_files, catalog, scanner
        self._are_samples = are_samples
        sizes = 8 * (catalog.counts + 1)
        self._map = BlockMap(catalog.counts, sizes, np.arange(len(sizes)))
        self._bounds = BlockCache(sizes, blocks.memory_limit())
        self._recent: collections.deque[tuple[Ints, SampleTable]] = collections.deque(
            maxlen=_REMEMBERED
        )
        # No read would ever show that a shard which is said to be empty has samples.
        empty = (catalog.counts == 0).nonzero()[0].tolist()
        for shard, index in zip(empty, shard_files.indexes(scanner, empty), strict=True):
            self.require_count(shard, int(are_samples([index]).sum()))

    def ranges_of(self, indices: Ints) -> SampleRanges:
        """Returns the one range of each sample."""
        shards = self._map.block_of(indices)
        numbers = indices - self._map.starts[shards]
        starts, ends = np.empty_like(indices), np.empty_like(indices)
        groups = list(rows_by_value(shards))
        for first in range(0, len(groups), _BOUNDS_AT_ONCE):
            wanted, rows = zip(*groups[first : first + _BOUNDS_AT_ONCE], strict=True)
            for own, bounds in zip(rows, self._bounds.get(wanted, self._find_bounds), strict=True):
                starts[own], ends[own] = bounds[numbers[own]], bounds[numbers[own] + 1]
        return SampleRanges(shards, starts[:, None], (ends - starts)[:, None])

    def scan(self, indices: Ints, samples: list[bytes]) -> tuple[bytes, list[Index], SampleTable]:
        """Returns the samples' bytes end to end, with the indexes and the table of those."""
        data = b"".join([*samples, self._scanner.ending])
        ends = np.cumsum(list(map(len, samples)))
        shards = self._map.block_of(indices)
        try:
            indexes = [self._scanned(data, 0)]
            kept = self._one_in_each(indexes[0], ends)
        except DataError:
            kept = None
        if kept is None:
            # One of them is wrong, or two have the same key and were taken for one.
            starts = [0, *ends[:-1].tolist()]
            alone = list(map(self._scanned_alone, indices.tolist(), samples, starts))
            indexes, kept = [index for index, _ in alone], np.concatenate([of for _, of in alone])
        table = SampleTable(self._scanner, indexes, [0] * len(indexes), kept)
        table.shards = shards
        self._recent.append((indices, table))
        return data, indexes, table

    def place_of(self, index: int) -> tuple[int, Any]:
        """Returns a sample's shard, and its key if it was read lately, or else its number there."""
        shard = int(self._map.block_of(index))
        for indices, table in list(self._recent) if self._scanner.has_keys else ():
            for key in table.keys((indices == index).nonzero()[0]):
                return shard, key
        return shard, index - int(self._map.starts[shard])

    def require_count(self, shard: int, count: int) -> None:
        """Refuses a shard that has another number of samples than the catalog says."""
        if count != (stated := self.catalog.counts[shard]):
            raise self._misfit(shard, f"it has {count:,} samples, not {stated:,}")

    def _find_bounds(self, shards: list[int]) -> list[Ints]:
        found = self.catalog.bounds(shards)
        if found is None:
            indexes = self._files.indexes(self._scanner, shards, with_ends=True)
            found = list(map(self._bounds_in, shards, indexes))
        for shard, bounds in zip(shards, found, strict=True):
            self.require_count(shard, len(bounds) - 1)
            if (np.diff(bounds) <= 0).any():
                raise self._misfit(shard, CUT)
        return found

    def _bounds_in(self, shard: int, index: Index) -> Ints:
        if not is_in_sequence(index):
            cause = "it is compressed, or its samples do not lie one after another, unlike in"
            first = self._files.shards[0][0]
            raise DataError(f"{cause} {first}; pass index=False", self._files.shards[shard][0])
        ends = index["ends"][self._are_samples([index])]
        self.require_count(shard, len(ends))
        return bounds_between(ends, int(index["size"]))

    def _scanned(self, data: bytes, shard: int) -> Index:
        return self._scanner.scan(io.BytesIO(data), len(data), self._files.shards[shard][0])

    def _scanned_alone(self, index: int, sample: bytes, start: int) -> tuple[Index, Bools]:
        """Returns the index of one sample that lies at `start`, and which of its rows that is."""
        shard = int(self._map.block_of(index))
        number = index - self._map.starts[shard]
        try:
            found = self._scanned(sample + self._scanner.ending, shard)
        except DataError:
            found = None
        if found is None or (kept := self._one_in_each(found, np.array([len(sample)]))) is None:
            raise self._misfit(shard, f"its sample {number:,} is damaged or lies elsewhere")
        found["entries"][..., OFFSET] += start
        return found, kept

    def _one_in_each(self, index: Index, ends: Ints) -> Bools | None:
        """Returns the rows that are samples, if there is just one in each range up to `ends`."""
        owners = ends.searchsorted(index["starts"], side="right")
        if not is_in_sequence(index) or (owners != ends.searchsorted(index["ends"])).any():
            return None
        # A range's only row is its sample, even if it lacks all fields.
        kept = self._are_samples([index]) | (np.bincount(owners)[owners] == 1)
        return kept if np.array_equal(owners[kept], np.arange(len(ends))) else None

    def _misfit(self, shard: int, found: str) -> DataError:
        return self.catalog.misfit(shard, self._files.shards[shard][0], found)
