"""Reads and writes RecordIO files one record at a time."""

import io
import os
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from feedline import DataError
from feedline._interface.engine import _native
from feedline._interface.formats import (
    HEADER,
    Malformed,
    image_record,
    index_line,
    parts_of,
    read_lines,
    read_record,
)
from feedline._interface.support import Bytes, PathLike, _checks, unreadable
from feedline.compat.mxnet import _pictures
from feedline.compat.mxnet._failures import MXNetDataError, as_mxnet_errors
from feedline.compat.mxnet.base import MXNetError

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]

_OF_ONE_PROCESS = ("_file", "_closers")


class _File(io.FileIO):
    """An unbuffered file, so that a forked child cannot write its parent's bytes again."""

    def append(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self.write(rest) :]
        except OSError as error:
            raise _unwritable(self.name, error) from error


class MXRecordIO:
    """A .rec file, opened for reading ("r") or emptied for writing ("w").

    A reader can be pickled; its copy starts at the first record.
    """

    def __init__(self, uri: PathLike, flag: str) -> None:
        self.uri = os.fspath(uri)
        self.flag = flag
        self.writable = _checks.choice("flag", flag, ("r", "w")) == "w"
        self.is_open = False
        self._path = _checks.path("uri", uri)
        self.open()

    def open(self) -> None:
        """Opens the file anew, at its start."""
        self.close()
        self._closers: list[Callable[[], object]] = []
        self._file = self._open_file(self._path)
        self._offset, self._process = 0, os.getpid()
        self.is_open = True

    def close(self) -> None:
        """Closes the file. It may be called more than once."""
        if self.is_open:
            self.is_open = False
            for close in self._closers:
                close()

    def reset(self) -> None:
        """Goes back to the start, which empties a writer's file."""
        self.open()

    def write(self, buf: bytes) -> None:
        """Appends one record."""
        self._require(writable=True)
        self._require_own_position()
        with as_mxnet_errors(self.uri):
            framed = _native.frame_record(buf if isinstance(buf, bytes) else bytes(memoryview(buf)))
        self._file.append(framed)
        self._offset += len(framed)

    def read(self) -> bytes | None:
        """Returns the next record, or None at the end of the file."""
        self._require(writable=False)
        self._require_own_position()
        if self._offset >= os.fstat(self._file.fileno()).st_size:
            return None
        return self._read_at(self._offset)

    def tell(self) -> int:
        """Returns the offset at which a writer's next record starts."""
        self._require(writable=True)
        return self._offset

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable:
            raise TypeError(f"the writer of {self.uri} cannot be pickled: its copy would empty it")
        return {name: value for name, value in vars(self).items() if name not in _OF_ONE_PROCESS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, is_open=False)
        if state["is_open"]:
            MXRecordIO.open(self)

    def _open_file(self, path: Path) -> _File:
        try:
            file = _File(str(path), self.flag)
        except OSError as error:
            if self.writable:
                raise _unwritable(path, error) from error
            raise MXNetDataError.of(unreadable(path, error)) from error
        self._closers.append(weakref.finalize(self, file.close))
        return file

    def _read_at(self, offset: int, key: Any = None) -> bytes:
        # By pread, so that threads and forked processes share no position.
        descriptor = self._file.fileno()
        try:
            size = os.fstat(descriptor).st_size
            record = read_record(descriptor, offset, size)
            self._offset = parts_of(descriptor, offset, size)[-1].padded_end
        except (Malformed, OSError) as error:
            raise MXNetDataError(f"cannot be read: {error}", self._path, key) from None
        return record

    def _require(self, writable: bool) -> None:
        if not self.is_open:
            raise MXNetError(f"{self.uri} is closed; call open() first")
        if self.writable != writable:
            wanted = "w" if writable else "r"
            raise MXNetError(f"{self.uri} is open with the flag {self.flag!r}, not {wanted!r}")

    def _require_own_position(self) -> None:
        if self._process != os.getpid():
            remedy = "write from one process" if self.writable else "call reset() or seek() first"
            raise RuntimeError(f"{self.uri} was opened before a fork; {remedy}")


