"""Reads chosen packets of an indexed video, in pieces that one call of a decoder takes."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import numpy as np

from feedline import _native
from feedline._codecs.ffmpeg import pyav
from feedline._codecs.options import Undecodable
from feedline._codecs.video.decoders import Decoded, Decoder
from feedline._codecs.video.index import Use, VideoIndex
from feedline._codecs.video.stored import OpenVideo, Span, StoredVideo, open_demuxer, read_spans
from feedline._runtime.stamps import CHANGED
from feedline._runtime.workers import Workers
from feedline._types import Ints

# A piece is long enough that the GIL is seldom taken, and short enough that Ctrl-C is soon obeyed.
_PIXELS_IN_PIECE = 256_000_000
BYTES_IN_PIECE = 16 << 20


class Piece(NamedTuple):
    """Packets in memory. A row of `packets` is an offset into `data`, size, number and key flag."""

    data: bytes
    packets: Ints
    side_data: list[tuple[int, bytes]]
    is_last: bool

    def decode(self, decoder: Decoder, renderer: _native.FrameRenderer) -> Decoded:
        for kind, content in self.side_data:
            decoder.announce(kind, content)
        return Decoded(*decoder.decode(self.data, self.packets, self.is_last, renderer))


def extent(index: VideoIndex, numbers: Ints) -> tuple[int, int]:
    """The bytes of a contiguous stream in which these packets lie."""
    last = numbers[-1]
    return int(index.offsets[numbers[0]]), int(index.offsets[last]) + int(index.sizes[last])


def pieces(
    video: StoredVideo | OpenVideo,
    index: VideoIndex,
    numbers: Ints,
    workers: Workers,
    data: bytes | None = None,
) -> Generator[Piece, None, None]:
    """The packets with these ascending numbers. Raises Undecodable.

    `data` is their `extent`, if it has been read already.
    """
    stream, before = index.stream, -1
    with contextlib.closing(_demuxed(video, index, numbers)) as demuxed:
        for own in _split(index, numbers):
            workers.require_running()
            table = np.empty((len(own), 4), np.int64)
            table[:, 1], table[:, 2] = index.sizes[own], own
            table[:, 3] = index.uses[own] == Use.ENTRY
            if not stream.is_contiguous:
                table[:, 0] = table[:, 1].cumsum() - table[:, 1]
                held = b"".join(itertools.islice(demuxed, len(own)))
            else:
                start, end = extent(index, own if data is None else numbers)
                table[:, 0] = index.offsets[own] - start
                held = _read(video, start, end, workers) if data is None else data
            # Of each kind, the last that the decoder has not been told.
            due = {kind: value for at, kind, value in stream.side_data if before < at <= own[0]}
            yield Piece(held, table, list(due.items()), bool(own[-1] == numbers[-1]))
            before = own[0]


def _split(index: VideoIndex, numbers: Ints) -> Iterator[Ints]:
    """A packet with side data starts a piece."""
    stream = index.stream
    most = max(_PIXELS_IN_PIECE // (stream.height * stream.width), 1)
    while len(numbers):
        own = numbers[:most]
        reach = index.offsets[own] if stream.is_contiguous else index.sizes[own].cumsum()
        count = int(reach.searchsorted(reach[0] + BYTES_IN_PIECE))
        if later := next((at for at, _, _ in stream.side_data if at > own[0]), None):
            count = min(count, int(own.searchsorted(later)))
        yield own[:count]
        numbers = numbers[count:]


def _read(video: StoredVideo | OpenVideo, start: int, end: int, workers: Workers) -> bytes:
    if isinstance(video, OpenVideo):
        data = video.read(start, end - start)
        found = data if len(data) == end - start else f"cannot be read: {CHANGED}"
    else:
        (found,) = read_spans([Span(video, start, end)], workers)
    if isinstance(found, str):
        raise Undecodable(found)
    return found


def _demuxed(
    video: StoredVideo | OpenVideo, index: VideoIndex, numbers: Ints
) -> Generator[bytes, None, None]:
    """For containers that scatter a packet's bytes. Jumps to the first packet, if that works."""
    given = 0
    for jumps in (True, False) if numbers[0] else (False,):
        with contextlib.ExitStack() as stack, contextlib.suppress(pyav().FFmpegError):
            file = video if isinstance(video, OpenVideo) else stack.enter_context(video.reading())
            container = stack.enter_context(open_demuxer(file))
            for number, packet in _numbered(container, index, int(numbers[0]) if jumps else 0):
                if number == numbers[given]:
                    yield bytes(packet)
                    if (given := given + 1) == len(numbers):
                        return
    raise Undecodable(f"cannot be read: {CHANGED}")


def _numbered(container: Any, index: VideoIndex, first: int) -> Iterator[tuple[int, Any]]:
    """The packets from the last one with a position up to `first`, while they fit the index."""
    offsets, stream = index.offsets, container.streams[index.stream.number]
    while first and (offsets[first] < 0 or offsets[first] == offsets[first - 1]):
        first -= 1
    packets = (packet for packet in container.demux(stream) if packet.size)
    if first:
        container.seek(int(offsets[first]), unsupported_byte_offset=True)
    for number, packet in zip(range(first, len(offsets)), packets, strict=False):
        position = -1 if packet.pos is None else packet.pos
        if (position, packet.size) != (offsets[number], index.sizes[number]):
            return
        yield number, packet
