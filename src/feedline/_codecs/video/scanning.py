"""Reads through a video file once, and notes its stream and its packets without decoding them."""

import itertools
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._codecs.ffmpeg import MAX_FRAME_PIXELS, pyav
from feedline._codecs.options import Undecodable, too_large
from feedline._codecs.video import library
from feedline._codecs.video.index import Stream
from feedline._codecs.video.stored import OpenVideo, open_demuxer
from feedline._runtime.workers import Workers

MAX_FRAMES = 5_000_000
MAX_PACKET_BYTES = 1 << 30

# PacketRow in native/video/scan.h.
_COLUMNS = ("offset", "position", "size", "pts", "dts", "flags", "traits", "temporal_layer")
_ROW = np.dtype([(name, np.int64) for name in _COLUMNS])
NO_TIME = -(2**63)
# The flags of FFmpeg's packets, and Traits in native/video/bitstream.h.
KEY, CORRUPT, DISCARD = 1, 2, 4
ENTRY, UNREFERENCED, IRREGULAR, BIDIRECTIONAL, AFTER_LOSS, WIPED, IN_ORDER = 1, 2, 4, 8, 16, 32, 64
SIDE_DATA = ("palette", "new_extradata")

# Their headers describe all streams, so their packets are the same without PyAV's probing.
_NATIVE_CONTAINERS = ("mov", "matroska")
_BYTES_AT_ONCE = 64 << 20
_END_OF_FILE = -0x20464F45
_PACKETS_TO_FIRST_FRAME = 1000
# By the signs of a display matrix's a, b, c and d.
_ORIENTATIONS = {
    (1, 0, 0, 1): 1,
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


class Scan(NamedTuple):
    """What a file says of one video stream.

    Attributes:
        rows: a record for each packet.
        tick: the seconds that its timestamps count.
        rate: the frames in a second, by the container or else by FFmpeg's guess.
        stated, listed: the frames that the header counts, and the packets that the file lists.
        reorders: whether frames may be shown in another order than they are stored in.
        is_intra: whether the codec makes a frame of each packet alone.
        ends_well: whether the demuxer reached the end without an error.
    """

    stream: Stream
    rows: NDArray[Any]
    tick: float
    rate: float
    stated: int
    listed: int
    reorders: bool
    is_intra: bool
    ends_well: bool


def scan(video: OpenVideo, wanted: int | None, workers: Workers) -> Scan:
    """`wanted` counts the video streams; None is the one that players show. Raises Undecodable."""
    av = pyav()
    if not video.length:
        raise Undecodable("it has no frame 0: the file is empty")
    try:
        container = open_demuxer(video)
    except av.FFmpegError as error:
        raise _unopened(video, error) from None
    with container:
        source = _chosen(container, wanted)
        stream, context = _described(container, source), source.codec_context
        claims = {
            "tick": float(source.time_base or 0),
            "rate": float(source.average_rate or source.guessed_rate or 25),
            "stated": source.frames,
            "listed": len(source.index_entries),
            "reorders": context.reorder_depth > 0,
            "is_intra": context.codec.intra_only and not context.codec.reorder,
        }
        stream = _with_first_frame(container, source, stream)
    found = _native.PacketScan(stream.codec, stream.extradata, video.descriptor, video.start)
    is_native = library.ffmpeg() and stream.container in _NATIVE_CONTAINERS
    side_data, ends_well = (_demux_natively if is_native else _demux)(video, stream, found, workers)
    rows = np.frombuffer(found.table(), _ROW)
    if (large := rows["size"] > MAX_PACKET_BYTES).any():
        raise Undecodable(f"frame {large.argmax()} has more than 1 GiB, the limit for one frame")
    is_contiguous = bool((rows["offset"] >= 0).all() and (np.diff(rows["offset"]) > 0).all())
    stream = stream._replace(side_data=tuple(side_data), is_contiguous=is_contiguous)
    return Scan(stream, rows, **claims, ends_well=ends_well)


def _unopened(video: OpenVideo, error: Exception) -> Exception:
    if isinstance(error, MemoryError):
        return error
    if video.read(4, 4) in (b"ftyp", b"moov", b"mdat") or video.read(0, 4) == b"\x1aE\xdf\xa3":
        return Undecodable("frame 0 cannot be found: the file is cut, or its header is damaged")
    return Undecodable(
        "it has no frame 0: it is damaged, or is no video file; a playlist is never followed"
    )


def _chosen(container: Any, wanted: int | None) -> Any:
    cover = pyav().stream.Disposition.attached_pic
    videos = [each for each in container.streams.video if not each.disposition & cover]
    if not videos:
        kinds = " and ".join(sorted({each.type for each in container.streams} - {"video"}))
        raise Undecodable(f"it has no frame 0: it has no video stream{kinds and ', only '}{kinds}")
    if wanted is None:
        return next((each for each in videos if each is container.streams.best("video")), videos[0])
    if wanted >= len(videos):
        raise Undecodable(f"it has no video stream {wanted}; the last is {len(videos) - 1}")
    return videos[wanted]


def _described(container: Any, source: Any) -> Stream:
    if (context := source.codec_context) is None:
        raise Undecodable("frame 0 cannot be decoded: PyAV has no decoder for its codec")
    _require_size(context.height, context.width)
    _require_count(source.frames if container.format.name.startswith("mov") else 0)
    codec = context.codec.canonical_name
    options = {
        "video_size": f"{context.width}x{context.height}" if context.width else None,
        "pixel_format": context.pix_fmt,
        "codec_tag": int.from_bytes(context.codec_tag.encode("latin-1"), "little", signed=True),
        "bits_per_coded_sample": context.bits_per_coded_sample,
        "has_b_frames": context.reorder_depth,
        "colorspace": context.colorspace,
        "color_range": context.color_range,
        "field_order": context.field_order,
        "max_pixels": MAX_FRAME_PIXELS,
        "threads": 1,
        # H.264's decoder marks every frame that it conceals, and would also stop at a bad caption.
        "err_detect": None if codec == "h264" else "explode",
    }
    return Stream(
        source.index,
        container.format.name.partition(",")[0],
        codec,
        context.name,
        {name: str(value) for name, value in options.items() if value is not None},
        context.extradata or b"",
        side_data=(),
        height=0,
        width=0,
        orientation=1,
        delay=0.0,
        is_contiguous=False,
    )


def _with_first_frame(container: Any, source: Any, stream: Stream) -> Stream:
    """Only a decoded frame tells its size for certain, and how it is turned."""
    av, context = pyav(), source.codec_context
    context.thread_count, context.options = 1, {"max_pixels": str(MAX_FRAME_PIXELS)}
    packets = itertools.islice(container.demux(source), _PACKETS_TO_FIRST_FRAME)
    try:
        keyed = itertools.dropwhile(lambda packet: packet.size and not packet.is_keyframe, packets)
        frame = next((frame for packet in keyed for frame in context.decode(packet)), None)
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        frame = None
    if frame is None:
        raise Undecodable(
            "frame 0 cannot be decoded: the file is cut or damaged, or has no frames, or they have "
            f"more than {MAX_FRAME_PIXELS:,} pixels"
        )
    # frame.side_data would tie the frame into a cycle.
    matrix = av.sidedata.sidedata.SideDataContainer(frame).get("DISPLAYMATRIX")
    orientation = 1 if matrix is None else _orientation(bytes(matrix))
    delay = max((frame.time or 0) - (container.start_time or 0) / av.time_base, 0.0)
    return stream._replace(
        height=frame.height, width=frame.width, orientation=orientation, delay=delay
    )


def _orientation(matrix: bytes) -> int:
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    slack = max(map(abs, (a, b, c, d))) // 100
    signs = tuple((entry > slack) - (entry < -slack) for entry in (a, b, c, d))
    if any(signs) and signs not in _ORIENTATIONS:
        raise Undecodable("it is to be shown turned by an angle that is no multiple of 90 degrees")
    return _ORIENTATIONS.get(signs, 1)


def _require_size(height: int, width: int) -> None:
    if height * width > MAX_FRAME_PIXELS:
        raise Undecodable(too_large(height, width, MAX_FRAME_PIXELS).partition(";")[0])


def _require_count(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise Undecodable(f"it has more than {MAX_FRAMES:,} frames, the limit; cut it into parts")


_Found = tuple[list[tuple[int, int, bytes]], bool]


def _demux_natively(
    video: OpenVideo, stream: Stream, found: _native.PacketScan, workers: Workers
) -> _Found:
    ffmpeg = library.ffmpeg()
    assert ffmpeg
    status = found.open(ffmpeg, video.url, video.options)
    while status >= 0:
        workers.require_running()
        status = found.demux(stream.number, _BYTES_AT_ONCE)
        _require_count(len(found))
    return found.side_data(), status == _END_OF_FILE


def _demux(video: OpenVideo, stream: Stream, found: _native.PacketScan, workers: Workers) -> _Found:
    side_data = []
    try:
        with open_demuxer(video) as container:
            for packet in container.demux(container.streams[stream.number]):
                if not packet.size:
                    continue
                workers.require_running()
                _require_count(len(found) + 1)
                side_data += [
                    (len(found), kind, bytes(packet.get_sidedata(name)))
                    for kind, name in enumerate(SIDE_DATA)
                    if packet.has_sidedata(name)
                ]
                flags = KEY * packet.is_keyframe | CORRUPT * packet.is_corrupt
                pts, dts = (NO_TIME if time is None else time for time in (packet.pts, packet.dts))
                position = -1 if packet.pos is None else packet.pos
                found.add(bytes(packet), position, pts, dts, flags | DISCARD * packet.is_discard)
    except pyav().FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        return side_data, False
    return side_data, True
