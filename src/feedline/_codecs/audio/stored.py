"""The bytes of one sound, in a local file or in memory."""

import contextlib
import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from typing import BinaryIO

import xxhash

from feedline import _forks, _native
from feedline._codecs.options import Undecodable
from feedline._runtime.index_cache import Index, cached_index
from feedline._runtime.stamps import LocalStamp, StampedFile
from feedline._runtime.workers import Workers

# Long recordings are often few, and each gives many windows, so their indexes also stay in memory.
_SMALLEST_REMEMBERED_FILE = 1 << 20
_MOST_REMEMBERED_BYTES = 32 << 20
_MOST_REMEMBERED_FILES = 256
_remembered: dict[object, Index] = {}
_remembering = _forks.Lock()


class StoredSound:
    """Read by position, so that several decoders can try it."""

    def __init__(self, stored: bytes | io.FileIO, workers: Workers) -> None:
        self._stored, self.workers = stored, workers
        if isinstance(stored, bytes):
            self.size = len(stored)
            return
        found = os.fstat(stored.fileno())
        if not stat.S_ISREG(found.st_mode):
            raise Undecodable("cannot be read: it is not a regular file")
        self.size, self._stamp = found.st_size, LocalStamp.of(found)

    def read(self, offset: int, count: int) -> bytes:
        """Fewer bytes only at the end."""
        if isinstance(self._stored, bytes):
            return self._stored[offset : offset + count]
        return os.pread(self._stored.fileno(), count, offset)

    def file(self) -> BinaryIO:
        """A file at its start, which stays open with the sound."""
        if isinstance(self._stored, bytes):
            return io.BytesIO(self._stored)
        self._stored.seek(0)
        return self._stored

    def descriptor(self) -> int:
        """A new descriptor at the start, which the caller closes.

        A library reads through one without the GIL, which it would need for a Python file.
        """
        if not isinstance(self._stored, bytes):
            return os.dup(self.file().fileno())
        with os.fdopen(_native.create_memory_file(), "wb") as file:
            file.write(self._stored)
            file.seek(0)
            return os.dup(file.fileno())

    def index(self, kind: str, build: Callable[[], Index]) -> Index:
        """What `build` gives, kept for this version of the file. `kind` includes a version."""
        stamp: tuple[object, ...]
        if isinstance(self._stored, bytes):
            key, stamp = (kind, xxhash.xxh3_128_hexdigest(self._stored)), (self.size,)
        else:
            key, stamp = (kind, str(self._stored.name)), self._stamp.fingerprint
        if (index := _remembered.get((key, stamp))) is None:
            index = cached_index(self.workers.shared.cache, key, stamp, build)
            if self.size >= _SMALLEST_REMEMBERED_FILE:
                _remember((key, stamp), index)
        return index


@contextlib.contextmanager
def stored_sound(file: str | bytes, workers: Workers) -> Iterator[StoredSound]:
    """From a local path or a file's bytes. Failures to read become Undecodable."""
    try:
        if isinstance(file, bytes):
            yield StoredSound(file, workers)
        else:
            with StampedFile(file, None) as opened:
                yield StoredSound(opened, workers)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):  # not this file's fault
            raise
        raise Undecodable(f"cannot be read: {error.strerror or error}") from None


def _remember(key: object, index: Index) -> None:
    with _remembering:
        _remembered[key] = index
        while (
            len(_remembered) > _MOST_REMEMBERED_FILES
            or sum(array.nbytes for each in _remembered.values() for array in each.values())
            > _MOST_REMEMBERED_BYTES
        ):
            del _remembered[next(iter(_remembered))]
