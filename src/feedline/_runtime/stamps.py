"""Stamps identify the version of a file, so that an index is never used on another version."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

CHANGED = (
    "the file has changed since the source was made: it was cut or replaced; make the source again"
)

# What stores call the things that change with a file's content, the most telling first.
_VERSION_KEYS = (
    *("generation", "blob_id", "etag", "content-md5", "digest"),
    *("lastmodified", "last-modified", "last_modified", "mtime", "created"),
)


@dataclass(frozen=True, slots=True)
class LocalStamp:
    """The version of a local file. It matches Stamp in native/runtime/file.h."""

    size: int
    mtime: int
    ctime: int
    # 0 if it is not known.
    inode: int = field(repr=False)

    @classmethod
    def of(cls, found: os.stat_result) -> "LocalStamp":
        """The stamp in the result of `stat`."""
        return cls(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)

    @property
    def fingerprint(self) -> tuple[object, ...]:
        """The part that caches compare. It lacks the inode, which may differ between mounts."""
        return self.size, self.mtime, self.ctime

    def matches(self, found: os.stat_result) -> bool:
        """Whether the result of `stat` shows this version."""
        # chmod and a new link move only the ctime. FUSE and FAT may renumber an untouched file.
        same_file = self.inode in (0, found.st_ino) or found.st_ctime_ns == self.ctime
        return same_file and (found.st_size, found.st_mtime_ns) == (self.size, self.mtime)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (os.uname().nodename, self.size, self.mtime, self.ctime, self.inode)


def _unpickled(host: str, size: int, mtime: int, ctime: int, inode: int) -> LocalStamp:
    # Another machine may have a copy of its own, which size and time vouch for, as in rsync.
    return LocalStamp(size, mtime, ctime, inode if host == os.uname().nodename else 0)


@dataclass(frozen=True, slots=True)
class RemoteStamp:
    """The version of a remote file: its size, and its ETag or whatever else the store reports."""

    size: int
    versions: tuple[tuple[str, str], ...]
    # Without a version nothing shows that the file is unchanged, so no cache may match.
    nonce: str = ""

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> "RemoteStamp":
        """The stamp in fsspec's description of a file."""
        versions = tuple(_versions(info).items())
        return cls(info["size"], versions, "" if versions else os.urandom(8).hex())

    @property
    def fingerprint(self) -> tuple[object, ...]:
        """The part that caches compare."""
        return self.size, *([version for _, version in self.versions] or [self.nonce])

    def matches(self, info: Mapping[str, Any]) -> bool:
        """Whether nothing in a store's answer speaks of another version."""
        if info.get("size") not in (None, self.size):
            return False
        then, now = dict(self.versions), _versions(info)
        for key in _VERSION_KEYS:
            if key in then and key in now:
                # A proxy may mark the same ETag as weak.
                return then[key].removeprefix("W/") == now[key].removeprefix("W/")
        return True


@dataclass(frozen=True, slots=True)
class AssumedStamp(RemoteStamp):
    """The stamp of a file that has not been asked about.

    It adopts the first version that it sees.
    """

    seen: dict[str, RemoteStamp] = field(default_factory=dict, compare=False)

    @property
    def first(self) -> RemoteStamp | None:
        """The version that was seen first, if any has been."""
        return self.seen.get("first")

    def matches(self, info: Mapping[str, Any]) -> bool:
        """Whether a store's answer agrees with the first one."""
        first = self.first or RemoteStamp.of({**info, "size": self.size})
        return self.seen.setdefault("first", first).matches(info)


Stamp: TypeAlias = LocalStamp | RemoteStamp


class StampedFile(io.FileIO):
    """A local file that checks its stamp after each read, since it may be overwritten in place."""

    def __init__(self, path: str, stamp: Stamp | None) -> None:
        # Opening a named pipe would otherwise wait for a writer for ever.
        super().__init__(path, opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK))
        self._stamp = stamp
        try:
            self._check()
        except OSError:
            self.close()
            raise

    def readinto(self, buffer: Any, /) -> int:
        count = super().readinto(buffer)
        self._check()
        return count

    def readall(self) -> bytes:
        data = super().readall()
        self._check()
        return data

    def _check(self) -> None:
        if isinstance(self._stamp, LocalStamp) and not self._stamp.matches(os.fstat(self.fileno())):
            raise OSError(CHANGED)


def _versions(info: Mapping[str, Any]) -> dict[str, str]:
    keys = [key for key in sorted(info) if key.lower() in _VERSION_KEYS and info[key]]
    return {key.lower(): str(info[key]) for key in keys}
