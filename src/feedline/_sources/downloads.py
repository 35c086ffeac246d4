"""Downloads the samples of remote files that are not compressed.

A pass announces the samples that it will read next. Those that lie side by side and are wanted at
about the same time share a request, so a rank downloads its own samples and no others. Requests are
sent before their batch begins, which hides the store's latency.
"""

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from feedline._errors import BadSamples, DataError
from feedline._runtime.block_cache import BlockCache
from feedline._runtime.kept_downloads import KeptDownloads
from feedline._runtime.ranges import CUT, FileNames
from feedline._runtime.workers import TaskThreads, Workers
from feedline._sources import blocks
from feedline._sources.blocks import BlockMap
from feedline._types import Ints

_LONGEST_PIECE = 1 << 20
# Between two samples lie headers, and perhaps fields that are not in use.
_LONGEST_GAP = 32 << 10
# How far a pass looks ahead: in windows of a shuffle, and at most in samples.
_WINDOWS_AHEAD, _MOST_AHEAD = 8, 1 << 16
# The announcements that are kept for a pass. Older ones have only skipped samples left.
_MOST_PLANS = 4
# How much is downloaded before it is needed: in windows of a shuffle, and at most in pieces.
_READ_AHEAD_WINDOWS, _MOST_READ_AHEAD = 0.25, 256
_PIECES_AT_ONCE = 16


class SampleRanges(NamedTuple):
    """The byte ranges of some samples.

    Attributes:
        shards: each sample's file.
        offsets, lengths: a row for each sample, with a column for each of its ranges.
    """

    shards: Ints
    offsets: Ints
    lengths: Ints


# Gives the ranges of the samples with these indices.
FindRanges: TypeAlias = Callable[[Ints], SampleRanges]
# A sample's ranges, or why they cannot be read.
_Sample: TypeAlias = list[memoryview] | OSError
_Download: TypeAlias = Callable[[Ints], list[_Sample]]


class Downloads:
    """Reads samples, together with the neighbours that the pass has announced.

    Args:
        shards: a block for each file.

    Attributes:
        ahead: how many samples a pass should announce at a time.
    """

    def __init__(self, names: FileNames, shards: BlockMap, kept: KeptDownloads) -> None:
        self._names, self._shards, self._kept = names, shards, kept
        self._sample_sizes = shards.sizes // np.maximum(shards.counts, 1)
        ahead = _WINDOWS_AHEAD * blocks.WINDOW_BYTES * len(shards) // int(shards.sizes.sum())
        self.ahead = min(max(ahead, 1), _MOST_AHEAD)
        self._plans: weakref.WeakKeyDictionary[Workers, list[_Plan]] = weakref.WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _plans=weakref.WeakKeyDictionary())

    def expect(self, indices: Ints, share: float, workers: Workers) -> None:
        """Notes the samples that the pass of `workers` reads next, in that order.

        Args:
            share: the part of the pass's samples that these are.
        """
        shards = self._shards.block_of(indices)
        plan = _Plan(indices, shards, self._sample_sizes[shards], share)
        plans = [*filter(_Plan.is_open, self._plans.get(workers, [])), plan]
        self._plans[workers] = plans[-_MOST_PLANS:]

    def read(self, indices: Ints, find: FindRanges, workers: Workers) -> list[list[memoryview]]:
        """Returns the bytes of each sample's ranges, or raises BadSamples."""
        download = functools.partial(self._download, find, workers)
        found: dict[int, _Sample] = {}
        rows = np.arange(len(indices))
        for plan in self._plans.get(workers, ()):
            places = plan.places_of(indices[rows])
            own, rows = rows[places >= 0], rows[places < 0]
            if len(places := places[places >= 0]):
                found.update(zip(own.tolist(), plan.take(places, download), strict=True))
                if workers.read_ahead:
                    plan.read_ahead(places, download, workers.read_ahead)
        found.update(zip(rows.tolist(), download(indices[rows]), strict=True))
        samples, causes = [], {}
        for row in range(len(indices)):
            if isinstance(sample := found[row], OSError):
                causes[row] = f"cannot be read: {sample.strerror or sample}"
            else:
                samples.append(sample)
        if causes:
            raise BadSamples(causes)
        return samples

    def _download(self, find: FindRanges, workers: Workers, indices: Ints) -> list[_Sample]:
        if not len(indices):
            return []
        ranges = find(indices)
        requests, (shards, starts, ends) = _joined(indices, ranges)
        names, stamps = self._names, self._names.stamp
        spans = zip(shards.tolist(), starts.tolist(), ends.tolist(), strict=True)
        wanted = [(names[shard], start, end, stamps(shard)) for shard, start, end in spans]
        replies = self._kept.read_spans(wanted, workers)
        views = [reply if isinstance(reply, OSError) else memoryview(reply) for reply in replies]
        # Request -1 serves the ranges that are empty.
        views.append(memoryview(b""))

        def sample(numbers: list[int], offsets: list[int], lengths: list[int]) -> _Sample:
            parts = []
            for number, offset, length in zip(numbers, offsets, lengths, strict=True):
                if isinstance(view := views[number], OSError):
                    return view
                parts.append(view[offset : offset + length])
                if len(parts[-1]) < length:
                    return OSError(CUT)
            return parts

        within = ranges.offsets - np.append(starts, 0)[requests]
        return list(map(sample, requests.tolist(), within.tolist(), ranges.lengths.tolist()))


