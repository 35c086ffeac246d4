"""Exact windows of sounds whose decoders remember the past, such as Opus, Vorbis and AAC.

After a seek such a decoder usually gives the samples of a sequential decode once it has run for a
while, but not always: AAC fills some bands with noise from a generator that never resets. So one
sequential decode notes the length and a digest of each piece. A window is then decoded from a
second before it, and taken only if its digests match. If not, it is decoded from the start.
"""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import xxhash
from numpy.typing import NDArray

from feedline._codecs.audio import ogg
from feedline._codecs.audio.samples import (
    Samples,
    SampleType,
    SoundInfo,
    moment,
    require_possible,
    unpack,
)
from feedline._codecs.audio.stored import StoredSound
from feedline._codecs.options import Undecodable
from feedline._runtime.index_cache import Index

_VERSION = "sound-v2"
LONGEST_HOURS = 24
# The first decode of a sound up to this size also serves the window that is wanted.
_MOST_KEPT_SAMPLES = 1 << 23
# In seconds, between the count of samples and the timestamps. It is about half a frame of video.
_MOST_DRIFT = 0.02
_TYPES = {np.dtype(each.name.lower()): each for each in SampleType if each != SampleType.INT24}


class Piece(NamedTuple):
    """Some decoded frames, as (frames, channels), and the key by which a seek finds them."""

    key: int
    frames: NDArray[Any]
    rate: int
    format: str
    # In seconds from the start of the file.
    time: float


class Stream(Protocol):
    # The library and its version, which decide what the pieces are.
    decoder: str
    # None if only a decode can tell.
    info: SoundInfo | None

    def pieces(self, key: int | None) -> Generator[Piece, None, None]:
        """From the start, or from about the piece with this key. Raises Undecodable."""


class Indexed:
    def __init__(self, stored: StoredSound, stream: Stream) -> None:
        self._stored, self._stream = stored, stream
        self._kept: list[Piece] | None = None
        self._is_indexed = False
        self.info = stream.info or self._load_index()

    def _load_index(self) -> SoundInfo:
        index = self._stored.index(f"{_VERSION}, {self._stream.decoder}", self._build)
        self._keys, self._bounds, self._digests = index["keys"], index["bounds"], index["digests"]
        self._is_indexed = True
        (rate, channels), frames = index["form"].tolist(), int(self._bounds[-1])
        clock = tuple(map(tuple, index["clock"].tolist()))
        return SoundInfo(str(index["format"]), rate, channels, frames, clock)

    def read(self, start: int, out: Samples) -> None:
        if not self._is_indexed and self._load_index() != self.info:
            raise Undecodable("it has changed while it was being read")
        places = [start - self.info.rate, start, start + out.shape[1] - 1]
        lead, first, last = (self._bounds.searchsorted(places, "right") - 1).tolist()
        wanted = range(first, last + 1)
        if self._kept is not None:
            self._fill(iter(self._kept[first:]), wanted, start, out)
        elif lead <= 0 or not self._fill_after_seek(lead, wanted, start, out):
            with contextlib.closing(self._pieces(None)) as pieces:
                if not self._fill(itertools.islice(pieces, first, None), wanted, start, out):
                    raise Undecodable("it has changed while it was being read")

    def _pieces(self, key: int | None) -> Generator[Piece, None, None]:
        with contextlib.closing(self._stream.pieces(key)) as pieces:
            for piece in pieces:
                self._stored.workers.require_running()
                yield piece

    def _fill_after_seek(self, lead: int, wanted: range, start: int, out: Samples) -> bool:
        key, digests = self._keys[wanted.start], iter(self._digests[wanted.start :].tolist())
        with (
            contextlib.suppress(Undecodable),
            contextlib.closing(self._pieces(int(self._keys[lead]))) as pieces,
        ):
            found = itertools.dropwhile(lambda piece: piece.key < key, pieces)
            exact = itertools.takewhile(lambda piece: _digest(piece) == next(digests), found)
            return self._fill(exact, wanted, start, out)
        return False

    def _fill(self, pieces: Iterator[Piece], wanted: range, start: int, out: Samples) -> bool:
        """Whether `pieces` were those with the numbers in `wanted`, as far as their sizes tell."""
        channels = self.info.channels
        for begin, end in itertools.pairwise(self._bounds[wanted.start : wanted.stop + 1].tolist()):
            piece = next(pieces, None)
            if piece is None or piece.frames.shape != (end - begin, channels):
                return False
            part = piece.frames[max(start - begin, 0) : start + out.shape[1] - begin]
            unpack(part, _TYPES[part.dtype], channels, out, max(begin - start, 0))
        return True

    def _build(self) -> Index:
        if ogg.is_ogg(self._stored.read(0, 8)):
            ogg.require_intact_pages(self._stored)
        keys, bounds, digests, kept, first = [], [0], [], [], None
        clock: list[tuple[float, float]] = []
        with contextlib.closing(self._pieces(None)) as pieces:
            for piece in pieces:
                first = first or piece
                _require_like(first, piece, bounds[-1])
                _keep_time(clock, bounds[-1] / piece.rate, piece.time)
                keys.append(piece.key)
                bounds.append(bounds[-1] + len(piece.frames))
                digests.append(_digest(piece))
                if bounds[-1] * piece.frames.shape[1] <= _MOST_KEPT_SAMPLES:
                    kept.append(piece)
        if first is None:
            raise Undecodable("it has no samples")
        self._kept = kept if len(kept) == len(keys) else None
        return {
            "keys": np.array(keys, np.int64),
            "bounds": np.array(bounds, np.int64),
            "digests": np.array(digests, np.uint64),
            "form": np.array([first.rate, first.frames.shape[1]], np.int64),
            "format": np.array(first.format),
            "clock": np.array(clock),
        }


def _require_like(first: Piece, piece: Piece, at: int) -> None:
    was, now = ((each.rate, each.frames.shape[1]) for each in (first, piece))
    require_possible(*now)
    if now != was:
        raise Undecodable(
            f"at {moment(at, first.rate)} its rate and channels change from {was} to {now}; "
            "convert it to one form"
        )
    if at > LONGEST_HOURS * 3600 * first.rate:
        raise Undecodable(f"it is longer than {LONGEST_HOURS} hours, the limit for its format")


def _keep_time(clock: list[tuple[float, float]], own: float, heard: float) -> None:
    if not clock or (
        heard > clock[-1][1] and abs(heard - clock[-1][1] - own + clock[-1][0]) > _MOST_DRIFT
    ):
        clock.append((own, heard))


def _digest(piece: Piece) -> int:
    return xxhash.xxh3_64_intdigest(piece.frames.data)
