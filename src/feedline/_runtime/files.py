"""Reads and lists files by their location, and raises DataError where that fails.

A location is an absolute local path, which may lead into a zip archive, or a URL.
"""

import contextlib
import functools
import io
import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO, NamedTuple

from feedline import _checks, _forks
from feedline._errors import DataError, MissingFileError, unreadable
from feedline._runtime.stamps import LocalStamp, RemoteStamp, Stamp, StampedFile

_URL = re.compile(r"[A-Za-z][\w+.-]+(::[\w+.-]+)*://")
# How fsspec spells a place in a local archive.
_IN_ARCHIVE = re.compile(r"(?i)zip://(?P<inner>.*?)::(file://)?(?P<archive>(?!.*://).*\.zip)")
_REMOTE_BUFFER = 4 << 20


class Status(NamedTuple):
    """What is known of a file or folder without reading it."""

    size: int
    # For `cached_index`, and for the later reads that rely on the index.
    stamp: Stamp
    is_folder: bool


def locate(name: str, value: object) -> str:
    """The location that the argument `name` means."""
    if isinstance(value, os.PathLike) and is_url(str(value)):  # such as a UPath
        value = str(value)
    if isinstance(value, str) and is_url(value):
        if chained := _IN_ARCHIVE.fullmatch(value):
            value = join(chained["archive"], chained["inner"])
        elif not value.startswith("file://"):
            return value
        value = value.removeprefix("file://")
    return str(_checks.path(name, value))


def is_remote(location: str) -> bool:
    """Whether the system cannot open it directly, since it is a URL or lies in a zip archive."""
    return is_url(location) or is_archived(location)


def is_url(location: str) -> bool:
    """Whether it starts with a scheme, such as s3://."""
    return _URL.match(location) is not None


def is_archived(location: str) -> bool:
    """Whether it lies in a local zip archive, or is one. The archive itself counts as a folder."""
    return ".zip" in location.lower() and _zips().split(location) is not None


def is_web(location: str) -> bool:
    """Whether it is an HTTP or HTTPS URL."""
    return location.startswith(("http://", "https://"))


def status(location: str) -> Status:
    """The size, version and type of a file or folder."""
    return statuses([location])[0]


def statuses(locations: Sequence[str]) -> list[Status]:
    """The status of each location. Remote ones are asked about in parallel."""
    urls = list(filter(is_url, locations))
    infos = dict(zip(urls, remote().infos(urls), strict=True)) if urls else {}
    infos |= {at: _zips().info(at) for at in locations if is_archived(at)}
    return [_remote_status(at, infos[at]) if at in infos else _local_status(at) for at in locations]


def exists(location: str) -> bool:
    """Whether the file or folder is there. Any other failure than its absence is raised."""
    try:
        status(location)
    except DataError as error:
        if isinstance(error, MissingFileError) or isinstance(error.__cause__, NotADirectoryError):
            return False
        raise
    return True


def offers(location: str) -> bool:
    """Whether an optional file is there. Unlike in `exists`, a store's refusal counts as no."""
    try:
        return exists(location)
    except DataError as error:
        # A store that may not be listed answers "forbidden" for what it does not have.
        if is_url(location) and error.cause.startswith("cannot be read"):
            return False
        raise


def open_file(location: str, size: int | None = None, stamp: Stamp | None = None) -> BinaryIO:
    """Opens a buffered file that can seek. Its reads raise OSError.

    Args:
        size: saves a request, if it is known.
        stamp: the version that is wanted. Any other is refused, at once or by a read.
    """
    if stamp is not None:
        size = stamp.size
    elif size is None:
        size, stamp, is_folder = status(location)
        if is_folder:
            raise DataError("it is a folder, not a file", location)
    if is_archived(location):
        return io.BufferedReader(_zips().Member(location, size, stamp), _REMOTE_BUFFER)
    if is_remote(location):
        return io.BufferedReader(remote().RemoteFile(location, size, stamp), _REMOTE_BUFFER)
    try:
        return io.BufferedReader(StampedFile(location, stamp))
    except OSError as error:
        raise unreadable(location, error) from error


@contextlib.contextmanager
def reading(
    location: str, size: int | None = None, stamp: Stamp | None = None
) -> Iterator[BinaryIO]:
    """Opens a file as `open_file` does, and turns the errors of its reads into DataError too."""
    with open_file(location, size, stamp) as file:
        try:
            yield file
        except DataError:
            raise
        except OSError as error:
            raise unreadable(location, error) from error


