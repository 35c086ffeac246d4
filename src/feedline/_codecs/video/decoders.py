"""The loop from packets to frames: the native one, and its equivalent through PyAV."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import xxhash

from feedline import _forks, _native
from feedline._codecs.ffmpeg import pyav
from feedline._codecs.options import Undecodable
from feedline._codecs.video import library
from feedline._codecs.video.index import Stream
from feedline._codecs.video.scanning import SIDE_DATA
from feedline._types import Ints


class Decoded(NamedTuple):
    """The frames that came out, in their order.

    Attributes:
        numbers, checksums: each one's packet, and the checksum of its pixels if that was asked for.
        damaged: the packets that the decoder refused, or whose frames it has concealed.
    """

    numbers: list[int]
    checksums: list[int]
    damaged: list[int]


class Decoder(Protocol):
    """Gives a renderer the frames that it wants. native/video/decoder.h has the details."""

    def announce(self, kind: int, data: bytes) -> None: ...

    def decode(
        self, data: bytes, packets: Ints, drain: bool, renderer: _native.FrameRenderer
    ) -> tuple[list[int], list[int], list[int]]: ...


def new_decoder(stream: Stream, with_checksums: bool) -> Decoder:
    """Raises Undecodable."""
    decoder: _native.VideoDecoder | _PyAvDecoder
    if ffmpeg := library.ffmpeg():
        settings = stream.decoder, stream.extradata, stream.options
        decoder = _native.VideoDecoder(ffmpeg, *settings, with_checksums)
    else:
        decoder = _PyAvDecoder(stream, with_checksums)
    if not decoder.is_open:
        raise Undecodable(f"frame 0 cannot be decoded: FFmpeg refuses its {stream.codec} header")
    return decoder


def renderer_of_nothing() -> _native.FrameRenderer:
    return _native.FrameRenderer([], np.empty((0, 3), np.int64), 1, 1, 1, 1)


def damaged(frame: int, wanted: int | None = None) -> Undecodable:
    needed = "" if wanted in (None, frame) else f", and frame {wanted} cannot be decoded without it"
    return Undecodable(f"frame {frame} is damaged{needed}")


class _PyAvDecoder:
    def __init__(self, stream: Stream, with_checksums: bool) -> None:
        self._av = av = pyav()
        with _forks.postponed():  # PyAV takes the lock of an import
            self._context = av.CodecContext.create(stream.decoder, "r")
        self._context.extradata, self._context.options = stream.extradata or None, stream.options
        self._reformatter = av.video.reformatter.VideoReformatter()
        self._with_checksums, self._last = with_checksums, 0
        self._announced: list[tuple[int, bytes]] = []
        try:
            self._context.open()
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
        self.is_open: bool = self._context.is_open

    def announce(self, kind: int, data: bytes) -> None:
        self._announced.append((kind, data))

    def decode(
        self, data: bytes, packets: Ints, drain: bool, renderer: _native.FrameRenderer
    ) -> Decoded:
        decoded, av = Decoded([], [], []), self._av
        for offset, size, number, is_key in packets.tolist():
            packet = av.Packet(size)  # which has the padding that decoders read into
            packet.update(data[offset : offset + size])
            packet.pts = self._last = number
            packet.is_keyframe = bool(is_key)
            while self._announced:
                kind, content = self._announced.pop()
                named = av.packet.packet_sidedata_type_from_literal(SIDE_DATA[kind])
                (side_data := av.packet.PacketSideData(named, len(content))).update(content)
                packet.set_sidedata(side_data)
            self._send(packet, renderer, decoded)
        if drain:
            self._send(None, renderer, decoded)
            self._context.flush_buffers()
        return decoded

    def _send(self, packet: Any, renderer: _native.FrameRenderer, decoded: Decoded) -> None:
        try:
            for frame in self._context.decode(packet):
                is_ours = frame.pts is not None and 0 <= frame.pts <= self._last
                key = own = frame.pts if is_ours else self._last
                decoded.numbers.append(own)
                if self._with_checksums:
                    (plane,) = self._as_rgb(frame, frame.width, frame.height).planes
                    rows = np.frombuffer(plane, np.uint8).reshape(frame.height, -1)
                    key = xxhash.xxh3_64_intdigest(rows[:, : 3 * frame.width].tobytes()) >> 1
                    decoded.checksums.append(key)
                if renderer.wants(key):
                    self._deliver(key, frame, renderer)
                if frame.is_corrupt:
                    decoded.damaged.append(own)
        except self._av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            decoded.damaged.append(self._last)

    def _deliver(self, key: int, frame: Any, renderer: _native.FrameRenderer) -> None:
        form = int(frame.format), frame.width, frame.height, frame.colorspace, frame.color_range
        planes = [(plane.buffer_ptr, plane.line_size) for plane in frame.planes]
        if not renderer.take_yuv(key, planes, *form, frame.interlaced_frame):
            (plane,) = self._as_rgb(frame, *renderer.size).planes
            renderer.take_rgb(key, (plane.buffer_ptr, plane.line_size))

    def _as_rgb(self, frame: Any, width: int, height: int) -> Any:
        return self._reformatter.reformat(frame, width, height, "rgb24", threads=1)
