"""Requests to fsspec file systems: in parallel, each with a time limit and a few attempts."""

import asyncio
import contextlib
import errno
import io
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from feedline import _checks
from feedline._errors import DataError

ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 0.2
_USUAL_TIMEOUT_SECONDS = 60.0
_AT_ONCE = 16
_LONGEST_REQUEST = 8 << 20
# Fetching a gap this long costs less than another request would.
_BRIDGED_GAP = 64 << 10
_LARGEST_WITHOUT_RANGES = 64 << 20


class Span(NamedTuple):
    """Bytes `start` to `end` of a file. Only a whole file has no end."""

    url: str
    start: int = 0
    end: int | None = None


def infos(urls: Sequence[str]) -> list[dict[str, Any] | OSError]:
    for url in urls:
        system, path = _resolve(url)
        system.invalidate_cache(path)
    return _request([(url, "info", {}) for url in urls])


def files_below(url: str, depth: int | None = None) -> list[str]:
    """Paths relative to the folder `url`, sorted."""
    system, root = _resolve(url)
    system.invalidate_cache()
    found = _checked(_request([(url, "find", {"maxdepth": depth})])[0])
    prefix = f"{root.rstrip('/')}/"
    return sorted(path.removeprefix(prefix) for path in found if path.startswith(prefix))


def read_spans(spans: Sequence[Span]) -> list[bytes | OSError]:
    """A span that passes the end of its file comes back short. Neighbours share a request."""
    merged: list[Span] = []
    places = [0] * len(spans)
    for row in sorted(range(len(spans)), key=lambda row: spans[row][:2]):
        if merged and (joined := _joined(merged[-1], spans[row])):
            merged[-1] = joined
        else:
            merged.append(spans[row])
        places[row] = len(merged) - 1
    replies = _request(
        [
            (url, "cat_file", {"start": start, "end": end} if end else {})
            for url, start, end in merged
        ]
    )
    return [
        _part(span, merged[place], replies[place])
        for span, place in zip(spans, places, strict=True)
    ]


def _joined(first: Span, second: Span) -> Span | None:
    if first.url != second.url or first.end is None or second.end is None:
        return None
    near = second.start - first.end <= _BRIDGED_GAP and second.end - first.start <= _LONGEST_REQUEST
    return first._replace(end=max(first.end, second.end)) if near else None


def _part(span: Span, asked: Span, reply: bytes | OSError) -> bytes | OSError:
    if isinstance(reply, OSError) or span.end is None or asked.end is None:
        return reply
    if len(reply) <= asked.end - asked.start:
        return reply[span.start - asked.start : span.end - asked.start]
    if len(reply) > _LARGEST_WITHOUT_RANGES:
        raise DataError("its server does not serve byte ranges; download the file", span.url)
    return reply[span.start : span.end]


class RemoteFile(io.RawIOBase):
    """Holds no connection. A long read is several requests at once."""

    def __init__(self, url: str, size: int) -> None:
        self._url = url
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer).cast("B")
        data = self._take(len(room))
        room[: len(data)] = data
        return len(data)

    def _take(self, count: int) -> bytes:
        end = min(self._position + count, self._size)
        starts = range(self._position, end, _LONGEST_REQUEST)
        spans = [Span(self._url, start, min(start + _LONGEST_REQUEST, end)) for start in starts]
        data = b"".join(map(_checked, read_spans(spans))) if spans else b""
        if len(data) < end - self._position:
            raise OSError("it has become shorter since it was opened")
        self._position += len(data)
        return data


def _checked(reply: Any) -> Any:
    if isinstance(reply, OSError):
        raise reply
    return reply


def _resolve(url: str) -> tuple[Any, str]:
    core = _checks.import_extra("fsspec.core", "remote")
    try:
        system, path = core.url_to_fs(url)
    except ValueError as error:
        raise DataError(f"fsspec cannot open it: {error}", url) from error
    return system, path


def _timeout() -> float:
    given = os.environ.get("FEEDLINE_REMOTE_TIMEOUT")
    with contextlib.suppress(ValueError):
        if (seconds := float(given or _USUAL_TIMEOUT_SECONDS)) > 0:
            return seconds
    raise ValueError(f"FEEDLINE_REMOTE_TIMEOUT must be seconds above 0, not {given!r}")


def _request(calls: Sequence[tuple[str, str, dict[str, Any]]]) -> list[Any]:
    """The result of each (URL, method, options), or the OSError with which it was refused.

    A store that stays out of reach raises DataError instead, so that an outage cannot pass for
    bad samples and be skipped.
    """
    resolved = {url: _resolve(url) for url in {call[0] for call in calls}}
    seconds = _timeout()
    slots = asyncio.Semaphore(_AT_ONCE)

    async def once(url: str, method: str, options: dict[str, Any]) -> Any:
        system, path = resolved[url]
        if system.async_impl:
            call = getattr(system, f"_{method}")(path, **options)
        else:
            call = asyncio.to_thread(getattr(system, method), path, **options)
        # A listing is many requests, and takes as long as the folder is large.
        return await asyncio.wait_for(call, None if method == "find" else seconds)

    async def persistently(url: str, method: str, options: dict[str, Any]) -> Any:
        async with slots:
            for attempt in range(ATTEMPTS):
                await asyncio.sleep(FIRST_PAUSE_SECONDS * (2**attempt - 1))
                try:
                    return await once(url, method, options)
                except Exception as error:  # each store's client has exceptions of its own
                    last = _underlying(error)
                    if refusal := _refusal(last):
                        return refusal
        cause = f"no answer in {seconds:g} s" if isinstance(last, TimeoutError) else repr(last)
        raise DataError(f"cannot be fetched after {ATTEMPTS} attempts: {cause}", url) from last

    async def together() -> list[Any]:
        tasks = [asyncio.ensure_future(persistently(*call)) for call in calls]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    loop = _checks.import_extra("fsspec.asyn", "remote").get_loop()
    future = asyncio.run_coroutine_threadsafe(together(), loop)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


def _underlying(error: BaseException) -> BaseException:
    """fsspec reports any failed HTTP look-up as a missing file."""
    cause = error.__cause__
    hidden = isinstance(cause, OSError) or type(cause).__module__.startswith("aiohttp")
    return cause if cause and hidden and isinstance(error, FileNotFoundError) else error


def _refusal(error: BaseException) -> OSError | None:
    """The error as an OSError, if trying again would not help."""
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if isinstance(error, PermissionError | IsADirectoryError | NotADirectoryError):
        return error
    status = getattr(error, "status", None)
    if status in (404, 410):
        return _refusal(FileNotFoundError())
    final = (
        (isinstance(status, int) and 400 <= status < 500 and status not in (408, 429))
        or getattr(error, "errno", None) == errno.EINVAL
        or isinstance(error, ValueError | TypeError | NotImplementedError)
        or "Credentials" in type(error).__name__
    )
    return OSError(str(error)) if final else None
