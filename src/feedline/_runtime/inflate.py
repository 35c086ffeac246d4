"""Reads a gzip or zlib file from its start, or from an earlier reader's bookmark."""

import io
import os
import zlib
from typing import Any, BinaryIO, NamedTuple

_EITHER_HEADER = 32 + zlib.MAX_WBITS
_INPUT_BYTES = 64 << 10
_SKIP_BYTES = 1 << 20


class Bookmark(NamedTuple):
    """A place from which inflating can resume.

    It takes about 40 KB, and cannot be stored, since zlib does not give out its state.
    """

    packed: int
    unpacked: int
    decoder: Any


class Inflater(io.RawIOBase):
    """The uncompressed content of a file, as a stream that seeks only forward.

    `gzip.GzipFile` can neither be resumed nor read zlib.
    """

    def __init__(self, file: BinaryIO, bookmark: Bookmark | None = None) -> None:
        packed, self._position, decoder = bookmark or (0, 0, zlib.decompressobj(_EITHER_HEADER))
        self._decoder = decoder.copy()
        self._file = file
        self._input = b""
        file.seek(packed)

    def bookmark(self) -> Bookmark:
        """The present place, for a later Inflater to start from."""
        return Bookmark(self._file.tell() - len(self._input), self._position, self._decoder.copy())

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET or offset < self._position:
            raise io.UnsupportedOperation("a compressed file is read forward")
        while self.read(min(offset - self._position, _SKIP_BYTES)):
            pass
        return self._position

    def read(self, size: int = -1) -> bytes:
        """Reads `size` bytes, or fewer only at the end. Damage raises OSError."""
        if size < 0:
            return self.readall()
        pieces = []
        while size > 0 and self._has_more():
            exhausted = not self._input
            try:
                pieces.append(piece := self._decoder.decompress(self._input, size))
            except zlib.error as error:
                raise OSError(
                    f"its compression is damaged before byte {self._file.tell():,} ({error})"
                ) from None
            finished = self._decoder.eof
            self._input = self._decoder.unused_data if finished else self._decoder.unconsumed_tail
            if exhausted and not piece and not finished:
                raise OSError(f"it is cut short: it ends at byte {self._file.tell():,}")
            size -= len(piece)
            self._position += len(piece)
        return b"".join(pieces)

    def _has_more(self) -> bool:
        """Whether data is left. It moves on to the next gzip member, past any padding of zeros."""
        self._input = self._input or self._file.read(_INPUT_BYTES)
        while self._decoder.eof and self._input:
            if rest := self._input.lstrip(b"\0"):
                self._decoder = zlib.decompressobj(_EITHER_HEADER)
            self._input = rest or self._file.read(_INPUT_BYTES)
        return not self._decoder.eof
