"""Requests to fsspec file systems: in parallel, each with a time limit, and with patience."""

import asyncio
import concurrent.futures
import contextlib
import errno
import io
import itertools
import os
import random
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from feedline import _forks
from feedline._errors import DataError, printable
from feedline._runtime import failures, remote_cache, stores
from feedline._runtime.memory import OutOfMemoryError
from feedline._runtime.remote_cache import Span as Span
from feedline._runtime.stamps import CHANGED, AssumedStamp, RemoteStamp, Stamp
from feedline._runtime.workers import Workers

OUTAGE_SECONDS = 60.0
FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 5.0
_LONGEST_RETRY_AFTER_SECONDS = 3600
_USUAL_TIMEOUT_SECONDS = 60.0
_STOP_CHECK_SECONDS = 0.2
_AT_ONCE = 32
_LONGEST_REQUEST = 8 << 20
# Fetching a gap this long costs less than another request would.
_BRIDGED_GAP = 64 << 10

_now, _sleep = time.monotonic, asyncio.sleep
_Call: TypeAlias = tuple[str, str, tuple[Any, ...]]
# Bytes, with what the store said of their file's version.
_Answer: TypeAlias = tuple[bytes, stores.Info | None]

# The protocols that each process has used.
_used: set[tuple[int, str]] = set()


def infos(urls: Sequence[str], workers: Workers | None = None) -> list[stores.Info | OSError]:
    """Returns what the store says of each file or folder, such as its size and version."""
    return _request([(url, "info", ()) for url in urls], workers)


def files_below(url: str, depth: int | None = None) -> list[str]:
    """Paths relative to the folder `url`, sorted."""
    found = _checked(_request([(url, "find", (depth,))])[0])
    prefix = f"{stores.resolve(url).path.rstrip('/')}/"
    return sorted(path.removeprefix(prefix) for path in found if path.startswith(prefix))


def folders_in(url: str) -> list[str]:
    """The names of the folders directly in the folder `url`."""
    entries = _checked(_request([(url, "ls", ())])[0])
    prefix = f"{stores.resolve(url).path.rstrip('/')}/"
    paths = [entry["name"] for entry in entries if entry["type"] == "directory"]
    return [path.removeprefix(prefix).rstrip("/") for path in paths if path.startswith(prefix)]


def read_spans(
    spans: Sequence[Span], workers: Workers | None = None, bridged: int = _BRIDGED_GAP
) -> list[bytes | OSError]:
    """A span that passes the end of its file comes back short.

    Args:
        workers: the pass that wants them. Waiting ends when it is stopped.
        bridged: spans that are at most so many bytes apart share a request.
    """
    if not remote_cache.size_cap():
        return _download(spans, workers, bridged)
    assumed = {url: of for url, _, _, of in spans if isinstance(of, AssumedStamp) and not of.first}
    for stamp, info in zip(assumed.values(), infos(list(assumed)) if assumed else (), strict=True):
        if not isinstance(info, OSError):
            stamp.matches(info)
    return remote_cache.read_through(spans, lambda wanted: _download(wanted, workers, bridged))


def _download(
    spans: Sequence[Span], workers: Workers | None, bridged: int
) -> list[bytes | OSError]:
    if not spans:
        return []
    merged: list[Span] = []
    places = [0] * len(spans)
    for row in sorted(range(len(spans)), key=lambda row: spans[row][:2]):
        if merged and (joined := _joined(merged[-1], spans[row], bridged)):
            merged[-1] = joined
        else:
            merged.append(spans[row])
        places[row] = len(merged) - 1
    answers = _request([(url, "read", (start, end)) for url, start, end, _ in merged], workers)
    replies = if_unchanged(list(zip(merged, answers, strict=True)), workers)
    return [
        _part(span, merged[place], replies[place])
        for span, place in zip(spans, places, strict=True)
    ]


def if_unchanged(
    answers: Sequence[tuple[Span, _Answer | OSError]], workers: Workers | None
) -> list[bytes | OSError]:
    """Returns the bytes of each answer, or an error if its file is not in the span's version.

    Where an answer names no version, the store is asked for it, once for each file.
    """
    unknown = {
        span.url
        for span, answer in answers
        if span.stamp and not isinstance(answer, OSError) and answer[1] is None
    }
    asked = dict(zip(unknown, infos(list(unknown), workers), strict=True)) if unknown else {}

    def checked(span: Span, data: bytes, info: stores.Info | None) -> bytes | OSError:
        if not isinstance(span.stamp, RemoteStamp):
            return data
        if isinstance(found := asked[span.url] if info is None else info, OSError):
            return found
        return data if span.stamp.matches(found) else OSError(CHANGED)

    return [
        answer if isinstance(answer, OSError) else checked(span, *answer)
        for span, answer in answers
    ]


