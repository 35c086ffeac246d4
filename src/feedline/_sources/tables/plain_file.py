"""A file's content with random access, however it is compressed or encoded."""

import bz2
import codecs
import contextlib
import functools
import gzip
import io
import itertools
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.stamps import CHANGED, Stamp
from feedline._secrets import without_secrets
from feedline._signatures import SIGNATURE_BYTES, Signature, identify
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.tables.unpacked import Copies
from feedline._sources.text import wide_encoding

# Unpacked content of up to this size stays in memory.
MEMORY_LIMIT = 64 << 20
_PIECE = 1 << 20

_COMPRESSIONS: dict[Signature, Callable[[BinaryIO], Any]] = {
    Signature.GZIP: gzip.open,
    Signature.BZIP2: bz2.open,
    Signature.XZ: lzma.open,
}
_OTHER_FORMATS = {Signature.PARQUET: "read it with fl.Parquet", Signature.TAR: "unpack it"}


class PlainFile:
    """A file's uncompressed bytes, in UTF-8 if they are text.

    A file that is compressed or in another encoding is unpacked once.

    Attributes:
        origin: the user's file.
        location: the file that has the plain bytes, unless they are in `content`.
        stamp: the version of `origin`. No other is ever read.
        plain_stamp: the version of `location`.
    """

    def __init__(
        self,
        origin: str,
        copies: Copies,
        encoding: str | None = None,
        memory_limit: int = MEMORY_LIMIT,
        stamp: Stamp | None = None,
    ) -> None:
        self.origin = self.location = origin
        self.stamp = self.plain_stamp = stamp or files.status(origin).stamp
        self.size = self.stamp.size
        self.content: bytes | None = None
        self._arguments = (origin, copies, encoding, memory_limit, self.stamp)
        start = files.read_start(origin, 16)
        compression = identify(start, _COMPRESSIONS)
        decompress = _COMPRESSIONS[compression] if compression else None
        if decompress or _foreign_encoding(start, encoding):
            self._unpack(self._plain_pieces(decompress, encoding), copies, encoding, memory_limit)
        refuse_known_bad_file(start := self.read(0, SIGNATURE_BYTES), origin)
        if found := identify(start, _OTHER_FORMATS):
            raise DataError(f"it is {found.description}; {_OTHER_FORMATS[found]}", origin)

    def __reduce__(self) -> tuple[type["PlainFile"], tuple[Any, ...]]:
        # A temporary copy ends with this process, and the cache may be another machine's.
        return PlainFile, self._arguments

    @contextlib.contextmanager
    def reading(self) -> Iterator[BinaryIO]:
        """Opens the plain bytes as a stream that can seek."""
        if self.content is not None:
            yield io.BytesIO(self.content)
        else:
            with files.reading(self.location, stamp=self.plain_stamp) as file:
                yield file

    def read(self, offset: int, count: int) -> bytes:
        """At most `count` of the plain bytes, from `offset` on."""
        with self.reading() as file:
            file.seek(offset)
            return file.read(count)

    def _plain_pieces(
        self, decompress: Callable[[BinaryIO], Any] | None, encoding: str | None
    ) -> Iterator[bytes]:
        done = 0
        with files.reading(self.origin, stamp=self.stamp) as file:
            try:
                stream = decompress(file) if decompress else file
                first = stream.read(_PIECE)
                pieces = itertools.chain([first], iter(functools.partial(stream.read, _PIECE), b""))
                if foreign := _foreign_encoding(first, encoding):
                    pieces = map(str.encode, codecs.iterdecode(pieces, foreign))  # type: ignore[assignment]
                for piece in pieces:
                    done += len(piece)
                    yield piece
            except UnicodeError as error:
                cause = f"it is not valid {foreign} past byte {done:,} of its text ({error})"
                raise DataError(f"{cause}; pass the right encoding=", self.origin) from error
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                if not decompress or getattr(error, "errno", None) or str(error) == CHANGED:
                    raise
                state = "cut" if isinstance(error, EOFError) else f"damaged ({error})"
                cause = f"its compressed data is {state} at or before byte {file.tell():,}"
                raise DataError(f"{cause}; download or copy it again", self.origin) from error

    def _unpack(
        self, pieces: Iterator[bytes], copies: Copies, encoding: str | None, memory_limit: int
    ) -> None:
        """Keeps the plain bytes in memory, or in a copy on disk if they exceed `memory_limit`."""
        name, version = (without_secrets(self.origin), encoding), self.stamp.fingerprint
        if not (path := copies.find(name, version)):
            held = io.BytesIO()
            while held.tell() <= memory_limit:
                if (piece := next(pieces, None)) is None:
                    self.content, self.size = held.getvalue(), held.tell()
                    return
                held.write(piece)
            try:
                path = copies.add(name, version, itertools.chain([held.getvalue()], pieces))
            except DataError:
                raise
            except OSError as error:
                cause = f"it cannot be unpacked ({error}); pass a cache_dir that has room for it"
                raise DataError(cause, self.origin) from error
        self.location = str(path)
        self.size, self.plain_stamp, _ = files.status(self.location)


def _foreign_encoding(start: bytes, encoding: str | None) -> str | None:
    """The encoding to convert from, if it is not UTF-8."""
    if encoding is None:
        return wide_encoding(start)
    return None if codecs.lookup(encoding).name.startswith("utf-8") else encoding
