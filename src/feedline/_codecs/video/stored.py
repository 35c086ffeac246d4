"""Where a video's bytes are, and how they are read."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline._codecs.ffmpeg import confining, open_with
from feedline._codecs.options import Undecodable
from feedline._errors import DataError, printable
from feedline._runtime import files
from feedline._runtime.ranges import CUT, WHOLE, Fetched, FileNames, Ranges
from feedline._runtime.stamps import Stamp
from feedline._runtime.workers import Workers


@dataclass(frozen=True, slots=True)
class StoredVideo:
    """A range of a file, or bytes in memory.

    Attributes:
        location: the file, or "" if there is none.
        stamp: the version of the file, once it is known.
        data: all its bytes, if they are in memory.
    """

    location: str
    offset: int = 0
    length: int = WHOLE
    stamp: Stamp | None = None
    data: bytes | None = None

    @classmethod
    def of(cls, file: str | bytes) -> "StoredVideo":
        return cls(file) if isinstance(file, str) else cls("", 0, len(file), None, file)

    @classmethod
    def each_of(cls, ranges: Ranges) -> "list[StoredVideo]":
        names, held = ranges.names, ranges.in_memory
        columns = ranges.files.tolist(), ranges.offsets.tolist(), ranges.lengths.tolist()
        return [
            cls.of(bytes(held[row]))
            if row in held
            else cls(names[file], at, length, names.stamp(file))
            for row, (file, at, length) in enumerate(zip(*columns, strict=True))
        ]

    @property
    def place(self) -> str:
        return printable(self.location)

    def stamped(self, stamp: Stamp) -> "StoredVideo":
        length = stamp.size - self.offset if self.length == WHOLE else self.length
        return replace(self, length=length, stamp=stamp)

    @contextlib.contextmanager
    def reading(self) -> Iterator[BinaryIO]:
        """A file of its bytes alone. Raises Undecodable."""
        if self.data is not None:
            yield io.BytesIO(self.data)
            return
        with _as_undecodable(), files.reading(self.location, stamp=self.stamp) as file:
            yield _Part(file, self.offset, self.length)  # type: ignore[misc]

    @contextlib.contextmanager
    def opened(self) -> Iterator["OpenVideo"]:
        """As a descriptor, which FFmpeg reads without the GIL. What is not local is copied."""
        if self.data is None and not files.is_remote(self.location):
            with _as_undecodable(), files.reading(self.location, stamp=self.stamp) as file:
                yield OpenVideo(file.fileno(), self.offset, self.length)
                file.read(1)  # which fails if the file has changed meanwhile
            return
        with _scratch_file(in_memory=self.data is not None) as copy:
            with self.reading() as file:
                shutil.copyfileobj(file, copy, 1 << 22)
            copy.flush()
            if copy.tell() < self.length:
                raise Undecodable(f"cannot be read: {CUT}")
            yield OpenVideo(copy.fileno(), 0, self.length)


class OpenVideo(NamedTuple):
    """A range of an open file."""

    descriptor: int
    start: int
    length: int

    def read(self, offset: int, count: int) -> bytes:
        count = min(count, self.length - offset)
        return os.pread(self.descriptor, count, self.start + offset) if count > 0 else b""

    @property
    def url(self) -> str:
        return f"subfile,,start,{self.start},end,{self.start + self.length},,:fd:"

    @property
    def options(self) -> dict[str, str]:
        return confining("subfile,fd") | {"fd": str(self.descriptor)}


def open_demuxer(video: OpenVideo | BinaryIO, **options: str) -> Any:
    """PyAV's container, which can open no other file or address. Raises FFmpegError."""
    if isinstance(video, OpenVideo):
        return open_with(video.url, video.options | options)
    return open_with(video, confining() | options)


class Span(NamedTuple):
    """Some bytes of a video."""

    video: StoredVideo
    start: int
    end: int


def ranges_of(spans: Sequence[Span]) -> Ranges:
    """An `end` of WHOLE is the end of the file."""
    videos = [span.video for span in spans]
    names = FileNames((v.location for v in videos), stamps=(v.stamp for v in videos))
    offsets = np.array([video.offset + start for video, start, _ in spans], np.int64)
    lengths = np.array([end - start for _, start, end in spans], np.int64)
    held = {
        row: video.data[start:end]
        for row, (video, start, end) in enumerate(spans)
        if video.data is not None
    }
    return Ranges(names, np.array(range(len(spans)), np.int64), offsets, lengths, held)


def read_spans(spans: Sequence[Span], workers: Workers) -> list[bytes | str]:
    """Each span's bytes, or why it cannot be read. Remote ones are fetched side by side."""
    if not spans:
        return []
    fetched = Fetched(ranges_of(spans), workers)
    causes = fetched.failures()
    return [causes.get(row) or fetched.blobs[row] for row in range(len(spans))]


def _scratch_file(in_memory: bool) -> BinaryIO:
    return os.fdopen(os.memfd_create("video"), "w+b") if in_memory else tempfile.TemporaryFile()


@contextlib.contextmanager
def _as_undecodable() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise Undecodable(error.cause) from None


class _Part:
    """A range of a file, as a file."""

    def __init__(self, file: BinaryIO, start: int, length: int) -> None:
        self._file, self._start, self._length = file, start, length
        self.seek(0)

    def tell(self) -> int:
        return self._file.tell() - self._start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        target = offset + (0, self.tell(), self._length)[whence]
        return self._file.seek(self._start + max(target, 0)) - self._start

    def read(self, count: int) -> bytes:
        return self._file.read(max(min(count, self._length - self.tell()), 0))
