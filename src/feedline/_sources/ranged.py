"""The base of sources whose samples are byte ranges of a few large files."""

import functools
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline._errors import BadSamples
from feedline._runtime.files import is_url
from feedline._runtime.kept_downloads import KeptDownloads
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources import blocks, first_block_order
from feedline._sources.base import Source
from feedline._sources.blocks import BlockMap
from feedline._sources.downloads import Downloads, SampleRanges
from feedline._sources.fingerprints import Outlined
from feedline._sources.first_block_order import FirstBlocks
from feedline._sources.order import Computed, Order, Permutation
from feedline._sources.pages import Extents, Pages
from feedline._types import Ints


class RangedSource(Source):
    """Reads byte ranges natively, by downloads or through pages, and shuffles to suit that.

    A source is lazy if it knows only how many samples each file has, and finds a sample's bytes,
    key and label when the sample is read.
    """

    _names: FileNames
    # A block for each file, with its samples and its stored size.
    _shard_map: BlockMap
    _is_lazy = False
    # None for local files that are not compressed.
    _reader: Downloads | Pages | None = None
    _first_blocks: FirstBlocks | None = None

    @abstractmethod
    def _ranges_of(self, indices: Ints) -> SampleRanges:
        """Returns the byte ranges that reading these samples takes."""

    @abstractmethod
    def _indexed(self) -> "RangedSource":
        """Returns a copy of a lazy source that has indexed all its files."""

    @functools.cached_property
    def _whole(self) -> Any:
        """The copy that answers a lazy source's questions about all samples."""
        return self._indexed()

    @functools.cached_property
    def _kept(self) -> KeptDownloads:
        return KeptDownloads(blocks.memory_limit())

    def _set_files(self, names: FileNames, counts: Ints, sizes: Ints) -> None:
        """Prepares to read files that are not compressed."""
        self._names = names
        self._shard_map = BlockMap(counts, sizes, np.arange(len(sizes)), divisible=True)
        self._has_blocks = names.remote is not None and all(map(is_url, names.tolist()))
        self._reader = Downloads(names, self._shard_map, self._kept) if self._has_blocks else None
        self._reads_ahead = self._reader.ahead if self._reader else 0
        self._first_blocks = None

    def _set_extents(self, extents: Extents) -> None:
        """Follows `_set_files` if any file is compressed or remote, and the source is not lazy."""
        first = extents.paged(first_block_order.PAGE_BYTES)[2]
        self._first_blocks = FirstBlocks(first.counts, first.sizes, first.runs)
        if extents.compressed.any() or self._reader is None:
            self._reader = Pages(self._names, extents, self._kept)
            self._has_blocks, self._reads_ahead = True, 0

    def _fetch(self, indices: Ints, workers: Workers) -> list[Ranges]:
        """Returns each column of `_ranges_of`. Only local ranges are still to be read."""
        if self._reader is None:
            shards, offsets, lengths = self._ranges_of(indices)
            columns = zip(offsets.T, lengths.T, strict=True)
            return [Ranges(self._names, shards, at.copy(), size.copy()) for at, size in columns]
        with workers.shared.timing("reading"):
            samples = self._reader.read(indices, self._ranges_of, workers)
        return [Ranges.of_bytes(column) for column in zip(*samples, strict=True)]

    def _block_map(self) -> BlockMap | None:
        if isinstance(self._reader, Pages):
            return self._reader.block_map
        return self._shard_map if self._has_blocks else None

    def _expect(self, indices: Ints, share: float, workers: Workers) -> None:
        if isinstance(self._reader, Downloads):
            self._reader.expect(indices, share, workers)

    def _known_labels(self) -> Any:
        return None if self._is_lazy else self.labels

    def _had_block_order(self) -> bool:
        """Returns whether release 0.1 shuffled these files by blocks."""
        if not self._is_lazy:
            return self._first_blocks is not None and not self._first_blocks.fits
        size = int(self._shard_map.sizes.sum())
        return self._has_blocks and size > first_block_order.WINDOW_BYTES

    def _first_shuffled(self, seed: int, epoch: int) -> Order:
        if not self._had_block_order():
            return Permutation(len(self), seed, epoch)
        if self._first_blocks is not None:
            return self._first_blocks.shuffled(seed, epoch)
        order = functools.cache(lambda: self._whole._first_shuffled(seed, epoch))
        return Computed(lambda positions: order()[positions])

    def _identity(self) -> Iterator[Any]:
        outline = self._shard_map.counts, self._shard_map.sizes
        yield Outlined(outline, self._details, self._is_lazy, self._had_block_order())

    def _details(self) -> Iterator[Any]:
        if self._is_lazy:
            yield from self._whole._details()
        else:
            yield from super()._identity()
            yield from self._first_blocks.identity() if self._first_blocks else ()


def in_memory(ranges: Ranges, workers: Workers) -> list[bytes]:
    """Returns the bytes of each range, or raises BadSamples."""
    if ranges.in_memory:
        return list(map(bytes, ranges.in_memory.values()))
    fetched = Fetched(ranges, workers)
    if causes := fetched.failures():
        raise BadSamples(causes)
    return [fetched.blobs[row] for row in range(len(ranges.files))]