def _joined(indices: Ints, ranges: SampleRanges) -> tuple[Ints, tuple[Ints, Ints, Ints]]:
    """Joins the ranges of neighbouring samples into requests.

    Returns each range's request, or -1 if it is empty, and each request's file, start and end.
    """
    requests = np.full(ranges.offsets.shape, -1)
    rows, columns = ranges.lengths.nonzero()
    if not len(rows):
        return requests, (rows, rows, rows)
    order = np.lexsort((ranges.offsets[rows, columns], ranges.shards[rows]))
    rows, columns = rows[order], columns[order]
    shards, starts = ranges.shards[rows], ranges.offsets[rows, columns]
    ends = starts + ranges.lengths[rows, columns]
    is_first = _first_of_each_piece(
        (np.diff(shards) != 0)
        | (np.abs(np.diff(indices[rows])) > 1)
        | (starts[1:] - ends[:-1] > _LONGEST_GAP),
        starts,
        2 * _LONGEST_PIECE,
    )
    firsts = is_first.nonzero()[0]
    requests[rows, columns] = is_first.cumsum() - 1
    return requests, (shards[firsts], starts[firsts], np.maximum.reduceat(ends, firsts))


def _first_of_each_piece(is_apart: Any, starts: Ints, longest: int) -> Any:
    """Cuts a sequence between items that are apart, and after every `longest` bytes of a run."""
    is_first = np.concatenate([[True], is_apart])
    lengthwise = (starts - starts[is_first][is_first.cumsum() - 1]) // longest
    is_first[1:] |= np.diff(lengthwise) != 0
    return is_first


class _Plan:
    """Announced samples, in pieces that are each downloaded at once and kept until used up.

    It needs only the samples' usual sizes, so no offset is looked up before its piece is due.
    """

    def __init__(self, indices: Ints, shards: Ints, sizes: Ints, share: float) -> None:
        self._indices, announced, uses = np.unique(indices, return_index=True, return_counts=True)
        due, shards, sizes = sizes.cumsum()[announced], shards[announced], sizes[announced]
        is_first = _first_of_each_piece(
            (np.diff(shards) != 0)
            | (np.diff(self._indices) > 1)
            | (np.abs(np.diff(due)) > 1.25 * share * blocks.WINDOW_BYTES),
            sizes.cumsum() - sizes,
            _LONGEST_PIECE,
        )
        firsts = is_first.nonzero()[0]
        self._pieces, self._bounds = is_first.cumsum() - 1, np.append(firsts, len(is_first))
        self._uses = np.add.reduceat(uses, firsts)
        piece_sizes = np.add.reduceat(sizes, firsts)
        self._cache = BlockCache(piece_sizes, blocks.memory_limit())
        # The pieces in the order of their first use, each one's turn in that, and the bytes so far.
        self._queue = np.minimum.reduceat(announced, firsts).argsort()
        self._turns, self._totals = self._queue.argsort(), piece_sizes[self._queue].cumsum()
        self._share, self._begun = share, 0
        self._lock = threading.Lock()

    def is_open(self) -> bool:
        return bool((self._uses > 0).any())

    def places_of(self, indices: Ints) -> Ints:
        """Returns each sample's place in the plan, or -1 if it is not expected."""
        places = np.minimum(self._indices.searchsorted(indices), len(self._indices) - 1)
        is_expected = (self._indices[places] == indices) & (self._uses[self._pieces[places]] > 0)
        return np.where(is_expected, places, -1)

    def take(self, places: Ints, download: _Download) -> list[_Sample]:
        """Returns the samples at `places`, and frees the pieces that are used up."""
        pieces = self._pieces[places]
        distinct, slots, uses = np.unique(pieces, return_inverse=True, return_counts=True)
        contents = self._cache.get(distinct.tolist(), functools.partial(self._load, download))
        for content in contents:
            if isinstance(content, DataError):
                raise content
        with self._lock:
            self._uses[distinct] -= uses
            self._cache.release(distinct[self._uses[distinct] <= 0].tolist())
        within = (places - self._bounds[pieces]).tolist()
        return [contents[slot][at] for slot, at in zip(slots.tolist(), within, strict=True)]

    def read_ahead(self, places: Ints, download: _Download, threads: TaskThreads) -> None:
        """Starts to download the pieces that are due after those of `places`."""
        last = int(self._turns[self._pieces[places]].max())
        room = self._totals[last] + _READ_AHEAD_WINDOWS * self._share * blocks.WINDOW_BYTES
        end = min(int(self._totals.searchsorted(room, "right")), last + 1 + _MOST_READ_AHEAD)
        with self._lock:
            start, self._begun = max(self._begun, last + 1), max(self._begun, end)
        load = functools.partial(self._load_unless_used, download)
        for first in range(start, end, _PIECES_AT_ONCE):
            pieces = self._queue[first : min(first + _PIECES_AT_ONCE, end)]
            threads.submit(self._cache.fill, pieces.tolist(), load)

    def _load(self, download: _Download, pieces: list[int]) -> list[list[_Sample]]:
        parts = [self._indices[self._bounds[n] : self._bounds[n + 1]] for n in pieces]
        samples = iter(download(np.concatenate(parts)) if parts else ())
        return [[next(samples) for _ in part] for part in parts]

    def _load_unless_used(self, download: _Download, pieces: list[int]) -> list[Any]:
        """Leaves out the pieces that a batch has meanwhile fetched for itself."""
        wanted = [piece for piece in pieces if self._uses[piece] > 0]
        try:
            loaded = dict(zip(wanted, self._load(download, wanted), strict=True))
        except DataError as error:
            # A batch that waits for these would otherwise sit out the same outage again.
            return [error] * len(pieces)
        return list(map(loaded.get, pieces))
