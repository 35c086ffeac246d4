"""Reads a local zip archive in place, as a folder: `/data/pets.zip/cat/1.jpg`.

Members are only ever read into memory, so their names cannot lead anywhere else.
"""

import bisect
import contextlib
import errno
import functools
import io
import lzma
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from feedline._runtime.stamps import CHANGED, LocalStamp, RemoteStamp, Stamp, StampedFile
from feedline._signatures import Signature

_ARCHIVE = re.compile(r"(?i)\.zip(?=/|$)")
# The signature, and the lengths of the name and of the extra field that lie before the data.
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
# A compressed member has no random access, so it is inflated whole.
_LARGEST_COMPRESSED = 2**31 - 1
_LARGEST_READ_IN_PARTS = 256 << 20


def split(location: str) -> tuple[str, str] | None:
    """The archive and the path within it, if a local path is or leads through a zip file."""
    for found in _ARCHIVE.finditer(location) if location.startswith("/") else ():
        if os.path.isfile(archive := location[: found.end()]):  # noqa: PTH113
            inner = os.path.normpath(f"/{location[found.end() :].lstrip('/')}")
            return archive, inner[1:]
    return None


class _Directory:
    """The list of members in one version of an archive."""

    def __init__(self, archive: str, stamp: LocalStamp) -> None:
        self.archive, self.stamp = archive, stamp
        with _reading(), StampedFile(archive, stamp) as file, zipfile.ZipFile(file) as opened:
            self.members = {_name_of(each): each for each in opened.infolist() if not each.is_dir()}
            folders = [_name_of(each) for each in opened.infolist() if each.is_dir()]
        self.names = sorted([*self.members, *folders])

    def below(self, folder: str) -> list[str]:
        """The relative paths below a folder. A folder with an entry of its own ends in a slash."""
        if not folder:
            return self.names
        first, end = (bisect.bisect_left(self.names, folder + mark) for mark in "/0")
        return [name[len(folder) + 1 :] for name in self.names[first:end]]

    def member(self, name: str) -> zipfile.ZipInfo:
        """A member's entry. Raises FileNotFoundError."""
        if name not in self.members:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self.members[name]

    def read(self, name: str, start: int, end: int | None) -> bytes:
        """The bytes of a member from `start` to `end`. Only a whole one is checked by its CRC."""
        member = self.member(name)
        end = member.file_size if end is None else min(end, member.file_size)
        if member.flag_bits & _ENCRYPTED:
            raise OSError("it is encrypted; unpack the archive")
        if (start, end) == (0, member.file_size):
            return _whole(self, name)
        if member.compress_type == zipfile.ZIP_STORED:
            with self.at_data(member) as file:
                file.seek(start, os.SEEK_CUR)
                return file.read(max(end - start, 0))
        if start == 0:
            with self.at_data(member) as file:
                return zipfile.ZipExtFile(file, "r", member).read(end)
        if member.file_size > _LARGEST_READ_IN_PARTS:
            raise OSError("it is compressed and too large to be read in parts; unpack the archive")
        return _recently_inflated(self, name)[start:end]

    @contextlib.contextmanager
    def at_data(self, member: zipfile.ZipInfo) -> Iterator[BinaryIO]:
        """Opens the archive at the first byte of a member's stored data."""
        # A file of its own, since threads and forked processes would share one's position.
        with _reading(), io.BufferedReader(StampedFile(self.archive, self.stamp)) as file:
            file.seek(member.header_offset)
            signature, *lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            if not Signature.ZIP.matches(signature):
                raise zipfile.BadZipFile("a member is not where the directory says")
            file.seek(sum(lengths), os.SEEK_CUR)
            yield file


def _whole(directory: _Directory, name: str) -> bytes:
    member = directory.members[name]
    if member.file_size > _LARGEST_COMPRESSED:
        raise OSError("it is larger than 2 GiB; unpack the archive")
    with directory.at_data(member) as file:
        # With a count, no more is inflated than the directory states.
        return zipfile.ZipExtFile(file, "r", member).read(member.file_size + 1)


_recently_inflated = functools.lru_cache(2)(_whole)
_directory = functools.lru_cache(64)(_Directory)


def _opened(location: str) -> tuple[_Directory, str]:
    if (parts := split(location)) is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    return _directory(parts[0], LocalStamp.of(Path(parts[0]).stat())), parts[1]


def info(location: str) -> dict[str, Any] | OSError:
    """Describes a member or a folder as fsspec would, or returns the error."""
    try:
        directory, name = _opened(location)
        if name not in directory.members and (not name or directory.below(name)):
            return {"type": "directory"}
        return _described(directory.member(name))
    except OSError as error:
        return error


def files_below(location: str, depth: int | None) -> list[str]:
    """The relative paths of the files at most `depth` levels below a folder."""
    directory, name = _opened(location)
    if isinstance(found := info(location), OSError):
        raise found
    return [each for each in directory.below(name) if depth is None or each.count("/") < depth]


def folders_in(location: str) -> list[str]:
    """The names of a folder's subfolders."""
    directory, name = _opened(location)
    return list({each.partition("/")[0] for each in directory.below(name) if "/" in each})


def read(location: str, start: int, end: int | None, stamp: Stamp | None) -> bytes | OSError:
    """The bytes of a member from `start` to `end` at most, or the error of reading them."""
    try:
        directory, name = _opened(location)
        if isinstance(stamp, RemoteStamp) and not stamp.matches(_described(directory.member(name))):
            raise OSError(CHANGED)
        return directory.read(name, start, end)
    except OSError as error:
        return error


class Member(io.RawIOBase):
    """A member as a file that can seek."""

    def __init__(self, location: str, size: int, stamp: Stamp | None) -> None:
        self._location, self._size, self._stamp, self._position = location, size, stamp, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(room := memoryview(buffer).cast("B")))
        room[: len(data)] = data
        return len(data)

    def _take(self, count: int) -> bytes:
        if self._position >= self._size:
            return b""
        data = read(self._location, self._position, self._position + count, self._stamp)
        if isinstance(data, OSError):
            raise data
        self._position += len(data)
        return data


def _described(member: zipfile.ZipInfo) -> dict[str, Any]:
    return {"type": "file", "size": member.file_size, "digest": f"crc32:{member.CRC}"}


def _name_of(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:  # as unzip does, the bytes stay what they are
        with contextlib.suppress(UnicodeError):
            name = os.fsdecode(name.encode("cp437"))
    # Windows' Compress-Archive writes backslashes.
    return name.replace("\\", "/").removeprefix("./").lstrip("/")


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    """Turns the errors of zipfile and its decompressors into OSError."""
    try:
        yield
    except NotImplementedError as error:
        raise OSError(f"{error}; unpack the archive") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        struct.error,
        EOFError,
        UnicodeError,
    ) as error:
        raise OSError(f"the zip archive is damaged or cut short ({error})") from None
