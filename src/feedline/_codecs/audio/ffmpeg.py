"""Decodes with FFmpeg what libsndfile cannot, such as AAC or the sound of a video."""

import re
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from feedline._codecs.audio.indexed import Piece
from feedline._codecs.audio.samples import SoundInfo, moment
from feedline._codecs.audio.stored import StoredSound
from feedline._codecs.containers import is_cut
from feedline._codecs.ffmpeg import open_container, pyav
from feedline._codecs.options import Undecodable

# Without these, a decoder conceals a damaged packet.
_STRICT = {"err_detect": "crccheck+explode"}
# A container's duration may include the encoder's delay and padding, and is rounded.
_SLACK_SECONDS = 0.25
# Matroska states the duration of each stream in a tag.
_DURATION_TAG = re.compile(r"(\d+):(\d+):(\d+\.?\d*)")
_MICROSECONDS = 1_000_000
# The first bytes of MP4, Matroska, AVI, ASF, FLV, Ogg, AMR, MPEG streams, ADTS and AC-3.
_NEEDS_FFMPEG = re.compile(
    rb"(?s)....(ftyp|moov|mdat|free|wide)|\x1aE\xdf\xa3|RIFF....AVI|0&\xb2u|FLV|OggS|#!AMR"
    rb"|\0\0\x01\xba|G.{187}G|\xff[\xe0-\xff]|\x0bw|ID3"
)
_HEAD_BYTES = 256
# The headers between two packets are smaller than this.
_MOST_FRAMING_BYTES = 128


class FfmpegStream:
    """The pieces of a file's main sound, for `Indexed`. A piece's key is its timestamp."""

    info: SoundInfo | None = None

    def __init__(self, stored: StoredSound, refusal: str) -> None:
        """`refusal` is why libsndfile has not taken the file."""
        try:
            self.decoder = f"libavcodec {pyav().library_versions['libavcodec']}"
        except ModuleNotFoundError as error:
            # A missing package is no fault of a sample, but one bad file must stay skippable.
            if _NEEDS_FFMPEG.match(stored.read(0, _HEAD_BYTES)):
                raise
            cause = f"libsndfile cannot read it ({refusal}); to try FFmpeg, {error}"
            raise Undecodable(cause) from None
        self._stored = stored

    def pieces(self, key: int | None) -> Generator[Piece, None, None]:
        with open_container(self._stored.file()) as container:
            stream = container.streams.best("audio") if container.streams.audio else None
            if stream is None:
                raise Undecodable("it has no sound stream")
            if stream.codec_context is None:
                raise Undecodable("FFmpeg has no decoder for its sound")
            context = stream.codec_context
            context.options, context.thread_count = dict(_STRICT), 1
            if key is not None:
                container.seek(key, stream=stream)
            origin, tick = (container.start_time or 0) / _MICROSECONDS, float(stream.time_base)
            name, count, end, rate = context.codec.canonical_name.upper(), 0, 0.0, context.rate or 1
            for packet, follows_hole in _packets(container, stream):
                for frame in _decoded(packet, context, count, rate):
                    rate, stamp = frame.rate, frame.pts
                    time = end if stamp is None else stamp * tick
                    # Either alone is usual: a recording may pause, and a file may hold padding.
                    if follows_hole and count and time - end > 0.9 * frame.samples / rate:
                        raise Undecodable(
                            f"it is damaged at {moment(count, rate)}, where {time - end:.2f} s are "
                            "missing; to keep the rest, convert it: ffmpeg -i FILE REST.flac"
                        )
                    yield Piece(stamp or 0, _interleaved(frame), rate, name, time - origin)
                    count, end = count + frame.samples, max(time, end) + frame.samples / rate
            if is_cut(_form_of(container), self._stored.read, self._stored.size):
                raise Undecodable(f"it is cut: it breaks off at {moment(count, rate)}")
            if (claimed := _claimed_end(container, stream)) > end + _SLACK_SECONDS:
                raise Undecodable(
                    f"its header promises {claimed:.2f} s of sound, but it ends at "
                    f"{moment(count, rate)}; it was cut, or its header is wrong"
                )


def _packets(container: Any, stream: Any) -> Iterator[tuple[Any, bool]]:
    """The stream's packets, each with whether bytes were passed over since the one before.

    A demuxer that meets damage looks for the next packet, and tells only its log. A last packet of
    another stream that is incomplete comes too, since it shows that the file was cut.
    """
    is_searched = _form_of(container) not in ("mov", "ogg")  # they have a list, and checksums
    reach, follows_hole, last = 0, False, None
    for packet in container.demux():
        if packet.size:
            start, last = max(packet.pos or 0, reach), packet
            follows_hole |= is_searched and start - reach > _MOST_FRAMING_BYTES
            reach = start + packet.size
        if packet.stream is stream:
            yield packet, follows_hole
            follows_hole = False
    if last is not None and last.is_corrupt:
        yield last, False


def _decoded(packet: Any, context: Any, count: int, rate: int) -> Any:
    """The packet's frames. `count` samples have come before them."""
    try:
        frames = [] if packet.is_corrupt else context.decode(packet)
        if not packet.is_corrupt and not any(frame.is_corrupt for frame in frames):
            return frames
    except pyav().FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
    raise Undecodable(f"it is cut or damaged at {moment(count, rate)}")


def _interleaved(frame: Any) -> Any:
    samples = frame.to_ndarray()
    if frame.format.is_planar:
        return np.ascontiguousarray(samples.T)
    return samples.reshape(frame.samples, -1)


def _form_of(container: Any) -> str:
    return str(container.format.name.partition(",")[0])


def _claimed_end(container: Any, stream: Any) -> float:
    """In seconds, or 0 for a format that does not state it, where FFmpeg's figure is a guess."""
    form = _form_of(container)
    if form == "mov" and stream.duration:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    if form != "matroska":
        return 0.0
    if tag := _DURATION_TAG.fullmatch(stream.metadata.get("DURATION", "")):
        return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    is_alone = len(container.streams) == 1 and not stream.duration
    return float((container.duration or 0) / _MICROSECONDS) if is_alone else 0.0
