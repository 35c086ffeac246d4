"""Byte ranges of compressed files, read a megabyte at a time."""

import collections
import contextlib
import itertools
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline._errors import BadSamples, DataError
from feedline._runtime import files
from feedline._runtime.inflate import Bookmark, Inflater
from feedline._runtime.kept_downloads import KeptDownloads
from feedline._runtime.ranges import CUT, FileNames
from feedline._runtime.stamps import Stamp
from feedline._runtime.workers import Workers
from feedline._sources.blocks import BlockMap, BlockReader
from feedline._sources.downloads import FindRanges
from feedline._types import Bools, Ints

PAGE_BYTES = 1 << 20
# Enough for every segment of a shuffle.
_MOST_BOOKMARKS = 1024
# Bookmarks at regular steps, which spare the segments of later epochs the way from a file's start.
_MOST_MILESTONES = 512
_SHORTEST_REQUEST = 64 << 10


class Extents(NamedTuple):
    """Where the samples lie in the unpacked files.

    Attributes:
        sizes: each file's unpacked size.
        shards, starts: each sample's file, and the offset of its first byte.
        anchors: the offset of each sample's largest field, whose page is its block in a shuffle.
    """

    compressed: Bools
    sizes: Ints
    shards: Ints
    starts: Ints
    anchors: Ints

    def paged(self, page_bytes: int) -> tuple[Ints, Ints, BlockMap]:
        """Treats the files as one line of bytes, and cuts it into pages that start with a sample.

        Returns the cuts, each page's file, and the pages as blocks.
        """
        bases = self.sizes.cumsum() - self.sizes
        cuts = _cuts(bases, self.sizes, np.sort(bases[self.shards] + self.starts), page_bytes)
        shards = bases.searchsorted(cuts[:-1], side="right") - 1
        homes = cuts[:-1].searchsorted(bases[self.shards] + self.anchors, side="right") - 1
        # A block's samples are consecutive, even if an archive's members are not.
        counts = np.bincount(np.maximum.accumulate(homes), minlength=len(shards))
        pages = np.arange(len(shards))
        runs = np.where(self.compressed[shards], len(pages) + shards, pages)
        return cuts, shards, BlockMap(counts, np.diff(cuts), runs)


