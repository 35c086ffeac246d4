"""Keeps parts of remote files on the local disk, for all of a user's processes on a host.

A part is `remote-v1/<file>/<version>/<number>`: PART_BYTES of the file, and a CRC-32 of those and
of the part's path. Whoever downloads a part holds a lock on it, and the others wait for that. A
full cache keeps what it has: under a shuffle, evicting would only lower the hit rate.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from feedline._runtime.cache import cache_folder, private_folder
from feedline._runtime.sizes import size_in
from feedline._runtime.stamps import AssumedStamp, RemoteStamp, Stamp
from feedline._secrets import without_secrets

FOLDER = "remote-v1"
PART_BYTES = 512 << 10
# Each takes a descriptor.
_LOCKED_AT_ONCE = 32
_CHECKSUM_BYTES = 4
_TOTAL = "size"


class Span(NamedTuple):
    """Bytes `start` to `end` of a file. Only a whole file has no end."""

    url: str
    start: int = 0
    end: int | None = None
    stamp: Stamp | None = None


Fetch: TypeAlias = Callable[[Sequence[Span]], list[bytes | OSError]]


def size_cap() -> int:
    """0 unless the user has asked for the cache."""
    return size_in("FEEDLINE_REMOTE_CACHE_SIZE", 0)


def read_through(spans: Sequence[Span], fetch: Fetch) -> list[bytes | OSError]:
    """`fetch(spans)`, from the cache as far as possible."""
    cache = cache_folder(None)
    assert cache is not None
    covers = list(map(_parts_of, spans))
    parts = _Cache(cache, size_cap()).read(
        [*dict.fromkeys(p for own in covers for p in own)], fetch
    )
    found: dict[int, bytes | OSError] = {}
    for row, (span, own) in enumerate(zip(spans, covers, strict=True)):
        if own and all(part in parts for part in own):
            contents = [parts[part] for part in own]
            if errors := [content for content in contents if isinstance(content, OSError)]:
                found[row] = errors[0]
            else:
                whole = b"".join(contents)  # type: ignore[arg-type]
                found[row] = whole[span.start - own[0].start : (span.end or 0) - own[0].start]
    others = [row for row in range(len(spans)) if row not in found]
    found.update(zip(others, fetch([spans[row] for row in others]), strict=True))
    return [found[row] for row in range(len(spans))]


def _parts_of(span: Span) -> list[Span]:
    """None of a file whose version is not known."""
    stamp = span.stamp.first if isinstance(span.stamp, AssumedStamp) else span.stamp
    if not isinstance(stamp, RemoteStamp) or not stamp.versions or not span.end:
        return []
    starts = range(span.start - span.start % PART_BYTES, min(span.end, stamp.size), PART_BYTES)
    return [Span(span.url, at, min(at + PART_BYTES, stamp.size), stamp) for at in starts]


class _Cache:
    """A folder that is missing, damaged or unwritable only costs downloads."""

    def __init__(self, cache: Path, cap: int) -> None:
        self._cache, self._root, self._cap = cache, cache / FOLDER, cap

    def read(self, parts: list[Span], fetch: Fetch) -> dict[Span, bytes | OSError]:
        """Leaves out those that it has no room for."""
        found: dict[Span, bytes | OSError] = {}
        missing = [part for part in parts if not self._load(part, found)]
        for start in range(0, len(missing), _LOCKED_AT_ONCE):
            self._download(missing[start : start + _LOCKED_AT_ONCE], fetch, found)
        for part in (part for part in missing if part not in found):
            # Waits for another process, and holds no lock meanwhile.
            with contextlib.suppress(OSError), _locked(self._path(part), fcntl.LOCK_SH):
                self._load(part, found)
        return found

    def _download(
        self, parts: list[Span], fetch: Fetch, found: dict[Span, bytes | OSError]
    ) -> None:
        with contextlib.ExitStack() as stack:
            own = {}
            for part in parts:
                with contextlib.suppress(OSError):
                    path = self._path(part)
                    if path.exists() or self._make_room(path, _stored_size(part)):
                        lock = stack.enter_context(_locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB))
                        if not self._load(part, found):
                            own[part] = lock
            for part, data in zip(own, fetch(list(own)), strict=True):
                found[part] = data
                if isinstance(data, bytes):
                    with contextlib.suppress(OSError):
                        os.ftruncate(own[part], 0)
                        os.pwrite(own[part], data + self._checksum(part, data), 0)

    def _make_room(self, path: Path, size: int) -> bool:
        """Counts a new part and makes its file, in place of the file's other versions."""
        total = private_folder(self._cache, FOLDER) / _TOTAL
        with _locked(total, fcntl.LOCK_EX, os.O_CREAT) as counter:
            if path.exists():
                return True
            stored = os.pread(counter, 8, 0)
            used = int.from_bytes(stored, "little") if len(stored) == 8 else _size(self._root)
            if not path.parent.exists() and path.parent.parent.exists():
                used = max(used - _size(path.parent.parent), 0)
                shutil.rmtree(path.parent.parent)
            if has_room := used + size <= self._cap:
                for folder in (path.parent.parent, path.parent):
                    folder.mkdir(0o700, exist_ok=True)
                path.touch(0o600)
            os.pwrite(counter, (used + size * has_room).to_bytes(8, "little"), 0)
            return has_room

    def _load(self, part: Span, found: dict[Span, bytes | OSError]) -> bool:
        with contextlib.suppress(OSError):
            stored = self._path(part).read_bytes()
            data, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
            if len(stored) == _stored_size(part) and checksum == self._checksum(part, data):
                found[part] = data
        return part in found

    def _path(self, part: Span) -> Path:
        return self._root / _name(part)

    def _checksum(self, part: Span, data: bytes) -> bytes:
        return zlib.crc32(data, zlib.crc32(_name(part).encode())).to_bytes(4, "little")


def _name(part: Span) -> str:
    names = (without_secrets(part.url), part.stamp and part.stamp.fingerprint)
    file, version = (hashlib.sha256(repr(name).encode()).hexdigest()[:32] for name in names)
    return f"{file}/{version}/{part.start // PART_BYTES}"


def _stored_size(part: Span) -> int:
    return (part.end or 0) - part.start + _CHECKSUM_BYTES


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@contextlib.contextmanager
def _locked(path: Path, kind: int, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | flags, 0o600)
    try:
        fcntl.flock(descriptor, kind)
        try:
            yield descriptor
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may have the descriptor too
    finally:
        os.close(descriptor)
