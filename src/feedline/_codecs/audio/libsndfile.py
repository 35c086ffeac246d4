"""Decodes with libsndfile, through the package soundfile."""

import contextlib
import functools
import re
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from feedline import _checks, _forks, _native
from feedline._codecs.audio.indexed import Piece
from feedline._codecs.audio.samples import (
    Samples,
    SampleType,
    SoundInfo,
    false_length,
    moment,
    require_possible,
    unpack,
)
from feedline._codecs.audio.stored import StoredSound
from feedline._codecs.options import Undecodable

# What it reports for a file that does not state its length.
UNKNOWN_LENGTH = 2**63 - 1
# A block of this many samples stays in the processor's cache until it is unpacked.
_SAMPLES_AT_ONCE = 1 << 16
_PIECE_FRAMES = 1 << 14
# It shortens a cut file to what is there, and only notes that in its log.
_FALSE_SIZE = re.compile(
    r"(?im)^\s*(?:data|data size|ssnd|riff size|riff) *: (\d+) \(should be (\d+)"
)
_NIST_LENGTH = re.compile(rb"sample_count -i (\d+)")
_NIST_HEADER_BYTES = 1024


class Unrecognised(Undecodable):
    """libsndfile does not open the file, though another library may."""


@contextlib.contextmanager
def opened(stored: StoredSound) -> Iterator[Any]:
    """The sound as a SoundFile. What its decoder would print is an error in `read_block`."""
    sound_file, failure = _sound_file(), _soundfile().LibsndfileError
    _native.start_catching_messages()
    try:
        try:
            with _forks.postponed():  # soundfile holds a lock meanwhile
                file = sound_file(stored.descriptor())
        except failure as error:
            raise Unrecognised(error.error_string.rstrip(".")) from None
        with file:
            yield file
    except failure as error:
        raise Undecodable(f"it is damaged: {error.error_string}") from None
    finally:
        _native.stop_catching_messages()


def read_block(file: Any, block: Samples, place: int) -> Samples:
    """The part of `block` that the next frames fill. `place` is the first one's, for messages."""
    _native.start_catching_messages()
    try:
        count = file.buffer_read_into(block, "float32")
        complaint = _native.stop_catching_messages().decode(errors="replace")
    except _soundfile().LibsndfileError as error:
        complaint = error.error_string
    finally:
        _native.start_catching_messages()
    if complaint:
        said = complaint.strip().splitlines()[0].rpartition("] ")[2]
        after = moment(max(place, 0), file.samplerate)
        raise Undecodable(f"it is cut or damaged after {after}; its decoder says: {said}")
    return block[:count]


def read_into(file: Any, out: Samples, place: int, skipped: int = 0) -> None:
    """Fills `out` with the frames that follow the next `skipped`. Its first is frame `place`."""
    block = np.empty((_SAMPLES_AT_ONCE // file.channels, file.channels), np.float32)
    at = -skipped
    while at < out.shape[1]:
        wanted = -at if at < 0 else out.shape[1] - at
        if not len(found := read_block(file, block[:wanted], place + at)):
            end = moment(max(place + at, 0), file.samplerate)
            raise Undecodable(f"it ends at {end}, before its header says; it was cut or damaged")
        if at >= 0:
            unpack(found, SampleType.FLOAT32, file.channels, out, at)
        at += len(found)


def require_whole(file: Any, stored: StoredSound) -> None:
    """Refuses a file that has fewer bytes than its header says."""
    require_possible(file.samplerate, file.channels)
    if file.format in ("AIFF", "AU", "CAF", "RF64", "W64"):
        for claimed, found in _FALSE_SIZE.findall(file.extra_info):
            if int(found) + 1 < int(claimed):
                raise false_length(int(claimed), int(found), "bytes")
    elif file.format == "NIST":
        length = _NIST_LENGTH.search(stored.read(0, _NIST_HEADER_BYTES))
        if length and int(length[1]) > file.frames:
            raise false_length(int(length[1]), file.frames, "samples")


class Lossless:
    """A sound in which a seek is exact, since each sample or block is stored on its own."""

    def __init__(self, file: Any) -> None:
        self.info = SoundInfo(file.format, file.samplerate, file.channels, file.frames)
        self._file, self._next = file, 0

    @staticmethod
    def fits(file: Any) -> bool:
        is_plain = file.subtype.startswith(("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW"))
        return bool(is_plain and file.frames != UNKNOWN_LENGTH)

    def read(self, start: int, out: Samples) -> None:
        if start != self._next:
            self._file.seek(start)
        self._next = start + out.shape[1]
        read_into(self._file, out, start)


class SndfileStream:
    """The pieces of any other sound, for `Indexed`. A piece's key is its first frame."""

    def __init__(self, stored: StoredSound, file: Any) -> None:
        self.decoder = f"libsndfile {_soundfile().__libsndfile_version__}"
        self._stored = stored
        self._format = file.subtype if file.format == "OGG" else file.format
        stated = SoundInfo(self._format, file.samplerate, file.channels, file.frames)
        self.info = None if file.frames == UNKNOWN_LENGTH else stated

    def pieces(self, key: int | None) -> Generator[Piece, None, None]:
        with opened(self._stored) as file:
            at = 0 if key is None else file.seek(key)
            shape = _PIECE_FRAMES, file.channels
            while len(frames := read_block(file, np.empty(shape, np.float32), at)):
                yield Piece(at, frames, file.samplerate, self._format, at / file.samplerate)
                at += len(frames)
            if file.frames not in (at, UNKNOWN_LENGTH):
                raise Undecodable(
                    f"only {at:,} of its {file.frames:,} samples can be decoded; it is damaged"
                )


def _soundfile() -> Any:
    return _checks.import_extra("soundfile", "audio")


@functools.cache
def _sound_file() -> Any:
    class Sequential(_soundfile().SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            # Or soundfile would seek after each read, which costs time and resets a decoder.
            return False

    return Sequential
