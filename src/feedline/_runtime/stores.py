"""One request to an fsspec file system, and what its failure means.

fsspec drops the headers of an answer, which say what version of the file was read. So web servers
and S3 are asked through the file system's own client.
"""

import asyncio
import contextlib
import errno
import io
import logging
import os
import sys
from collections.abc import AsyncIterator, Mapping
from typing import Any, TypeAlias

from feedline import _checks
from feedline._errors import DataError
from feedline._secrets import without_secrets

Info: TypeAlias = dict[str, Any]


class Store:
    """A file or folder of any fsspec file system."""

    def __init__(self, system: Any, path: str) -> None:
        self.system = system
        self.path = path

    async def info(self) -> Info:
        self.system.invalidate_cache(self.path)
        found: Info = await self._call("info")
        return found

    async def find(self, depth: int | None) -> list[str]:
        self.system.invalidate_cache()
        found: list[str] = await self._call("find", maxdepth=depth)
        return found

    async def ls(self) -> list[Info]:
        self.system.invalidate_cache(self.path)
        found: list[Info] = await self._call("ls", detail=True)
        return found

    async def read(self, start: int, end: int | None) -> tuple[bytes, Info | None]:
        """The bytes, and what the answer says of the file's version, if it can say anything."""
        return await self._call("cat_file", **({"start": start, "end": end} if end else {})), None

    async def _call(self, method: str, **options: Any) -> Any:
        if self.system.async_impl:
            return await getattr(self.system, f"_{method}")(self.path, **options)
        return await asyncio.to_thread(getattr(self.system, method), self.path, **options)


class _Web(Store):
    """A file on a web server."""

    async def info(self) -> Info:
        # A signed URL is often good for GET alone.
        with contextlib.suppress(Exception):
            async with self._answer("HEAD", {}) as answer:
                if (found := _described(answer))["size"] is not None:
                    return found
        async with self._answer("GET", {}) as answer:
            return _described(answer)

    async def read(self, start: int, end: int | None) -> tuple[bytes, Info | None]:
        async with self._answer("GET", _range(start, end)) as answer:
            found = _described(answer)
            if found.get("Last-Modified") == answer.headers.get("Date"):
                found.pop("Last-Modified", None)  # some servers give the time of each answer
            return await answer.read(), found

    @contextlib.asynccontextmanager
    async def _answer(self, method: str, headers: Mapping[str, str]) -> AsyncIterator[Any]:
        options = {"allow_redirects": True, **self.system.kwargs}
        # A compressed answer would have another length and another ETag.
        options["headers"] = {
            **options.get("headers", {}),
            "Accept-Encoding": "identity",
            **headers,
        }
        session = await self.system.set_session()
        async with session.request(method, self.system.encode_url(self.path), **options) as answer:
            answer.raise_for_status()
            yield answer


class _S3(Store):
    async def read(self, start: int, end: int | None) -> tuple[bytes, Info | None]:
        bucket, key, version = self.system.split_path(self.path)
        options = _range(start, end) | ({"VersionId": version} if version else {})
        answer = await self.system._call_s3(
            "get_object", Bucket=bucket, Key=key, **self.system.req_kw, **options
        )
        with contextlib.closing(answer["Body"]) as body:
            return await body.read(), {"ETag": answer.get("ETag")}


_BY_MODULE = {"fsspec.implementations.http": _Web, "s3fs.core": _S3}


def resolve(url: str) -> Store:
    core = _checks.import_extra("fsspec.core", "remote")
    try:
        system, path = core.url_to_fs(url)
        return _BY_MODULE.get(type(system).__module__, Store)(system, path)
    except ValueError as error:
        cause = f"fsspec cannot open it: {error}"
    raise DataError(cause, url)  # out here, so that the client's error is not even its context


def _hide_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), None
    if record.exc_info and without_secrets(error := str(record.exc_info[1])) != error:
        record.exc_info = None
    return True


# fsspec logs each URL that it is asked to list.
logging.getLogger("fsspec.http").addFilter(_hide_secrets)


def event_loop() -> asyncio.AbstractEventLoop:
    """The loop on which fsspec's clients run."""
    loop: asyncio.AbstractEventLoop = _checks.import_extra("fsspec.asyn", "remote").get_loop()
    _loops.add(loop)
    return loop


def _leave_parents_loops() -> None:
    # A child shares each loop's epoll set. When it closed its copies of the connections, they would
    # leave that set, and the parent would hear no more answers on them.
    for loop in _loops:
        with contextlib.suppress(AttributeError, ValueError), io.FileIO(os.devnull) as nothing:
            os.dup2(nothing.fileno(), loop._selector.fileno(), inheritable=False)


_loops: set[Any] = set()
if sys.platform == "linux":
    os.register_at_fork(after_in_child=_leave_parents_loops)


def refusal(error: Exception) -> OSError | None:
    """A new OSError if trying again would not help. A client's own may hold credentials."""
    status = getattr(error, "status", None)
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    final = (
        isinstance(error, PermissionError | IsADirectoryError | NotADirectoryError)
        or (isinstance(status, int) and 400 <= status < 500 and status not in (408, 429))
        or getattr(error, "errno", None) == errno.EINVAL
        or isinstance(error, ValueError | TypeError | NotImplementedError)
        or "Credentials" in type(error).__name__
    )
    return OSError(in_words(error)) if final else None


def in_words(error: Exception) -> str:
    """What went wrong. The repr of a client's error would show the request's headers."""
    if isinstance(status := getattr(error, "status", None), int) and status >= 400:
        return f"HTTP {status} {getattr(error, 'message', '')}".strip()
    return without_secrets(f"{type(error).__name__}: {error}".removesuffix(": "))


def _range(start: int, end: int | None) -> dict[str, str]:
    return {"Range": f"bytes={start}-{end - 1}"} if end else {}


def _described(answer: Any) -> Info:
    headers = answer.headers
    if answer.status == 206:
        size, names = headers.get("Content-Range", "").rpartition("/")[2], ["ETag", "Last-Modified"]
    else:
        compressed = headers.get("Content-Encoding", "") not in ("", "identity")
        size = "" if compressed else headers.get("Content-Length", "")
        names = ["ETag", "Last-Modified", "Content-MD5", "Digest"]
    versions = {name: headers[name] for name in names if name in headers}
    return {"type": "file", "size": int(size) if size.isdecimal() else None, **versions}
