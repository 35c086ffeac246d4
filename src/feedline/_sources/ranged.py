"""Sources whose samples are byte ranges of a few large files."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline._runtime.files import is_url
from feedline._runtime.ranges import FileNames
from feedline._runtime.workers import Workers
from feedline._sources import first_block_order
from feedline._sources.base import Source
from feedline._sources.blocks import BlockMap
from feedline._sources.downloads import Downloads, Wanted
from feedline._sources.first_block_order import FirstBlocks
from feedline._sources.order import Order
from feedline._sources.pages import Extents, Pages
from feedline._types import Ints


class RangedSource(Source):
    """Chooses how to read: natively, by downloads, or through pages. The shuffle follows suit."""

    # None for local files that are not compressed.
    _reader: Downloads | Pages | None = None
    _blocks: BlockMap | None = None
    _first_blocks: FirstBlocks | None = None

    @abstractmethod
    def _wanted(self, indices: Ints) -> tuple[Wanted, Ints]:
        """The ranges that reading these samples takes, sample by sample, and whose each is."""

    def _read_by_blocks(self, names: FileNames, extents: Extents) -> None:
        """For a source with compressed or remote files."""
        first = extents.paged(first_block_order.PAGE_BYTES)[2]
        self._first_blocks = FirstBlocks(first.counts, first.sizes, first.runs)
        if extents.compressed.any() or not all(map(is_url, names.tolist())):
            self._reader = Pages(names, extents)
            self._has_blocks, self._blocks = True, self._reader.block_map
        else:
            counts = np.bincount(extents.shards, minlength=len(extents.sizes))
            self._read_by_downloads(names, counts, extents.sizes)

    def _read_by_downloads(self, names: FileNames, counts: Ints, sizes: Ints) -> None:
        self._reader = Downloads(names, sizes, int(counts.sum()))
        self._blocks = BlockMap(counts, sizes, np.arange(len(sizes)), divisible=True)
        self._has_blocks, self._reads_ahead = True, self._reader.ahead

    def _block_map(self) -> BlockMap | None:
        return self._blocks

    def _expect(self, indices: Ints, share: float, workers: Workers) -> None:
        if isinstance(self._reader, Downloads):
            self._reader.expect(*self._wanted(indices), share, workers)

    def _first_shuffled(self, seed: int, epoch: int) -> Order:
        if self._first_blocks is None:
            return self._shuffled(seed, epoch)
        return self._first_blocks.shuffled(seed, epoch)

    def _identity(self) -> Iterator[Any]:
        yield from super()._identity()
        if self._first_blocks is not None:
            yield from self._first_blocks.identity()
