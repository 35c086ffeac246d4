"""Keeps what indexing downloads, so that the first epoch need not download it again."""

import io
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, TypeAlias

from feedline._runtime import files
from feedline._runtime.block_cache import BlockCache
from feedline._runtime.stamps import Stamp
from feedline._runtime.workers import Workers

PART_BYTES = 4 << 20
# The parts are in memory, so a scan's buffer only saves calls.
_SCAN_BUFFER = 16 << 10

# A file's location, a range's start and end, and the version that is wanted.
_Span: TypeAlias = tuple[str, int, int, Stamp | None]


class KeptDownloads:
    """Parts of one source's remote files. They stay until newer blocks need their memory.

    Args:
        limit: the bytes that all blocks of the process may take.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._sizes: dict[tuple[str, Stamp | None, int], int] = {}
        self._cache = BlockCache(self._sizes, limit)

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptDownloads, (self._limit,)

    def open_for_scan(self, location: str, stamp: Stamp) -> BinaryIO:
        """Opens a file, and if it is remote, keeps the parts that are read."""
        return self._open(location, stamp, self._read_and_keep, _SCAN_BUFFER)

    def open(self, location: str, stamp: Stamp, ahead: int) -> BinaryIO:
        """Opens a file. If it is remote, it reads `ahead` bytes at a time, kept ones first."""
        return self._open(location, stamp, self.read_spans, ahead)

    def read_spans(
        self, spans: Sequence[_Span], workers: Workers | None = None
    ) -> list[bytes | OSError]:
        """Returns the bytes of each span, and downloads those that are not kept."""
        if not all(files.is_url(span[0]) for span in spans):
            return files.read_spans(spans)
        remote = files.remote()
        wanted = [remote.Span(*span) for span in spans]
        held = list(map(self._held, spans)) if self._sizes else [None] * len(spans)
        missing = [span for span, data in zip(wanted, held, strict=True) if data is None]
        downloaded = iter(remote.read_spans(missing, workers, bridged=0))
        # An object that was replaced or deleted gives bad samples, whether or not it is kept.
        kept = [(span, data) for span, data in zip(wanted, held, strict=True) if data is not None]
        checked = iter(remote.if_unchanged([(span, (data, None)) for span, data in kept], workers))
        return [next(downloaded if data is None else checked) for data in held]

    def _open(self, location: str, stamp: Stamp, read: Callable[..., Any], ahead: int) -> BinaryIO:
        if not files.is_url(location):
            return files.open_file(location, stamp=stamp)
        raw = files.remote().RemoteFile(location, stamp.size, stamp, read)
        return io.BufferedReader(raw, ahead)

    def _held(self, span: _Span) -> bytes | None:
        parts = [self._cache.peek(key) for key in _parts_of(span)]
        return None if None in parts else _cut_out(span, parts)

    def _read_and_keep(self, spans: Sequence[_Span]) -> list[bytes | OSError]:
        def download(keys: list[Any]) -> Any:
            remote = files.remote()
            spans = [remote.Span(key[0], key[2], key[2] + self._sizes[key], key[1]) for key in keys]
            return remote.read_spans(spans)

        found: list[bytes | OSError] = []
        for span in spans:
            keys, stamp = _parts_of(span), span[3]
            assert stamp is not None
            self._sizes.update({key: min(stamp.size - key[2], PART_BYTES) for key in keys})
            parts = self._cache.get(keys, download)
            errors = [part for part in parts if isinstance(part, OSError)]
            found.append(errors[0] if errors else _cut_out(span, parts))
        return found


def _parts_of(span: _Span) -> list[tuple[str, Stamp | None, int]]:
    url, start, end, stamp = span
    return [(url, stamp, at) for at in range(start - start % PART_BYTES, end, PART_BYTES)]


def _cut_out(span: _Span, parts: list[bytes]) -> bytes:
    _, start, end, _ = span
    places = range(start - start % PART_BYTES, end, PART_BYTES)
    return b"".join(
        memoryview(part)[max(start - at, 0) : end - at]
        for at, part in zip(places, parts, strict=True)
    )
