"""Byte ranges of remote files that are not compressed.

A pass says which samples it will read next. Those that lie side by side and are wanted at about
the same time share a request, so a rank downloads its own samples and no others.
"""

import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from feedline._errors import BadSamples
from feedline._runtime import files
from feedline._runtime.block_cache import BlockCache
from feedline._runtime.ranges import CUT, FileNames
from feedline._runtime.workers import Workers
from feedline._sources import blocks
from feedline._types import Ints

_LONGEST_PIECE = 2 << 20
# Between two samples lie headers, and perhaps fields that are not in use.
_LONGEST_GAP = 32 << 10
# The samples that a pass looks ahead, in windows of a shuffle and at most.
_WINDOWS_AHEAD, _MOST_AHEAD = 32, 1 << 18


class Wanted(NamedTuple):
    """Ranges of a source's files."""

    shards: Ints
    offsets: Ints
    lengths: Ints


class Downloads:
    """Reads ranges, with the neighbours that the pass has announced.

    Attributes:
        ahead: how many samples a pass should announce at a time.
    """

    def __init__(self, names: FileNames, sizes: Ints, count: int) -> None:
        self._names, self._bases = names, sizes.cumsum() - sizes
        ahead = _WINDOWS_AHEAD * blocks.WINDOW_BYTES * count // int(sizes.sum())
        self.ahead = min(max(ahead, 1), _MOST_AHEAD)
        self._plans: weakref.WeakKeyDictionary[Workers, list[_Plan]] = weakref.WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _plans=weakref.WeakKeyDictionary())

    def expect(self, wanted: Wanted, samples: Ints, share: float, workers: Workers) -> None:
        """Announces ranges in the order of their use.

        Args:
            samples: the index of each range's sample.
            share: the part of the pass's samples that these are.
        """
        if (used := wanted.lengths > 0).any():
            shards, offsets, lengths = (column[used] for column in wanted)
            plan = _Plan(shards, self._bases[shards] + offsets, lengths, samples[used], share)
            self._plans[workers] = [*filter(_Plan.is_open, self._plans.get(workers, [])), plan][-4:]

    def read(self, shards: Ints, offsets: Ints, lengths: Ints, workers: Workers) -> list[bytes]:
        """Raises BadSamples."""
        starts = self._bases[shards] + offsets
        found: list[bytes | OSError] = [b""] * len(starts)
        rows = lengths.nonzero()[0]
        with workers.shared.timing("reading"):
            for plan in self._plans.get(workers, ()):
                pieces = plan.claim(starts[rows], lengths[rows])
                own, rows = rows[pieces >= 0], rows[pieces < 0]
                contents = plan.take(pieces := pieces[pieces >= 0], self._pieces, workers)
                within = (starts[own] - plan.starts[pieces]).tolist()
                for row, at, data in zip(own.tolist(), within, contents, strict=True):
                    found[row] = data if isinstance(data, OSError) else data[at : at + lengths[row]]
            others = self._fetch(Wanted(shards[rows], offsets[rows], lengths[rows]), workers)
        for row, data in zip(rows.tolist(), others, strict=True):
            found[row] = data
        causes = {
            row: f"cannot be read: {data.strerror or data if isinstance(data, OSError) else CUT}"
            for row, (data, length) in enumerate(zip(found, lengths.tolist(), strict=True))
            if isinstance(data, OSError) or len(data) < length
        }
        if causes:
            raise BadSamples(causes)
        return found  # type: ignore[return-value]

    def _pieces(self, plan: "_Plan", pieces: list[int], workers: Workers) -> list[bytes | OSError]:
        shards = plan.shards[pieces]
        offsets = plan.starts[pieces] - self._bases[shards]
        return self._fetch(Wanted(shards, offsets, plan.sizes[pieces]), workers, bridged=0)

    def _fetch(self, wanted: Wanted, workers: Workers, **options: int) -> list[bytes | OSError]:
        if not len(wanted.shards):
            return []
        names, remote = self._names, files.remote()
        spans = [
            remote.Span(names[shard], start, start + length, names.stamp(shard))
            for shard, start, length in zip(*(column.tolist() for column in wanted), strict=True)
        ]
        found: list[bytes | OSError] = remote.read_spans(spans, workers, **options)
        return found


class _Plan:
    """The pieces that hold the announced ranges. Each is kept until its last range is read."""

    def __init__(
        self, shards: Ints, starts: Ints, lengths: Ints, samples: Ints, share: float
    ) -> None:
        order = starts.argsort(kind="stable")
        due = lengths.cumsum()[order]
        shards, starts, samples = shards[order], starts[order], samples[order]
        ends = np.maximum.accumulate(starts + lengths[order])
        apart = (
            (np.diff(shards) != 0)
            | (np.abs(np.diff(samples)) > 1)
            | (starts[1:] - ends[:-1] > _LONGEST_GAP)
            | (np.abs(np.diff(due)) > 1.25 * share * blocks.WINDOW_BYTES)
        )
        is_first = np.concatenate([[True], apart])
        lengthwise = (starts - starts[is_first][is_first.cumsum() - 1]) // _LONGEST_PIECE
        is_first[1:] |= np.diff(lengthwise) != 0
        firsts = is_first.nonzero()[0]
        self.shards, self.starts = shards[firsts], starts[firsts]
        self.sizes = np.maximum.reduceat(starts + lengths[order], firsts) - self.starts
        self._uses = np.diff(firsts, append=len(starts))
        self._range_starts, self._range_pieces = starts, is_first.cumsum() - 1
        self._cache = BlockCache(self.sizes, 2 * blocks.WINDOW_BYTES)
        self._lock = threading.Lock()

    def is_open(self) -> bool:
        return bool((self._uses > 0).any())

    def claim(self, starts: Ints, lengths: Ints) -> Ints:
        """The piece of each range, or -1 for one that is not expected."""
        at = np.minimum(self._range_starts.searchsorted(starts), len(self._range_starts) - 1)
        pieces = self._range_pieces[at]
        inside = starts + lengths <= self.starts[pieces] + self.sizes[pieces]
        expected = (self._range_starts[at] == starts) & inside & (self._uses[pieces] > 0)
        return np.where(expected, pieces, -1)

    def take(self, pieces: Ints, load: Any, workers: Workers) -> list[bytes | OSError]:
        distinct, places, uses = np.unique(pieces, return_inverse=True, return_counts=True)
        contents = self._cache.get(distinct.tolist(), lambda new: load(self, new, workers))
        with self._lock:
            self._uses[distinct] -= uses
            self._cache.release(distinct[self._uses[distinct] <= 0].tolist())
        return [contents[place] for place in places.tolist()]
