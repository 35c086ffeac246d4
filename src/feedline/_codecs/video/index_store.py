"""Keeps the indexes of videos: the latest in memory, and all in the cache folder.

A data set has an index for each sample, so they have a form that loads in microseconds, and do not
go through index_cache.py.
"""

import collections
import contextlib
import ctypes
import itertools
import os
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import xxhash

from feedline import _forks
from feedline._codecs.video import library
from feedline._codecs.video.index import VERSION, VideoIndex
from feedline._codecs.video.stored import StoredVideo
from feedline._runtime.cache import private_folder
from feedline._secrets import without_secrets

_FOLDERS = ("indexes-v1", f"videos-v{VERSION}")
_MEMORY_BYTES = 16 << 20
# The aligned blocks of each new demuxer and decoder leave holes in glibc's heaps, which it keeps.
_BUILDS_BETWEEN_TRIMS = 256
_trim_heaps = getattr(ctypes.CDLL(None), "malloc_trim", lambda padding: 0)


class Key(NamedTuple):
    """Which video is meant, and which version of it. A new version replaces the old one's index."""

    name: str
    version: str
    # False for a file whose server cannot tell when it changes.
    lasts: bool

    @classmethod
    def of(cls, video: StoredVideo, stream: int | None) -> "Key":
        if video.stamp is None:
            content = xxhash.xxh3_128_hexdigest(video.data or b"")
            return cls(repr((content, stream)), library.build(), True)
        name = repr((without_secrets(video.location), video.offset, stream))
        version = repr((video.length, video.stamp.fingerprint, library.build()))
        return cls(name, version, not getattr(video.stamp, "nonce", ""))

    def path(self, cache: Path) -> Path:
        digest = xxhash.xxh3_128_hexdigest(self.name.encode())
        return cache.joinpath(*_FOLDERS, digest[:2], digest[2:])


class IndexStore:
    """A missing, stale, damaged or unwritable cache only costs time."""

    def __init__(self) -> None:
        self._lock = _forks.Lock()
        self._latest: collections.OrderedDict[Key, VideoIndex] = collections.OrderedDict()
        self._bytes, self._builds = 0, itertools.count(1)
        self._building: weakref.WeakValueDictionary[Key, _forks.Lock]
        self._building = weakref.WeakValueDictionary()

    def find(self, key: Key, cache: Path | None) -> VideoIndex | None:
        with self._lock:
            if (index := self._latest.get(key)) is not None:
                self._latest.move_to_end(key)
                return index
        if cache is not None and (index := _load(key, cache)) is not None:
            self._remember(key, index)
        return index

    def build(self, key: Key, cache: Path | None, make: Callable[[], VideoIndex]) -> VideoIndex:
        """Of the threads that want one index, one makes it while the others wait."""
        with self._lock:
            building = self._building.setdefault(key, _forks.Lock())
        with building:
            if (index := self.find(key, None)) is None:
                self._remember(key, index := make())
                if cache is not None and key.lasts:
                    _save(key, cache, index)
                if next(self._builds) % _BUILDS_BETWEEN_TRIMS == 0:
                    _trim_heaps(ctypes.c_size_t(0))
        return index

    def _remember(self, key: Key, index: VideoIndex) -> None:
        with self._lock:
            if self._latest.setdefault(key, index) is index:
                self._bytes += index.memory
            while self._bytes > _MEMORY_BYTES and len(self._latest) > 1:
                self._bytes -= self._latest.popitem(last=False)[1].memory


def _load(key: Key, cache: Path) -> VideoIndex | None:
    try:
        with key.path(cache).open("rb", buffering=0) as file:
            return VideoIndex.from_bytes(file.read(), key.name + key.version)
    except OSError:
        return None


def _save(key: Key, cache: Path, index: VideoIndex) -> None:
    path = key.path(cache)
    with contextlib.suppress(OSError):
        if not path.parent.is_dir():
            private_folder(private_folder(cache, _FOLDERS[0]) / _FOLDERS[1], path.parent.name)
        descriptor, partial = tempfile.mkstemp(dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(index.to_bytes(key.name + key.version))
            Path(partial).replace(path)
        except BaseException:
            Path(partial).unlink()
            raise


# One for the process, since loaders of the same files want the same indexes.
STORE = IndexStore()
