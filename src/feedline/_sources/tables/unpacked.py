"""Unpacked copies of files that are too large to be held in memory.

A copy is `unpacked-v1/<file>/<version>-<size>-<CRC-32>`. A lock for each file lets one job write
while the others wait for its copy, and a lease keeps a copy for as long as a job reads it.
"""

import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.cache import private_folder
from feedline._runtime.index_cache import Index, cached_index
from feedline._sources.tables.leases import Lease, names_in_use

FOLDER = "unpacked-v1"
_PIECE = 1 << 20
# The second is what filelock raises on a file system without locks.
_UNUSABLE = (OSError, NotImplementedError)


class Copies:
    """The copies that one source reads. They stay for as long as this object does."""

    def __init__(self, cache: Path | None) -> None:
        self._cache = cache
        self._leases: dict[Path, Lease] = {}

    def __reduce__(self) -> tuple[type["Copies"], tuple[Path | None]]:
        return Copies, (self._cache,)

    def find(self, name: object, version: object) -> Path | None:
        """An undamaged copy of this version of a file, if the cache has one."""
        with contextlib.suppress(*_UNUSABLE):
            if self._cache and (folder := self._cache / FOLDER / _digest(name)).is_dir():
                with _locked(folder):
                    return self._claim(folder, _digest(version))
        return None

    def add(self, name: object, version: object, pieces: Iterable[bytes]) -> Path:
        """Writes a copy to the cache, or to a temporary file if there is no cache to write to."""
        with contextlib.ExitStack() as stack:
            if not (folder := self._locked_folder(name, stack)):
                return _write(self._lease(Path(tempfile.gettempdir())), pieces)[0]
            if found := self._claim(folder, _digest(version)):
                return found
            lease = self._lease(folder.parent)
            partial, checksum = _write(lease, pieces)
            kept = folder / f"{_digest(version)}-{partial.stat().st_size}-{checksum:08x}"
            lease.hold(_listed(kept))
            return partial.replace(kept)

    def _locked_folder(self, name: object, stack: contextlib.ExitStack) -> Path | None:
        with contextlib.suppress(*_UNUSABLE):
            if self._cache:
                folder = private_folder(self._cache, FOLDER) / _digest(name)
                stack.enter_context(_locked(folder))
                folder.mkdir(0o700, exist_ok=True)
                return folder
        return None

    def _lease(self, folder: Path) -> Lease:
        if folder not in self._leases:
            names_in_use(folder)  # makes room, where killed jobs have left files
            self._leases[folder] = Lease(folder)
        return self._leases[folder]

    def _claim(self, folder: Path, version: str) -> Path | None:
        """Leases the undamaged copy of this version, if any, and removes the unused ones."""
        found = None
        for path in folder.glob(f"{version}-*"):
            if self._is_sound(path):
                self._lease(folder.parent).hold(_listed(found := path))
            else:
                path.unlink()
        _remove_unused(folder)
        return found

    def _is_sound(self, path: Path) -> bool:
        """Whether a copy has the size and checksum in its name.

        The checksum is worked out again whenever the copy's own stamp has changed.
        """

        def build() -> Index:
            with path.open("rb") as file:
                pieces = iter(functools.partial(file.read, _PIECE), b"")
                return {"crc": np.array(functools.reduce(_extended, pieces, 0))}

        try:
            size, stamp, _ = files.status(str(path))
        except DataError:
            return False
        if f"-{size}-" not in path.name:
            return False
        index = cached_index(self._cache, ("unpacked-crc-v1", str(path)), stamp, build)
        return path.name.endswith(f"-{int(index['crc']):08x}")


def clear(root: Path) -> None:
    """Removes the copies in an `unpacked-v1` folder, but for those that running jobs read."""
    folders = [path for path in root.iterdir() if path.is_dir() and not path.is_symlink()]
    for folder in folders:
        with contextlib.suppress(*_UNUSABLE), _locked(folder, wait=False):
            _remove_unused(folder)
            folder.rmdir()
    if not any(map(Path.exists, folders)):
        shutil.rmtree(root)


@contextlib.contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[None]:
    import filelock  # only here, since it imports asyncio

    with filelock.FileLock(folder.with_suffix(".lock"), timeout=-1 if wait else 0, mode=0o600):
        yield


def _write(lease: Lease, pieces: Iterable[bytes]) -> tuple[Path, int]:
    """Writes a new file of the lease, and returns its path and its CRC-32."""
    path, checksum = lease.new_file(), 0
    try:
        with path.open("wb") as file:
            for piece in pieces:
                file.write(piece)
                checksum = _extended(checksum, piece)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path, checksum


def _remove_unused(folder: Path) -> None:
    in_use = names_in_use(folder.parent)
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif _listed(path) not in in_use:
            path.unlink()


def _listed(copy: Path) -> str:
    return f"{copy.parent.name}/{copy.name}"


def _extended(checksum: int, piece: bytes) -> int:
    return zlib.crc32(piece, checksum)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
