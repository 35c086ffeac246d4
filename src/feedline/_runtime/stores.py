"""One request to an fsspec file system.

fsspec drops the headers of an answer, which say what version of the file was read. So web servers
and S3 are asked through the file system's own client.
"""

import asyncio
import contextlib
import io
import logging
import os
import re
import sys
from collections.abc import AsyncIterator, Mapping
from typing import Any, TypeAlias
from urllib.parse import quote

from feedline import _checks
from feedline._errors import DataError
from feedline._runtime.failures import retry_after
from feedline._secrets import without_secrets

Info: TypeAlias = dict[str, Any]

_LARGEST_WITHOUT_RANGES = 64 << 20
_ORIGIN = re.compile(r"^[^/]*//[^/?#]*")
# What a request cannot carry as it is.
_UNSENDABLE = re.compile(r'%(?![0-9A-Fa-f]{2})|[^!-~]|["<>]')
_CLIENT_DEFAULTS: dict[tuple[str, ...], tuple[str, dict[str, Any]]] = {
    # aiohttp would spell a redirect's signed URL in its own way.
    ("http", "https"): ("client_kwargs", {"requote_redirect_url": False}),
    # botocore would keep all but 10 requests waiting. This is aiohttp's own limit.
    ("s3", "s3a"): ("config_kwargs", {"max_pool_connections": 100}),
}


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
        try:
            async with self._answer("HEAD", {}) as answer:
                if (found := _described(answer))["size"] is not None:
                    return found
        except Exception as error:
            if retry_after(error):
                raise
        async with self._answer("GET", {}) as answer:
            return _described(answer)

    async def read(self, start: int, end: int | None) -> tuple[bytes, Info | None]:
        async with self._answer("GET", _range(start, end)) as answer:
            found = _described(answer)
            if found.get("Last-Modified") == answer.headers.get("Date"):
                found.pop("Last-Modified", None)  # some servers give the time of each answer
            if not end or answer.status == 206:
                return await answer.read(), found
            # The server sends the whole file.
            data = bytearray()
            while (found["size"] or len(data)) <= _LARGEST_WITHOUT_RANGES:
                if len(data) >= end or not (more := await answer.content.readany()):
                    return bytes(data[start:end]), found
                data += more
            raise DataError("its server does not serve byte ranges; download the file", self.path)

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
        async with session.request(method, _exactly(self.path), **options) as answer:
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


class _Hub(Store):
    """A file of Hugging Face's, whose client would read ahead."""

    async def read(self, start: int, end: int | None) -> tuple[bytes, Info | None]:
        options = {"start": start, "end": end, "cache_type": "none"} if end else {}
        return await self._call("cat_file", **options), None


_BY_MODULE = {
    "fsspec.implementations.http": _Web,
    "s3fs.core": _S3,
    "huggingface_hub.hf_file_system": _Hub,
}


def resolve(url: str) -> Store:
    core = _checks.import_extra("fsspec.core", "remote")
    try:
        system, path = core.url_to_fs(url, **_options_for(url))
        return _BY_MODULE.get(type(system).__module__, Store)(system, path)
    except ValueError as error:
        cause = f"fsspec cannot open it: {error}"
    raise DataError(cause, url)  # out here, so that the client's error is not even its context


def _options_for(url: str) -> dict[str, Any]:
    """Returns the client's settings that differ from its defaults, unless the user has set them."""
    conf = sys.modules["fsspec.config"].conf
    for protocols, (group, defaults) in _CLIENT_DEFAULTS.items():
        if url.partition("://")[0] in protocols:
            own = {key: value for name in protocols for key, value in conf.get(name, {}).items()}
            return {group: defaults | (own.get(group) or {})}
    return {}


def _exactly(url: str) -> Any:
    """The URL as aiohttp takes it, with the path and query as given: a signature covers those."""
    parse, rest = sys.modules["yarl"].URL, _ORIGIN.sub("", url)
    path, mark, query = rest.partition("#")[0].partition("?")
    if "/./" in path or "/../" in path:  # as in "../images/a.jpg" in a list
        path = parse(url).raw_path
    target = _UNSENDABLE.sub(lambda found: quote(os.fsencode(found[0])), path + mark + query)
    return parse(f"{parse(url.removesuffix(rest))}{target}", encoded=True)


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
