"""The files in which T.Cache keeps pictures.

An entry is a file named after its key. It holds a checksum for each band of 16 rows, and then the
uncompressed rows, so that some rows can be read and checked on their own. A key decides its entry's
bytes, so writers need no lock, and whatever fails its checksum is simply written again. The length
of the file `used` counts the blocks that the entries take.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

import xxhash
from numpy.typing import NDArray

from feedline._runtime.cache import private_folder

FOLDER = "pictures-v1"

_BAND = 16
_BLOCK = 4096
_SHARED_MEMORY = Path("/dev/shm")


class PictureStore:
    """Reads and writes the cached pictures in one folder.

    Anyone may cut or delete the files at any time. A store that cannot be written stays empty.

    Args:
        size: the most bytes to keep, by default half of what is free.
    """

    def __init__(self, cache: Path, size: int | None) -> None:
        self._cache, self._size = cache, size
        self._folder = os.fspath(cache / FOLDER)

    @classmethod
    def in_memory(cls, size: int | None) -> "PictureStore":
        """The store in shared memory, for all of a user's processes.

        The last to leave removes it.
        """
        parent = _SHARED_MEMORY if _SHARED_MEMORY.is_dir() else Path(tempfile.gettempdir())
        (cache := parent / f"feedline-{os.geteuid()}").mkdir(mode=0o700, exist_ok=True)
        if (found := cache.lstat()).st_uid != os.geteuid() or found.st_mode & 0o077:
            raise PermissionError(
                f'{cache} is open to other users; remove it, or use Cache("disk")'
            )
        users = os.open(cache, os.O_RDONLY)
        _clear_if_alone(users, cache)  # what a killed job has left
        fcntl.flock(users, fcntl.LOCK_SH)
        weakref.finalize(store := cls(cache, size), _leave, users, cache, os.getpid())
        return store

    def read(self, key: bytes, picture: NDArray[Any], top: int, bottom: int) -> bool:
        """Fills at least rows `top` to `bottom` of a contiguous array.

        False if they are not kept.
        """
        first, bands = top // _BAND, _bands(picture)
        end = -(-bottom // _BAND)
        rows = picture[first * _BAND : end * _BAND]
        try:
            file = os.open(self._path(key), os.O_RDONLY | os.O_NONBLOCK)
            try:
                sums = os.pread(file, 8 * (end - first), 8 * first)
                count = os.preadv(file, [rows.data], 8 * bands + first * _BAND * picture[0].nbytes)
            finally:
                os.close(file)
        except OSError:
            return False
        return count == rows.nbytes and sums == _checksums(key, picture, first, end)

    def write(self, key: bytes, picture: NDArray[Any]) -> None:
        """Keeps a contiguous array, if there is room."""
        path, sums = Path(self._path(key)), _checksums(key, picture, 0, _bands(picture))
        with contextlib.suppress(OSError):
            if not path.exists():
                if not self._reserve(-(-(len(sums) + picture.nbytes) // _BLOCK)):
                    return
                path.parent.mkdir(mode=0o700, exist_ok=True)
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK | os.O_NOFOLLOW, 0o600)
            with os.fdopen(file, "wb") as out:
                out.writelines([sums, picture.data])

    def _reserve(self, blocks: int) -> bool:
        """Counts `blocks` as used, and returns True, if they fit under the limit."""
        folder = private_folder(self._cache, FOLDER)
        file = os.open(folder / "used", os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            used = os.fstat(file).st_size
            limit = self._size or (used * _BLOCK + shutil.disk_usage(folder).free) // 2
            if fits := (used + blocks) * _BLOCK <= limit:
                os.ftruncate(file, used + blocks)
            return fits
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a forked child may hold the descriptor too
            os.close(file)

    def _path(self, key: bytes) -> str:
        name = key.hex()
        return f"{self._folder}/{name[:2]}/{name}"


def _bands(picture: NDArray[Any]) -> int:
    return -(-len(picture) // _BAND)


def _checksums(key: bytes, picture: NDArray[Any], first: int, end: int) -> bytes:
    seed, flat = int.from_bytes(key[:7], "little"), memoryview(picture).cast("B")  # type: ignore[arg-type]
    step = _BAND * picture[0].nbytes
    parts = (
        xxhash.xxh3_64_digest(flat[n * step : (n + 1) * step], seed + n) for n in range(first, end)
    )
    return b"".join(parts)


def _clear_if_alone(users: int, cache: Path) -> None:
    with contextlib.suppress(OSError):
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(cache / FOLDER, ignore_errors=True)


def _leave(users: int, cache: Path, process: int) -> None:
    if process == os.getpid():  # a forked child shares its parent's lock
        _clear_if_alone(users, cache)
    os.close(users)
