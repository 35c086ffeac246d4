"""Keeps a forked child from waiting for a thread that only its parent has."""

# logging and concurrent.futures.thread take locks before a fork, which postponed work may need. The
# hook that was registered last runs first, so theirs must be registered before ours.
import concurrent.futures.thread  # noqa: F401
import contextlib
import functools
import logging  # noqa: F401
import os
import sys
import threading
import weakref
from collections.abc import Iterator

# NumPy imports these on first use, as in np.unique. A child that is forked while a worker thread is
# amid that import would wait for its lock for ever.
import numpy.fft
import numpy.ma
import numpy.random  # noqa: F401

# The postponed work may be stuck, or be waiting for the thread that forks.
_LONGEST_WAIT_SECONDS = 60

_locks: "weakref.WeakSet[Lock]" = weakref.WeakSet()
_changed = threading.Condition()
# The threads inside `postponed`, once for each entry.
_postponing: list[int] = []


class Lock:
    """A lock that a forked child finds free. What it guards may be half changed there."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(RuntimeError):  # this thread forked while it held the lock
            self._lock.release()


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """Makes forks on other threads wait, during rare work under others' locks such as an import."""
    with _changed:
        _postponing.append(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _postponing.remove(threading.get_ident())
            _changed.notify_all()


def _before() -> None:
    _changed.acquire()
    _changed.wait_for(lambda: set(_postponing) <= {threading.get_ident()}, _LONGEST_WAIT_SECONDS)


def _in_child() -> None:
    _postponing[:] = [thread for thread in _postponing if thread == threading.get_ident()]
    _changed.release()
    for lock in _locks:
        lock._lock = threading.Lock()
    if sys.version_info < (3, 12):
        for each in _cached_properties():
            each.lock = threading.RLock()  # type: ignore[attr-defined]


def _cached_properties() -> "list[functools.cached_property[object]]":
    """Returns feedline's cached properties, which hold a lock while they compute before 3.12."""
    modules = [module for name, module in sys.modules.items() if name.startswith("feedline.")]
    classes = {
        each for module in modules for each in vars(module).values() if isinstance(each, type)
    }
    members = (member for each in classes for member in vars(each).values())
    return [member for member in members if isinstance(member, functools.cached_property)]


os.register_at_fork(before=_before, after_in_parent=_changed.release, after_in_child=_in_child)