class Pages:
    """Reads whole pages, and keeps the places at which unpacking can go on."""

    def __init__(self, names: FileNames, extents: Extents, kept: KeptDownloads) -> None:
        self._kept = kept
        self._names, self._compressed, self._sizes = names, extents.compressed, extents.sizes
        self._bases = extents.sizes.cumsum() - extents.sizes
        self._cuts, self._shards, self.block_map = extents.paged(PAGE_BYTES)
        self._reader = BlockReader(self.block_map.sizes, self.block_map.usual_size)
        self._bookmarks: collections.OrderedDict[int, Bookmark] = collections.OrderedDict()
        self._milestones: dict[int, Bookmark] = {}
        self._milestone_step = -(-len(self._shards) // _MOST_MILESTONES)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bookmarks": collections.OrderedDict(), "_milestones": {}}

    def read(self, indices: Ints, find: FindRanges, workers: Workers) -> list[list[bytes]]:
        """Returns the bytes of each sample's ranges, or raises BadSamples."""
        ranges = find(indices)
        width, lengths = ranges.lengths.shape[1], ranges.lengths.ravel()
        starts = (self._bases[ranges.shards, None] + ranges.offsets).ravel()
        first = self._page_of(starts)
        spanned = np.where(lengths > 0, self._page_of(starts + lengths - 1) - first + 1, 0)
        owners = np.repeat(np.arange(len(starts)), spanned)
        pages = np.repeat(first - spanned.cumsum() + spanned, spanned) + np.arange(len(owners))

        pieces: list[list[bytes]] = [[] for _ in starts]
        causes = {}
        for page, at, data in self._reader.read(pages, lambda new: self._load(new, workers)):
            for row in owners[at].tolist():
                if isinstance(data, OSError):
                    causes[row // width] = f"cannot be read: {data.strerror or data}"
                else:
                    start = starts[row] - self._cuts[page]
                    pieces[row].append(data[max(start, 0) : start + lengths[row]])
        if causes:
            raise BadSamples(causes)
        joined = list(map(b"".join, pieces))
        return [joined[row * width : (row + 1) * width] for row in range(len(indices))]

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
            if files.is_url(self._names[shard]) and not self._compressed[shard]:
                plain += group
            else:
                tasks.append(workers.samples.submit(self._load_in_order, list(group)))
        loaded: dict[int, bytes | OSError] = {}
        if plain:
            spans = list(map(self._span, plain))
            loaded.update(zip(plain, self._kept.read_spans(spans, workers), strict=True))
        for task in tasks:
            loaded |= task.result()
        return [self._if_whole(page, loaded[page]) for page in pages]

    def _if_whole(self, page: int, data: bytes | OSError) -> bytes | OSError:
        cut = isinstance(data, bytes) and len(data) < self._cuts[page + 1] - self._cuts[page]
        return OSError(CUT) if cut else data

    def _load_in_order(self, pages: list[int]) -> dict[int, bytes | OSError]:
        """Reads pages of one file."""
        loaded: dict[int, bytes | OSError] = {}
        try:
            with self._open(pages[0]) as file:
                for page in pages:
                    loaded[page] = self._load_one(file, page)
        except OSError as error:
            cause = OSError(error.cause) if isinstance(error, DataError) else error
            return dict.fromkeys(pages, cause) | loaded
        return loaded

    def _open(self, page: int) -> BinaryIO:
        """Opens a page's file to download about a page at a time, as the next is not due yet."""
        location, start, end, stamp = self._span(page)
        assert stamp is not None
        packed = (end - start) * stamp.size // int(self._sizes[self._shards[page]])
        return self._kept.open(location, stamp, packed + packed // 32 + _SHORTEST_REQUEST)

    def _load_one(self, file: Any, page: int) -> bytes:
        _, start, end, _ = self._span(page)
        if not self._compressed[self._shards[page]]:
            file.seek(start)
            return bytes(file.read(end - start))
        first = page
        while not (bookmark := self._bookmark_at(first)) and self._span(first)[1] > 0:
            first -= 1
        stream = Inflater(file, bookmark)
        # The pages passed over get no bookmarks, which would push out those of the other segments.
        for passed in range(first, page + 1):
            if passed % self._milestone_step == 0 and passed not in self._milestones:
                stream.seek(self._span(passed)[1])
                self._milestones[passed] = stream.bookmark()
        stream.seek(start)
        data = stream.read(end - start)
        self._remember(page, stream)
        return data

    def _bookmark_at(self, page: int) -> Bookmark | None:
        return self._bookmarks.get(page) or self._milestones.get(page)

    def _remember(self, page: int, stream: Inflater) -> None:
        if page + 1 < len(self._shards) and self._shards[page + 1] == self._shards[page]:
            self._bookmarks.pop(page + 1, None)
            self._bookmarks[page + 1] = stream.bookmark()
        with contextlib.suppress(KeyError):
            while len(self._bookmarks) > _MOST_BOOKMARKS:
                self._bookmarks.popitem(last=False)


def _cuts(bases: Ints, sizes: Ints, starts: Ints, page_bytes: int) -> Ints:
    """The ends of files, and regular steps that go back to the start of a sample if one is near."""
    steps = np.concatenate(
        [np.arange(base, base + size, page_bytes) for base, size in zip(bases, sizes, strict=True)]
    )
    before = starts[np.maximum(starts.searchsorted(steps, side="right") - 1, 0)]
    near = (before <= steps) & (steps - before < page_bytes) & ~np.isin(steps, bases)
    return np.unique(np.concatenate([bases + sizes, np.where(near, before, steps)]))
