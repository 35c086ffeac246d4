"""Lets one thread at a time into a user's data set."""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

_SAFE_TYPES = (list, tuple, range, np.ndarray, np.memmap)

_locks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_finding = threading.Lock()


def is_thread_safe(dataset: object) -> bool:
    """Whether several threads may index a data set at once."""
    return type(dataset) in _SAFE_TYPES or getattr(dataset, "thread_safe", False) is True


@contextlib.contextmanager
def exclusive_access(owner: object) -> Iterator[None]:
    """Holds a reentrant lock that belongs to `owner`, which need not be hashable."""
    with _finding:
        lock = _locks.setdefault(id(owner), threading.RLock())
    with lock:
        yield


def _forget_the_parents_threads() -> None:
    global _locks, _finding
    _locks, _finding = weakref.WeakValueDictionary(), threading.Lock()


os.register_at_fork(after_in_child=_forget_the_parents_threads)
