"""Memory for batches, reused once nothing refers to it."""

import collections
import contextlib
import mmap
import weakref
from typing import Any

import numpy as np

from feedline._runtime.memory import OutOfMemoryError
from feedline._types import Bytes

_SMALLEST_RECYCLED = 1 << 18
_HUGE_PAGE = 2 << 20


class BufferPool:
    """Keeps up to `keep` idle blocks of memory for reuse.

    Fresh memory costs a page fault for every 4 KB, which is more than filling it costs.
    """

    def __init__(self, keep: int = 0) -> None:
        # A deque needs no lock, which a finaliser could not take safely.
        self._idle: collections.deque[mmap.mmap] = collections.deque(maxlen=keep)

    def take(self, size: int) -> Bytes:
        """Returns uninitialised bytes, which go back to the pool with the last array on them."""
        if size < _SMALLEST_RECYCLED or not self._idle.maxlen:
            try:
                return np.empty(size, np.uint8)
            except MemoryError:
                raise OutOfMemoryError(f"for a batch of {size:,} bytes") from None
        block = self._reuse(size) or _allocate(size)
        array = np.frombuffer(block, np.uint8, size)
        weakref.finalize(array, _give_back, weakref.ref(self._idle), block).atexit = False
        return array

    def __reduce__(self) -> tuple[type["BufferPool"], tuple[int | None]]:
        return BufferPool, (self._idle.maxlen,)

    def _reuse(self, size: int) -> mmap.mmap | None:
        for _ in range(len(self._idle)):
            try:
                block = self._idle.pop()
            except IndexError:  # another thread was quicker
                break
            if size <= len(block) <= 2 * size + _HUGE_PAGE:
                return block
            self._idle.appendleft(block)
        return None


def _allocate(size: int) -> mmap.mmap:
    # Untouched pages cost nothing, and the spare room lets batches of varying size share blocks.
    try:
        block = mmap.mmap(-1, size + size // 4, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise OutOfMemoryError(f"for a batch of {size:,} bytes") from error
    with contextlib.suppress(AttributeError, OSError):
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


def _give_back(pool: "weakref.ref[collections.deque[mmap.mmap]]", block: mmap.mmap) -> None:
    if (idle := pool()) is not None:
        idle.append(block)


def memory_owner(array: Any) -> Any:
    """The object that holds the memory behind a chain of NumPy views, or None if NumPy does."""
    while isinstance(array, np.ndarray):
        array = array.base
    return array
