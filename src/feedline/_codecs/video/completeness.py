"""Finds files that are cut, or whose header has a false count. FFmpeg reads both without a word."""

import numpy as np

from feedline._codecs.containers import is_cut
from feedline._codecs.options import Undecodable
from feedline._codecs.video.scanning import CORRUPT, Scan
from feedline._codecs.video.stored import OpenVideo, open_demuxer

# An AVI file from a pipe states this many frames, and one with more bytes has several parts.
_AVI_PART = 1 << 30


def require_complete(video: OpenVideo, scan: Scan) -> None:
    """Raises Undecodable."""
    rows, container = scan.rows, scan.stream.container
    is_partial = bool(len(rows) and rows["flags"][-1] & CORRUPT)
    found = len(rows) - is_partial
    lacks_listed = container == "mov" and len(rows) < scan.listed
    is_short = lacks_listed or is_cut(container, video.read, video.length)
    if is_partial or is_short or not scan.ends_well or not found:
        of = f" of {scan.stated:,}" if scan.stated > found else ""
        raise Undecodable(f"the file is cut or damaged: it breaks off at frame {found}{of}")
    if container in _HAS_FALSE_COUNT and _HAS_FALSE_COUNT[container](video, scan):
        raise Undecodable(
            f"its header counts {scan.stated:,} frames, but it ends at frame {found}; if nothing "
            "is missing, mend the header with: ffmpeg -i FILE -c copy MENDED"
        )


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


_HAS_FALSE_COUNT = {"mov": _mp4_has_false_count, "avi": _avi_has_false_count}
