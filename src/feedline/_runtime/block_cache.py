"""Keeps the blocks that were read last, within one limit for the whole process."""

import collections
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeAlias

from feedline._types import Ints

# A cache's number, and one of its blocks.
_Key: TypeAlias = tuple[int, Hashable]
_Load: TypeAlias = Callable[[list[Any]], Sequence[Any]]


class _Entry(NamedTuple):
    content: Future[Any]
    size: int


class _Held:
    """The blocks of all caches, the least recently used first."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.entries: collections.OrderedDict[_Key, _Entry] = collections.OrderedDict()
        self.size = 0
        # The limit that each cache with blocks asks for. The largest holds.
        self.limits: dict[int, int] = {}
        # A garbage collection may end a cache while the lock is held, so it only leaves a note.
        self.ended: list[int] = []

    def remove(self, key: _Key) -> None:
        if entry := self.entries.pop(key, None):
            self.size -= entry.size

    def remove_ended(self) -> None:
        while self.ended:
            if self.limits.pop(owner := self.ended.pop(), None) is not None:
                for key in [key for key in self.entries if key[0] == owner]:
                    self.remove(key)


_held = _Held()
_owners = itertools.count()
os.register_at_fork(after_in_child=_held.__init__)  # type: ignore[misc]


def _end(owner: int) -> None:
    _held.ended.append(owner)
    if _held.lock.acquire(blocking=False):
        try:
            _held.remove_ended()
        finally:
            _held.lock.release()


class BlockCache:
    """Threads that want the same block load it once. A copy, pickled or forked, starts empty.

    Args:
        sizes: the bytes of each block, by its number or by any other key.
        limit: the bytes that all caches of the process may hold together.
    """

    def __init__(self, sizes: Ints | Mapping[Any, int], limit: int) -> None:
        self._sizes, self._limit = sizes, limit
        self._owner = next(_owners)
        weakref.finalize(self, _end, self._owner).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockCache, (self._sizes, self._limit)

    def peek(self, block: Hashable) -> Any:
        """Returns a block's content if it is held, and otherwise None. It counts as no use."""
        entry = _held.entries.get((self._owner, block))
        return entry.content.result() if entry and entry.content.done() else None

    def get(self, blocks: Sequence[Any], load: _Load) -> list[Any]:
        """Returns each block's content. `load` gives the missing ones, or an exception for each."""
        while True:
            futures = self.fill(blocks, load)
            contents = [futures[block].result() for block in blocks]
            # None means that another thread gave up, perhaps because its pass was stopped.
            if not any(content is None for content in contents):
                return contents

    def fill(self, blocks: Sequence[Any], load: _Load) -> dict[Any, Future[Any]]:
        """Loads the blocks that no thread has begun. `load` may give None to leave one out."""
        futures, missing = self._claim(blocks)
        loaded: dict[Any, Any] = {}
        try:
            loaded = dict(zip(missing, load(missing), strict=True)) if missing else {}
        finally:
            self.release(b for b in missing if isinstance(loaded.get(b), Exception | None))
            for block in missing:
                futures[block].set_result(loaded.get(block))
        return futures

    def release(self, blocks: Iterable[Hashable]) -> None:
        """Makes room at once, where blocks will not be wanted again."""
        with _held.lock:
            for block in blocks:
                _held.remove((self._owner, block))

    def _claim(self, blocks: Sequence[Any]) -> tuple[dict[Any, Future[Any]], list[Any]]:
        with _held.lock:
            _held.remove_ended()
            _held.limits[self._owner] = self._limit
            claimed, missing = {}, []
            for block in blocks:
                if not (entry := _held.entries.pop((self._owner, block), None)):
                    entry = _Entry(Future(), int(self._sizes[block]))
                    _held.size += entry.size
                    missing.append(block)
                claimed[self._owner, block] = entry
            limit = max(_held.limits.values())
            while _held.size > limit and _held.entries:
                _held.remove(next(iter(_held.entries)))
            _held.entries.update(claimed)
        return {block: entry.content for (_, block), entry in claimed.items()}, missing
