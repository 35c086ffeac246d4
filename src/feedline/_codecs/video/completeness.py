"""Finds files that are cut, or whose header has a false count. FFmpeg reads both without a word."""

import numpy as np

from feedline._codecs.options import Undecodable
from feedline._codecs.video.scanning import CORRUPT, Scan
from feedline._codecs.video.stored import OpenVideo, open_demuxer

_TRANSPORT_PACKETS = (188, 192, 204)
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
# An AVI file from a pipe states this many frames, and one with more bytes has several parts.
_AVI_PART = 1 << 30


def require_complete(video: OpenVideo, scan: Scan) -> None:
    """Raises Undecodable."""
    rows, container = scan.rows, scan.stream.container
    is_partial = bool(len(rows) and rows["flags"][-1] & CORRUPT)
    found = len(rows) - is_partial
    is_short = container in _IS_SHORT and _IS_SHORT[container](video, scan)
    if is_partial or is_short or not scan.ends_well or not found:
        of = f" of {scan.stated:,}" if scan.stated > found else ""
        raise Undecodable(f"the file is cut or damaged: it breaks off at frame {found}{of}")
    if container in _HAS_FALSE_COUNT and _HAS_FALSE_COUNT[container](video, scan):
        raise Undecodable(
            f"its header counts {scan.stated:,} frames, but it ends at frame {found}; if nothing "
            "is missing, mend the header with: ffmpeg -i FILE -c copy MENDED"
        )


def _mp4_is_short(video: OpenVideo, scan: Scan) -> bool:
    if len(scan.rows) < scan.listed:
        return True
    # A fragmented file lists its packets as it goes, so its last box must be whole too.
    at = 0
    while len(head := video.read(at, 16)) >= 8:
        size = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
        if size < 8 or at + size > video.length:
            return size >= 8 and head[4:8] == b"moof"
        if head[4:8] == b"moof" and at + size == video.length:
            return True
        at += size
    return False


def _matroska_is_short(video: OpenVideo, scan: Scan) -> bool:
    head = video.read(0, 256)
    if (at := head.find(_MATROSKA_SEGMENT) + 4) < 4 or at == len(head) or not head[at]:
        return False
    length = 9 - head[at].bit_length()
    unknown = (1 << 7 * length) - 1  # as in a live recording
    size = int.from_bytes(head[at : at + length]) & unknown
    return size != unknown and at + length + size > video.length


def _avi_is_short(video: OpenVideo, scan: Scan) -> bool:
    size = int.from_bytes(video.read(4, 4), "little")
    return video.length < size < 2**32 - 1


def _transport_stream_is_short(video: OpenVideo, scan: Scan) -> bool:
    ends = (video.read(video.length - size, 5) for size in _TRANSPORT_PACKETS)
    is_whole = any(video.length % size == 0 for size in _TRANSPORT_PACKETS)
    return not is_whole and not any(end[:1] == b"G" for end in ends)  # the sync byte


def _mp4_has_false_count(video: OpenVideo, scan: Scan) -> bool:
    if scan.stated <= len(scan.rows):  # the header of a fragmented file counts only its own
        return False
    # An edit list may leave packets out.
    with open_demuxer(video, ignore_editlist="1") as container:
        return len(container.streams[scan.stream.number].index_entries) < scan.stated


def _avi_has_false_count(video: OpenVideo, scan: Scan) -> bool:
    if scan.stated in (0, _AVI_PART):
        return False
    # The count includes the empty chunks that stand for repeated frames, and so does the clock.
    ticks = scan.rows["dts"] - scan.rows["dts"][0]
    reach = ticks[-1] + 2 * np.diff(ticks).max(initial=1) - 1
    return bool(scan.stated > reach or (scan.stated < len(ticks) and video.length < _AVI_PART))


_IS_SHORT = {
    "mov": _mp4_is_short,
    "matroska": _matroska_is_short,
    "avi": _avi_is_short,
    "mpegts": _transport_stream_is_short,
}
_HAS_FALSE_COUNT = {"mov": _mp4_has_false_count, "avi": _avi_has_false_count}