def read_start(location: str, count: int) -> bytes:
    """The first `count` bytes of a file, or fewer, without reading ahead."""
    with reading(location) as file:
        return bytes(getattr(file, "raw", file).read(count))


def read_spans(spans: Sequence[tuple[str, int, int | None, Stamp | None]]) -> list[bytes | OSError]:
    """The bytes of each (remote location, start, end, stamp), or the error of reading them.

    A span that reaches past the end of its file comes back short.
    """
    urls = [span for span in spans if is_url(span[0])]
    fetched = iter(remote().read_spans([remote().Span(*span) for span in urls]) if urls else ())
    return [next(fetched) if is_url(span[0]) else _zips().read(*span) for span in spans]


def names_in(folder: str, depth: int | None = 1) -> list[str]:
    """The sorted relative paths of the files at most `depth` levels down, hidden ones aside."""
    try:
        names = (_store(folder).files_below if is_remote(folder) else _below)(folder, depth)
    except DataError:
        raise
    except OSError as error:
        raise unreadable(folder, error) from error
    return sorted(name for name in names if name and not is_hidden(name))


def folders_in(url: str) -> list[str]:
    """The sorted names of the subfolders of a remote folder, hidden ones aside, without a walk."""
    try:
        return sorted(name for name in _store(url).folders_in(url) if not is_hidden(name))
    except DataError:
        raise
    except OSError as error:
        raise unreadable(url, error) from error


def is_hidden(relative: str) -> bool:
    """Whether listings omit a path: hidden files, folder markers, and macOS's __MACOSX."""
    return any(part[:1] in (".", "") or part == "__MACOSX" for part in relative.split("/"))


def join(folder: str, relative: str) -> str:
    """The location of a relative path below a folder."""
    return f"{folder.removesuffix('/')}/{relative}"


def parent(location: str) -> str:
    """The folder that holds it, with a final slash. A server or bucket is its own parent."""
    above = f"{without_query(location).rpartition('/')[0]}/"
    return f"{without_query(location)}/" if above.endswith("://") else above


def without_query(location: str) -> str:
    """The location without the query string of a web URL."""
    return location.partition("?")[0] if is_web(location) else location


@functools.cache
def remote() -> ModuleType:
    """The module that reads URLs. It is imported late, since asyncio would slow every start."""
    with _forks.postponed():
        from feedline._runtime import remote

    return remote


@functools.cache
def _zips() -> ModuleType:
    """The module that reads archives.

    It is imported late, since zipfile loads its decompressors.
    """
    with _forks.postponed():
        from feedline._runtime import zips

    return zips


def _store(location: str) -> ModuleType:
    return remote() if is_url(location) else _zips()


def _below(folder: str, depth: int | None) -> list[str]:
    names = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                names.append(entry.name)
            elif depth != 1 and _is_entered(entry, follows_links=bool(depth)):
                inner = _below(entry.path, depth and depth - 1)
                names += [f"{entry.name}/{name}" for name in inner]
    return names


def _is_entered(folder: os.DirEntry[str], follows_links: bool) -> bool:
    if is_hidden(folder.name) or folder.name == "lost+found":  # which only root may list
        return False
    if not folder.is_symlink():
        return True
    path = Path(folder.path)
    return follows_links and not path.parent.resolve().is_relative_to(path.resolve())


def _local_status(path: str) -> Status:
    try:
        found = Path(path).stat()
    except OSError as error:
        raise unreadable(path, error) from error
    is_folder = stat.S_ISDIR(found.st_mode)
    if not is_folder and not stat.S_ISREG(found.st_mode):
        raise DataError("it is not a regular file; save its content to one", path)
    return Status(found.st_size, LocalStamp.of(found), is_folder)


def _remote_status(url: str, info: dict[str, Any] | OSError) -> Status:
    if isinstance(info, OSError):
        raise unreadable(url, info) from info
    if info["type"] == "directory":
        return Status(0, RemoteStamp(0, ()), True)
    if info["size"] is None:
        raise DataError("its server does not say how long it is; download the file", url)
    return Status(info["size"], RemoteStamp.of(info), False)
