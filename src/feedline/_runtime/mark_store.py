"""The files in which seek marks are kept. native/marks/table.h gives their format.

The store is at most two generations, `<n>.index` and `<n>.data`. When the newer reaches half the
cap, a third begins and the oldest is deleted. Nothing in them is trusted and nothing is locked, so
processes may share them, and anyone may copy, cut or delete them at any time.
"""

import contextlib
import os
import tempfile
import threading
import time
import weakref
from pathlib import Path

from feedline import _native
from feedline._runtime.cache import private_folder
from feedline._runtime.sizes import size_in

FOLDER = "marks-v1"

_DEFAULT_CAP = 16 << 30
_MEMORY_CAP = 1 << 30
# How soon a process notices that another has deleted the store or begun a generation.
_LOOK_AGAIN_SECONDS = 2.0
# As Table::State in native/marks/table.h.
OPEN, _FULL, _UNWRITABLE = range(3)


def size_cap() -> int:
    """The most bytes that the store may take, from FEEDLINE_CACHE_SIZE."""
    return size_in("FEEDLINE_CACHE_SIZE", _DEFAULT_CAP)


class MarkStore:
    """One process's view of a store. Its loaders share it, and so its four descriptors."""

    def __init__(self, folder: Path, cap: int) -> None:
        self._folder = folder
        self._cap = cap
        self.process = os.getpid()
        # Newest first, under their number and the identity of their files.
        self._on_disk: dict[tuple[int, ...], _native.MarkTable] = {}
        self._in_memory: _native.MarkTable | None = None
        self.latest: list[_native.MarkTable] = []
        self.next_look = 0.0
        # Without it, a batch could start with no tables while another thread is opening them.
        self._lock = threading.Lock()

    @classmethod
    def in_cache(cls, cache: Path, cap: int) -> "MarkStore":
        """This process's store in a cache folder, opened on first use."""
        # A forked child must not share file offsets, or a held mutex, with its parent.
        return _in_use.setdefault((cache, cap, os.getpid()), cls(cache / FOLDER, cap))

    def tables(self, look_now: bool = False) -> list[_native.MarkTable]:
        """The tables in which to look for marks. New marks go into the first.

        The list is replaced only when the folder is checked again, which `look_now` forces.
        """
        with self._lock:
            newest = next(iter(self._on_disk.items()), None)
            state = newest[1].state if newest and not self._in_memory else OPEN
            if look_now or state != OPEN or time.monotonic() > self.next_look:
                self.next_look = time.monotonic() + _LOOK_AGAIN_SECONDS
                full = newest[0][0] if newest and state == _FULL else None
                # Twice, since the folder may be deleted just after it has been made.
                writable = self._reopen(after=full) or self._reopen(after=full)
                if (state == _UNWRITABLE or not writable) and not self._in_memory:
                    self._in_memory = _table_in_memory(min(self._cap, _MEMORY_CAP))
                self.latest = [*filter(None, [self._in_memory]), *self._on_disk.values()]
            return self.latest

    def _reopen(self, after: int | None) -> bool:
        """Opens the two newest generations, and returns whether the newest can be written.

        Args:
            after: the number of a full generation, after which a new one begins.
        """
        with contextlib.suppress(OSError):
            private_folder(self._folder.parent, self._folder.name)
        numbers = self._generations() | {0 if after is None else after + 1}
        newest = max(numbers)
        for number in numbers - {newest, newest - 1}:
            for path in self._paths(number):
                with contextlib.suppress(OSError):
                    path.unlink()

        opened: dict[tuple[int, ...], _native.MarkTable] = {}
        writable = self._open_generation(newest, os.O_RDWR | os.O_CREAT, opened)
        for number in (newest - 1,) if writable else (newest, newest - 1):
            self._open_generation(number, os.O_RDONLY, opened)
        self._on_disk = opened
        return writable

    def _open_generation(
        self, number: int, flags: int, opened: dict[tuple[int, ...], _native.MarkTable]
    ) -> bool:
        """Adds a generation's table to `opened`, and returns whether its files could be opened."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as closing:
            descriptors = []
            for path, extra in zip(self._paths(number), (0, os.O_APPEND), strict=True):
                descriptors.append(os.open(path, flags | extra | os.O_NONBLOCK, 0o600))
                closing.callback(os.close, descriptors[-1])
            identity = (number, flags, *(os.fstat(each).st_ino for each in descriptors))
            if identity in self._on_disk:
                opened[identity] = self._on_disk[identity]
            else:
                closing.pop_all()
                opened[identity] = _native.MarkTable(descriptors[0], descriptors[1], self._cap // 2)
            return True
        return False

    def _generations(self) -> set[int]:
        try:
            stems = [path.stem for path in self._folder.iterdir()]
        except OSError:
            return set()
        return {int(stem) for stem in stems if stem.isdecimal()}

    def _paths(self, number: int) -> tuple[Path, Path]:
        return self._folder / f"{number}.index", self._folder / f"{number}.data"


_in_use: weakref.WeakValueDictionary[object, MarkStore] = weakref.WeakValueDictionary()


def _table_in_memory(cap: int) -> _native.MarkTable | None:
    def anonymous_file() -> int:
        if hasattr(os, "memfd_create"):
            return os.memfd_create("feedline-marks")
        with tempfile.TemporaryFile() as file:
            return os.dup(file.fileno())

    with contextlib.suppress(OSError), contextlib.ExitStack() as closing:
        closing.callback(os.close, index := anonymous_file())
        table = _native.MarkTable(index, anonymous_file(), cap)
        closing.pop_all()
        return table
    return None
