"""Tells the files of a running job from those of one that has ended, however it ended."""

import contextlib
import fcntl
import os
import tempfile
import weakref
from pathlib import Path

_PREFIX, _SUFFIX = "feedline-", ".lease"


class Lease:
    """A locked file that lists the names in use. It ends with this object, or with the process.

    The lock is never released, only closed, so that a forked child shares it and cannot end it.
    """

    def __init__(self, folder: Path) -> None:
        self._descriptor, name = tempfile.mkstemp(_SUFFIX, _PREFIX, folder)
        self._path = Path(name)
        weakref.finalize(self, _end, self._path, self._descriptor, os.getpid())
        # Where the file system has no locks, nobody can show that the lease has ended.
        with contextlib.suppress(OSError):
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        self.hold("")

    def hold(self, name: str) -> None:
        """Lists `name` as in use."""
        os.write(self._descriptor, f"{name}\n".encode())
        os.fsync(self._descriptor)  # for other hosts that share the folder

    def new_file(self) -> Path:
        """Creates an empty file that only its owner may read, and that ends with the lease."""
        descriptor, name = tempfile.mkstemp(prefix=f"{self._path.stem}.", dir=self._path.parent)
        os.close(descriptor)
        return Path(name)


def names_in_use(folder: Path) -> set[str]:
    """The names that running jobs hold. The leases of ended jobs are removed, with their files."""
    names: set[str] = set()
    for path in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
        # A shared folder has other users' leases too.
        with contextlib.suppress(OSError), open(path, "r+b", opener=_no_links) as file:
            listed = file.read()
            if not listed:  # it is about to be locked
                continue
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                names.update(listed.decode(errors="replace").split())
            else:
                _remove(path)
    return names


def _no_links(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW)


def _remove(lease: Path) -> None:
    for path in [*(set(lease.parent.glob(f"{lease.stem}.*")) - {lease}), lease]:
        path.unlink(missing_ok=True)


def _end(lease: Path, descriptor: int, process: int) -> None:
    if os.getpid() == process:  # a forked child must leave its parent's files alone
        with contextlib.suppress(OSError):
            _remove(lease)
    os.close(descriptor)
