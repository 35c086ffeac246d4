"""Byte ranges of compressed and remote files, read a few megabytes at a time."""

import collections
import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline._errors import BadSamples, DataError
from feedline._runtime import files
from feedline._runtime.inflate import Bookmark, Inflater
from feedline._runtime.ranges import CUT, FileNames
from feedline._runtime.stamps import Stamp
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.blocks import Blocks
from feedline._sources.order import Order
from feedline._types import Bools, Ints

PAGE_BYTES = 4 << 20
_MOST_BOOKMARKS = 512


class Pages:
    """Treats the unpacked files as one line of bytes, cut into pages that start with a sample.

    Args:
        sizes: each file's unpacked size.
        shards, starts: each sample's file, and the offset of its first byte.
        anchors: the offset of each sample's largest field, whose page is its block in a shuffle.
    """

    def __init__(
        self,
        names: FileNames,
        compressed: Bools,
        sizes: Ints,
        shards: Ints,
        starts: Ints,
        anchors: Ints,
    ) -> None:
        self._names, self._compressed = names, compressed
        self._bases = sizes.cumsum() - sizes
        self._cuts = _cuts(self._bases, sizes, np.sort(self._bases[shards] + starts))
        self._shards = self._bases.searchsorted(self._cuts[:-1], side="right") - 1
        # A block's samples are consecutive, even if an archive's members are not.
        homes = np.maximum.accumulate(self._page_of(self._bases[shards] + anchors))
        pages = np.arange(len(self._shards))
        runs = np.where(compressed[self._shards], len(pages) + self._shards, pages)
        self.blocks = Blocks(np.bincount(homes, minlength=len(pages)), np.diff(self._cuts), runs)
        self._bookmarks: collections.OrderedDict[int, Bookmark] = collections.OrderedDict()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bookmarks": collections.OrderedDict()}

    def read(self, shards: Ints, offsets: Ints, lengths: Ints, workers: Workers) -> list[bytes]:
        """Raises BadSamples."""
        starts = self._bases[shards] + offsets
        first = self._page_of(starts)
        spanned = np.where(lengths > 0, self._page_of(starts + lengths - 1) - first + 1, 0)
        owners = np.repeat(np.arange(len(starts)), spanned)
        pages = np.repeat(first - spanned.cumsum() + spanned, spanned) + np.arange(len(owners))

        pieces: list[list[bytes]] = [[] for _ in starts]
        causes = {}
        with workers.shared.timing("reading"):
            for page, at, data in self.blocks.read(pages, lambda new: self._load(new, workers)):
                for row in owners[at].tolist():
                    if isinstance(data, OSError):
                        causes[row] = f"cannot be read: {data.strerror or data}"
                    else:
                        start = starts[row] - self._cuts[page]
                        pieces[row].append(data[max(start, 0) : start + lengths[row]])
        if causes:
            raise BadSamples(causes)
        return list(map(b"".join, pieces))

    def _page_of(self, places: Ints) -> Ints:
        return self._cuts[:-1].searchsorted(places, side="right") - 1

    def _span(self, page: int) -> tuple[str, int, int, Stamp | None]:
        shard = self._shards[page]
        start, end = (self._cuts[page : page + 2] - self._bases[shard]).tolist()
        return self._names[shard], start, end, self._names.stamp(shard)

    def _load(self, pages: list[int], workers: Workers) -> list[bytes | OSError]:
        tasks = []
        plain: list[int] = []
        for shard, group in itertools.groupby(pages, self._shards.__getitem__):
            if files.is_remote(self._names[shard]) and not self._compressed[shard]:
                plain += group
            else:
                tasks.append(workers.samples.submit(self._load_in_order, list(group)))
        loaded: dict[int, bytes | OSError] = {}
        if plain:
            spans = [files.remote().Span(*self._span(page)) for page in plain]
            loaded.update(zip(plain, files.remote().read_spans(spans), strict=True))
        for task in tasks:
            loaded |= task.result()
        return [self._if_whole(page, loaded[page]) for page in pages]

    def _if_whole(self, page: int, data: bytes | OSError) -> bytes | OSError:
        cut = isinstance(data, bytes) and len(data) < self._cuts[page + 1] - self._cuts[page]
        return OSError(CUT) if cut else data

    def _load_in_order(self, pages: list[int]) -> dict[int, bytes | OSError]:
        """Pages of one file."""
        loaded: dict[int, bytes | OSError] = {}
        location, _, _, stamp = self._span(pages[0])
        try:
            with files.open_file(location, stamp=stamp) as file:
                for page in pages:
                    loaded[page] = self._load_one(file, page)
        except OSError as error:
            cause = OSError(error.cause) if isinstance(error, DataError) else error
            return dict.fromkeys(pages, cause) | loaded
        return loaded

    def _load_one(self, file: Any, page: int) -> bytes:
        _, start, end, _ = self._span(page)
        if not self._compressed[self._shards[page]]:
            file.seek(start)
            return bytes(file.read(end - start))
        first = page
        while not (bookmark := self._bookmarks.get(first)) and self._span(first)[1] > 0:
            first -= 1
        # The pages passed over get no bookmarks, which would push out those of the other lanes.
        stream = Inflater(file, bookmark)
        stream.seek(start)
        data = stream.read(end - start)
        self._remember(page + 1, stream)
        return data

    def _remember(self, page: int, stream: Inflater) -> None:
        if page < len(self._shards) and self._shards[page] == self._shards[page - 1]:
            self._bookmarks.pop(page, None)
            self._bookmarks[page] = stream.bookmark()
        with contextlib.suppress(KeyError):
            while len(self._bookmarks) > _MOST_BOOKMARKS:
                self._bookmarks.popitem(last=False)


def _cuts(bases: Ints, sizes: Ints, starts: Ints) -> Ints:
    """The ends of files, and regular steps that go back to the start of a sample if one is near."""
    steps = np.concatenate(
        [np.arange(base, base + size, PAGE_BYTES) for base, size in zip(bases, sizes, strict=True)]
    )
    before = starts[np.maximum(starts.searchsorted(steps, side="right") - 1, 0)]
    near = (before <= steps) & (steps - before < PAGE_BYTES) & ~np.isin(steps, bases)
    return np.unique(np.concatenate([bases + sizes, np.where(near, before, steps)]))


class PagedSource(Source):
    """A source that shuffles by blocks when its files have to be read through pages."""

    _pages: Pages | None

    def _shuffled(self, seed: int, epoch: int) -> Order:
        if self._pages is None:
            return super()._shuffled(seed, epoch)
        return self._pages.blocks.shuffled(seed, epoch)

    def _identity(self) -> Iterator[Any]:
        yield from super()._identity()
        if self._pages is not None:
            yield from self._pages.blocks.identity()