def _joined(first: Span, second: Span, bridged: int) -> Span | None:
    if (first.url, first.stamp) != (second.url, second.stamp) or not first.end or not second.end:
        return None
    near = second.start - first.end <= bridged and second.end - first.start <= _LONGEST_REQUEST
    return first._replace(end=max(first.end, second.end)) if near else None


def _part(span: Span, asked: Span, reply: bytes | OSError) -> bytes | OSError:
    if isinstance(reply, OSError) or span.end is None or asked.end is None:
        return reply
    return reply[span.start - asked.start : span.end - asked.start]


class RemoteFile(io.RawIOBase):
    """A remote file that can seek, and holds no connection. A long read is several requests.

    Args:
        read: what it reads spans with.
    """

    def __init__(
        self,
        url: str,
        size: int,
        stamp: Stamp | None,
        read: Callable[[Sequence[Span]], list[bytes | OSError]] = read_spans,
    ) -> None:
        self._read = read
        self._url = url
        self._stamp = stamp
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
        spans = [Span(self._url, at, min(at + _LONGEST_REQUEST, end), self._stamp) for at in starts]
        data = b"".join(map(_checked, self._read(spans))) if spans else b""
        if len(data) < end - self._position:
            raise OSError("it has become shorter since it was opened")
        self._position += len(data)
        return data


def _checked(reply: Any) -> Any:
    if isinstance(reply, OSError):
        raise reply
    return reply


def _pause(attempt: int) -> float:
    """Growing, and by chance shorter, so that many ranks do not all ask again at once."""
    longest = min(FIRST_PAUSE_SECONDS * 2.0 ** min(attempt, 30), _LONGEST_PAUSE_SECONDS)
    # Not the global generator, which the user's program may have seeded.
    return random.SystemRandom().uniform(longest / 2, longest)


def _timeout() -> float:
    given = os.environ.get("FEEDLINE_REMOTE_TIMEOUT")
    with contextlib.suppress(ValueError):
        if (seconds := float(given or _USUAL_TIMEOUT_SECONDS)) > 0:
            return seconds
    raise ValueError(f"FEEDLINE_REMOTE_TIMEOUT must be seconds above 0, not {given!r}")


def _request(calls: Sequence[_Call], workers: Workers | None = None) -> list[Any]:
    """The result of each (URL, method of Store, arguments), or the OSError that refused it.

    A store that stays out of reach raises DataError instead, so that an outage cannot pass for
    bad samples and be skipped.
    """
    protocols = {(os.getpid(), url.partition("://")[0]) for url, _, _ in calls}
    # A client's first request imports modules and takes locks, which a child would wait for.
    with contextlib.nullcontext() if protocols <= _used else _forks.postponed():
        results = _send(calls, workers)
    _used.update(protocols)
    return results


def _send(calls: Sequence[_Call], workers: Workers | None) -> list[Any]:
    resolved = {url: stores.resolve(url) for url in {call[0] for call in calls}}
    seconds = _timeout()
    slots = asyncio.Semaphore(_AT_ONCE)

    async def persistently(url: str, method: str, arguments: tuple[Any, ...]) -> Any:
        # A listing is many requests, and takes as long as the folder is large.
        limit = None if method in ("find", "ls") else seconds
        failed_at = None
        async with slots:
            for attempt in itertools.count():
                try:
                    return await asyncio.wait_for(getattr(resolved[url], method)(*arguments), limit)
                except TimeoutError:
                    cause, asked = f"no answer in {seconds:g} s", 0.0
                except MemoryError:
                    raise OutOfMemoryError("to read it", printable(url)) from None
                except DataError:
                    raise
                except Exception as error:  # each store's client has exceptions of its own
                    cause, asked = failures.in_words(error), failures.retry_after(error)
                    if failures.is_untrusted(error):
                        break
                    if refusal := failures.refusal(error):
                        return refusal
                failed_at = failed_at or _now()
                left = failed_at + OUTAGE_SECONDS - _now()
                if asked > _LONGEST_RETRY_AFTER_SECONDS:
                    cause += f", and it asks for a pause of {asked:,.0f} s"
                    break
                if left <= 0:
                    cause += f", still after {OUTAGE_SECONDS - left:.0f} s"
                    break
                await _sleep(max(asked, min(_pause(attempt), left)))
        raise DataError(f"cannot be fetched: {cause}", url)

    async def together() -> list[Any]:
        tasks = [asyncio.ensure_future(persistently(*call)) for call in calls]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    future = asyncio.run_coroutine_threadsafe(together(), stores.event_loop())
    try:
        while workers and not concurrent.futures.wait([future], _STOP_CHECK_SECONDS).done:
            workers.require_running()
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C
