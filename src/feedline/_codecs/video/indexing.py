"""Builds a video's index: from its packets where they prove enough, and else by decoding it all."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._codecs.options import Undecodable
from feedline._codecs.video import scanning
from feedline._codecs.video.completeness import require_complete
from feedline._codecs.video.decoders import damaged, new_decoder, renderer_of_nothing
from feedline._codecs.video.index import Use, VideoIndex
from feedline._codecs.video.packets import pieces
from feedline._codecs.video.scanning import Scan
from feedline._codecs.video.stored import OpenVideo, StoredVideo
from feedline._runtime.workers import Workers
from feedline._types import Bools, Floats, Ints

# The others may hold only the order in which the packets are stored.
_TIMED_CONTAINERS = ("mov", "matroska", "mpegts", "flv", "ivf", "nut")
# A frame that is shown further than this from where it is stored betrays a jump of the clock.
_FURTHEST_REORDERING = 64
_NONE = np.empty(0, np.int64)


def build_index(stored: StoredVideo, stream: int | None, workers: Workers) -> VideoIndex:
    """Raises Undecodable."""
    with stored.opened() as video:
        scan = scanning.scan(video, stream, workers)
        require_complete(video, scan)
        return _from_packets(scan) or _by_decoding(video, scan, workers)


def _from_packets(scan: Scan) -> VideoIndex | None:
    """None unless each packet is certain to be one frame, whose place and needs are known."""
    rows, stream = scan.rows, scan.stream
    traits, numbers = rows["traits"], np.arange(len(rows))
    if scan.is_intra:
        traits = np.full(len(rows), scanning.ENTRY)
    is_entry = _has(traits, scanning.ENTRY)
    has_false_key = (_has(rows["flags"], scanning.KEY) & ~is_entry).any()
    if _has(traits, scanning.IRREGULAR).any() or stream.side_data or has_false_key:
        return None
    if not is_entry[0] or (order := _display_order(scan)) is None:
        return None
    # A frame that is shown before its entry point may depend on frames before that.
    entries, group, places = numbers[is_entry], is_entry.cumsum() - 1, order.argsort()
    is_leading = places < places[entries][group]
    if is_leading.any() and (stream.codec != "hevc" or (is_leading & (group == 0)).any()):
        return None
    needs = entries[group - is_leading]

    # Higher temporal layers may refer to any frame of a lower one.
    is_top = rows["temporal_layer"] == rows["temporal_layer"].max()
    is_unreferenced = _has(traits, scanning.UNREFERENCED) & is_top
    is_wiped = _has(traits, scanning.WIPED)
    spoils = _has(traits, scanning.AFTER_LOSS) | _has_gap(rows) | (is_wiped & ~is_unreferenced)
    needs[is_wiped | (np.maximum.accumulate(np.where(spoils, numbers, -1)) >= needs)] = -1
    uses = np.where(is_unreferenced, Use.UNREFERENCED, is_entry)
    return _shown(_listed(scan, uses, needs), scan, order, _NONE)


def _display_order(scan: Scan) -> Ints | None:
    """The packets in the order in which their frames are shown, if that is certain."""
    rows = scan.rows
    numbers = np.arange(len(rows))
    may_reorder = scan.reorders or _has(rows["traits"], scanning.BIDIRECTIONAL).any()
    if scan.stream.codec not in ("h264", "hevc"):
        return numbers
    order: Ints = rows["pts"].argsort(kind="stable")
    if (order == numbers).all():
        # Or else the timestamps were made up, as when a bare stream is put into a container.
        is_proven = _has(rows["traits"], scanning.IN_ORDER).all()
        return numbers if is_proven or not may_reorder else None
    times = rows["pts"][order]
    is_sound = times[0] != scanning.NO_TIME and (times[1:] > times[:-1]).all()
    is_near = np.abs(order - numbers).max() <= _FURTHEST_REORDERING
    is_timed = scan.stream.container in _TIMED_CONTAINERS and may_reorder
    return order if is_sound and is_near and is_timed else None


def _by_decoding(video: OpenVideo, scan: Scan, workers: Workers) -> VideoIndex:
    """Notes a checksum of every frame, by which later reads know it wherever they start."""
    rows = scan.rows
    is_entry = _has(rows["flags"], scanning.KEY) | _has(rows["traits"], scanning.ENTRY)
    # A recording may begin amid a group of frames, which no decoder can show.
    first, entries = int(is_entry.argmax()), np.flatnonzero(is_entry)
    if not len(entries):
        raise Undecodable("frame 0 cannot be decoded: the file has no keyframe")
    listed = _listed(scan, is_entry, np.zeros(len(rows)))
    decoder, nothing = new_decoder(scan.stream, with_checksums=True), renderer_of_nothing()
    is_harmed = _has(rows["traits"], scanning.WIPED) | _has_gap(rows)
    harmed = first + np.flatnonzero(is_harmed[first:])
    packets: list[int] = []
    checksums: list[int] = []
    for piece in pieces(video, listed, np.arange(first, len(rows)), workers):
        numbers, sums, faults = piece.decode(decoder, nothing)
        packets += numbers
        checksums += sums
        if faults := faults or harmed[harmed <= piece.packets[-1, 2]].tolist():
            shown = ~_has(rows["flags"][: faults[0]], scanning.DISCARD)
            raise damaged(int(shown[first:].sum()))
    order = np.array(packets, np.int64)
    # Where to try first: the last entry point that is neither stored nor shown after the frame.
    places = np.full(len(rows), -1)
    places[order] = np.arange(len(order))
    group = np.maximum(is_entry.cumsum() - 1, 0)
    needs = entries[np.maximum(group - (places < places[entries][group]), 0)]
    listed = replace(listed, needs=needs.astype(np.int32))
    return _shown(listed, scan, order, np.array(checksums, np.int64))


def _listed(scan: Scan, uses: NDArray[Any], needs: NDArray[Any]) -> VideoIndex:
    """An index of packets that has no frames yet."""
    rows, none = scan.rows, _NONE.astype(np.int32)
    return VideoIndex(
        scan.stream,
        offsets=rows["offset" if scan.stream.is_contiguous else "position"].copy(),
        sizes=rows["size"].astype(np.int32),
        uses=uses.astype(np.uint8),
        frames=none,
        needs=needs.astype(np.int32),
        packets=none,
        times=np.zeros(1),
        checksums=_NONE,
    )


def _shown(listed: VideoIndex, scan: Scan, order: Ints, checksums: Ints) -> VideoIndex:
    """With the frames of the packets in `order`, but for those that an edit list hides."""
    is_shown = ~_has(scan.rows["flags"][order], scanning.DISCARD)
    if not len(packets := order[is_shown]):
        raise Undecodable("it has no frame 0: none of its packets gives a frame")
    frames = np.full(len(scan.rows), -1, np.int32)
    frames[packets] = np.arange(len(packets))
    return replace(
        listed,
        frames=frames,
        packets=packets.astype(np.int32),
        times=_times(scan, packets),
        checksums=checksums[is_shown] if len(checksums) else checksums,
    )


def _times(scan: Scan, packets: Ints) -> Floats:
    """From the timestamps if they can be believed, and else at the stream's rate."""
    is_timed = scan.stream.container != "avi"
    stamps = scan.rows["pts" if is_timed else "dts"][packets]
    order = stamps.argsort(kind="stable")
    is_near = np.abs(order - np.arange(len(order))).max() <= _FURTHEST_REORDERING
    stamps = stamps[order]
    if not (is_near and scanning.NO_TIME < stamps[0] < stamps[-1] and scan.tick):
        return np.arange(len(packets) + 1) / scan.rate
    times = (stamps - stamps[0]) * scan.tick
    return np.append(times, times[-1] + np.median(np.diff(times)))


def _has_gap(rows: NDArray[Any]) -> Bools:
    """Whether the demuxer has missed bytes in or just after each packet.

    It says so up to two packets early, and also where files were joined, which a keyframe follows.
    """
    is_key = np.append(_has(rows["flags"], scanning.KEY), [False, False])
    found: Bools = _has(rows["flags"], scanning.CORRUPT) & ~is_key[1:-1] & ~is_key[2:]
    return found


def _has(flags: NDArray[Any], flag: int) -> Bools:
    found: Bools = flags & flag != 0
    return found
