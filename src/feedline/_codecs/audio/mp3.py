"""Exact windows of MP3 files.

libsndfile guesses the length of a file without a Xing header, accepts one that was cut, and after a
seek may lack the bits that a frame borrows from earlier ones. So the frames are found here, and
libsndfile gets a short file of just those that the window depends on.
"""

import itertools

import numpy as np

from feedline import _native
from feedline._codecs.audio import libsndfile
from feedline._codecs.audio.samples import Samples, SoundInfo, false_length, moment
from feedline._codecs.audio.stored import StoredSound
from feedline._codecs.options import Undecodable
from feedline._runtime.index_cache import Index
from feedline._types import Ints

_VERSION = "mp3-v1"
_LARGEST_FILE = 2**31 - 4096
# Taggers leave junk before the first frame. This many frames in a row do not occur by chance.
_MOST_JUNK_BYTES = 1 << 16
_SURE_RUN = 4
_HEADER_BYTES, _CRC_BYTES = 4, 2
_LOWEST_MPEG1_RATE = 32000
# By how many samples a decoder's output lags. LAME's header counts only the encoder's own delay.
_DECODER_DELAY = 529
# The flags of a Xing header, with the sizes of the fields that they announce.
_XING_FIELDS = {1: 4, 2: 4, 4: 100, 8: 4}
_LAME_GAPS = slice(21, 24)
# A frame's samples overlap those of the half-frame before, and a filter reaches back 512 more.
_OVERLAPPING_FRAMES = 2
# How far back a frame's data may begin.
_RESERVOIR_BYTES = 511
# The decoder's order of additions repeats after this many frames, and with it the rounding.
_CYCLE = 8


