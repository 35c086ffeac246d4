"""Keeps the blocks of a source that were read last."""

import collections
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from feedline._types import Ints


class BlockCache:
    """Threads that want the same block load it once. A copy, pickled or forked, starts empty."""

    def __init__(self, sizes: Ints, capacity: int) -> None:
        self._sizes = sizes
        self._capacity = capacity
        self._clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockCache, (self._sizes, self._capacity)

    def get(self, blocks: Sequence[int], load: Callable[[list[int]], Sequence[Any]]) -> list[Any]:
        """`load` gives the content of each missing block, or an exception in its place."""
        if self._process != os.getpid():
            self._clear()
        while True:
            futures, missing = self._claim(blocks)
            loaded: dict[int, Any] = {}
            try:
                loaded = dict(zip(missing, load(missing), strict=True)) if missing else {}
            finally:
                for block in missing:
                    if isinstance(loaded.get(block), Exception | None):
                        self._forget(block, futures[block])
                    futures[block].set_result(loaded.get(block))
            contents = [futures[block].result() for block in blocks]
            # None means that another thread gave up, perhaps because its pass was stopped.
            if not any(content is None for content in contents):
                return contents

    def _claim(self, blocks: Sequence[int]) -> tuple[dict[int, Future[Any]], list[int]]:
        with self._lock:
            missing = [block for block in blocks if block not in self._kept]
            self._held += int(self._sizes[missing].sum())
            futures = {block: self._kept.pop(block, Future()) for block in blocks}
            while self._held > self._capacity and self._kept:
                self._held -= int(self._sizes[self._kept.popitem(last=False)[0]])
            self._kept.update(futures)
        return futures, missing

    def _forget(self, block: int, future: Future[Any]) -> None:
        with self._lock:
            if self._kept.get(block) is future:
                del self._kept[block]
                self._held -= int(self._sizes[block])

    def _clear(self) -> None:
        self._lock = threading.Lock()
        self._kept: collections.OrderedDict[int, Future[Any]] = collections.OrderedDict()
        self._held = 0
        self._process = os.getpid()