class MXIndexedRecordIO(MXRecordIO):
    """A .rec file with its .idx, for access by key. Any thread or process may call `read_idx`.

    Attributes:
        keys: in the order of the .idx file.
        idx: each key's offset.
    """

    def __init__(
        self, idx_path: PathLike, uri: PathLike, flag: str, key_type: Callable[[Any], Any] = int
    ) -> None:
        self.idx_path = os.fspath(idx_path)
        self.key_type = key_type
        self._index_path = _checks.path("idx_path", idx_path)
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        self.keys: list[Any] = []
        self.idx: dict[Any, int] = {}
        try:
            if self.writable:
                self._index_file = self._open_file(self._index_path)
            else:
                with as_mxnet_errors(self.idx_path):
                    self._read_index()
        except BaseException:
            self.close()
            raise

    def seek(self, idx: Any) -> None:
        """Makes `read` go on from the record with this key."""
        self._require(writable=False)
        self._offset, self._process = self.idx[idx], os.getpid()

    def read_idx(self, idx: Any) -> bytes:
        """Returns the record with this key."""
        self.seek(idx)
        return self._read_at(self.idx[idx], idx)

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Appends one record, and its key to the index."""
        key, offset = self.key_type(idx), self.tell()
        if any(character in str(key) for character in "\t\r\n"):
            raise ValueError(f"a key must not hold a tab or a line end, but is {key!r}")
        self.write(buf)
        self._index_file.append(index_line(key, offset))
        self.idx[key] = offset
        self.keys.append(key)

    def _read_index(self) -> None:
        for number, line in enumerate(read_lines(self._index_path), 1):
            if not (line := line.strip()):
                continue
            try:
                text, digits = line.rsplit(None, 1)
                key, offset = self.key_type(text), int(digits)
            except ValueError:
                offset = -1
            if offset < 0:
                cause = f"expected a key and a byte offset, not {line[:60]!r}; check key_type"
                raise DataError(cause, self._index_path, line=number)
            self.idx[key] = offset
            self.keys.append(key)


class IRHeader(NamedTuple):
    """The header of an image record. `flag` is the length of a label array, or 0 for a number."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: Sequence[Any], s: bytes) -> bytes:
    """Returns a record of the header and the bytes. The flag follows from the label."""
    _, label, id_, id2 = header
    return image_record(label, id_, s, id2)


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """Splits a record into header and bytes. The label is a float, or a float32 array."""
    header = IRHeader._make(HEADER.unpack_from(s)) if len(s) >= HEADER.size else None
    if header is None or (end := HEADER.size + 4 * header.flag) > len(s):
        raise MXNetDataError(f"{len(s):,} bytes are too few for this record's header and labels")
    if header.flag:
        header = header._replace(label=np.frombuffer(s[HEADER.size : end], "<f4"))
    return header, s[end:]


def pack_img(header: Sequence[Any], img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """Encodes and packs an image in BGR(A) order. For PNG, `quality` is the compression level."""
    pixels = _pictures.swap_red_and_blue(_pictures.as_pixels(img))
    return pack(header, _pictures.encode(pixels, img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, Bytes | None]:
    """Returns the header, and the image in BGR(A) order or None if it cannot be decoded.

    Args:
        iscolor: -1 for the image as stored, 0 for grey and 1 for three channels. Grey has no
            channel axis.
    """
    header, payload = unpack(s)
    try:
        pixels = _pictures.decode(bytes(payload), iscolor)
    except DataError:
        return header, None
    return header, pixels[..., 0] if pixels.shape[2] == 1 else _pictures.swap_red_and_blue(pixels)


def _unwritable(path: Any, error: OSError) -> MXNetError:
    return MXNetError(f"{path}: cannot be written: {error.strerror or error}")