class Mp3:
    def __init__(self, stored: StoredSound, start: int) -> None:
        """The frames begin at `start`, or after some junk."""
        self._stored = stored
        self._bounds = bounds = stored.index(_VERSION, lambda: _index(stored, start))["bounds"]
        first = stored.read(bounds[0], bounds[1] - bounds[0])
        rate, channels = _form_of(first)
        self._is_mpeg1 = rate >= _LOWEST_MPEG1_RATE
        self._frame_length = _frame_length(rate)
        self._side_bytes = ((9, 17), (17, 32))[self._is_mpeg1][channels - 1]
        self._delay, end = 0, (len(bounds) - 1) * self._frame_length
        xing = first[_HEADER_BYTES + self._side_bytes :]
        if xing.startswith((b"Xing", b"Info")):
            self._bounds = bounds[1:]
            self._delay, end = self._span(xing, len(bounds) - 2)
        self.info = SoundInfo("MP3", rate, channels, max(end - self._delay, 0))

    def _span(self, xing: bytes, count: int) -> tuple[int, int]:
        """Where the sound begins and ends among the samples that `count` frames decode to."""
        flags, end = int.from_bytes(xing[4:8]), count * self._frame_length
        if not flags & 1 or not (claimed := int.from_bytes(xing[8:12])):
            return 0, end
        if abs(claimed - count) > 1:  # some encoders count the frame with this header too
            raise false_length(claimed, count, "MP3 frames")
        lame = xing[8 + sum(size for flag, size in _XING_FIELDS.items() if flags & flag) :]
        delay, padding = divmod(int.from_bytes(lame[_LAME_GAPS]) if any(lame[:1]) else 0, 1 << 12)
        last = claimed * self._frame_length - padding + _DECODER_DELAY
        return delay + _DECODER_DELAY, min(last, end)

    def read(self, start: int, out: Samples) -> None:
        begin, length = start + self._delay, self._frame_length
        needed = max(begin // length - _OVERLAPPING_FRAMES, 0)
        first, borrowed = needed, 0
        while first and (borrowed < _RESERVOIR_BYTES or first % _CYCLE):
            first -= 1
            size = int(self._bounds[first + 1] - self._bounds[first])
            borrowed += size - _HEADER_BYTES - _CRC_BYTES - self._side_bytes
        bounds = self._bounds[first : -(-(begin + out.shape[1]) // length) + 1]
        with libsndfile.opened(StoredSound(self._excerpt(bounds), self._stored.workers)) as file:
            libsndfile.read_into(file, out, start, skipped=begin + (_CYCLE - first) * length)

    def _excerpt(self, bounds: Ints) -> bytes:
        """A file of `_CYCLE` silent frames, and then these."""
        frames = bytearray(self._stored.read(bounds[0], bounds[-1] - bounds[0]))
        if len(frames) < bounds[-1] - bounds[0]:
            raise Undecodable("it was cut while it was being read")
        self._mute_incomplete(frames, bounds - bounds[0])
        # They have the lowest bit rate, so libsndfile's guess of the length is not too short.
        header = bytes([0xFF, frames[1] | 1, frames[2] & 0x0C | 0x10, frames[3]])
        if (silent := _native.parse_mp3_header(header)) is None:
            raise Undecodable("it has changed while it was being read")
        return header.ljust(silent[2], b"\0") * _CYCLE + frames

    def _mute_incomplete(self, frames: bytearray, bounds: Ints) -> None:
        """Silences the frames whose data begins before the first, which would decode as junk."""
        shift, there = 7 if self._is_mpeg1 else 8, 0
        for start, end in itertools.pairwise(bounds):
            if there >= _RESERVOIR_BYTES:
                return
            side = start + _HEADER_BYTES + (0 if frames[start + 1] & 1 else _CRC_BYTES)
            if int.from_bytes(frames[side : side + 2]) >> shift > there:
                # It still reaches back, or the decoder would drop bytes that the next one needs.
                reach = (there << shift).to_bytes(2)
                frames[side : side + self._side_bytes] = reach.ljust(self._side_bytes, b"\0")
            there += int(end - side) - self._side_bytes


def is_mp3(stored: StoredSound, start: int, has_tag: bool) -> bool:
    """Whether frames begin at `start`. They may come later after a tag or after zeros."""
    head = stored.read(start, _HEADER_BYTES)
    if _native.parse_mp3_header(head):
        return True
    if not has_tag and any(head):
        return False
    data = stored.read(start, 2 * _MOST_JUNK_BYTES)
    # An MP4 file begins with zeros too, and may hold such frames among others.
    is_junk = has_tag or _native.parse_mp3_header(data.lstrip(b"\0")[:_HEADER_BYTES])
    return bool(is_junk and _native.find_mp3_frames(data, 0, _MOST_JUNK_BYTES, _SURE_RUN))


def _index(stored: StoredSound, start: int) -> Index:
    if stored.size > _LARGEST_FILE:
        raise Undecodable("it is larger than 2 GiB, the limit for an MP3 file")
    data = stored.read(0, stored.size)
    run = _native.find_mp3_frames(data, start, start + 1, 1)
    run = run or _native.find_mp3_frames(data, start, start + _MOST_JUNK_BYTES, _SURE_RUN)
    if not run:
        raise Undecodable("it ends within its first MP3 frame; it was cut")
    bounds = np.frombuffer(run, np.int64)
    (rate, _), end = _form_of(data[bounds[0] : bounds[1]]), int(bounds[-1])
    place = moment((len(bounds) - 1) * _frame_length(rate), rate)
    if _native.find_mp3_frames(data, end, len(data), _SURE_RUN):
        raise Undecodable(
            f"its MP3 frames break off near {place}, and go on later; it is damaged, or several "
            "files were joined"
        )
    if _native.parse_mp3_header(data[end : end + _HEADER_BYTES]):
        raise Undecodable(f"it ends within an MP3 frame, near {place}; it was cut")
    return {"bounds": bounds}


def _form_of(frame: bytes) -> tuple[int, int]:
    """The rate and the number of channels."""
    if (header := _native.parse_mp3_header(frame)) is None:
        raise Undecodable("it has changed while it was being read")
    return header[:2]


def _frame_length(rate: int) -> int:
    return 1152 if rate >= _LOWEST_MPEG1_RATE else 576
