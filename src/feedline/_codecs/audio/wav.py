"""Reads WAV files of plain samples directly, and checks the length of all WAV files.

libsndfile takes twice as long over them, and silently shortens one that was cut.
"""

import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._codecs.audio.samples import (
    Samples,
    SampleType,
    SoundInfo,
    false_length,
    require_possible,
    unpack,
)
from feedline._codecs.audio.stored import StoredSound
from feedline._codecs.options import Undecodable

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
# By the format's tag and the bytes of a sample.
_TYPES = {
    (_PCM, 1): SampleType.UINT8,
    (_PCM, 2): SampleType.INT16,
    (_PCM, 3): SampleType.INT24,
    (_PCM, 4): SampleType.INT32,
    (_FLOAT, 4): SampleType.FLOAT32,
    (_FLOAT, 8): SampleType.FLOAT64,
}
_CHUNK = struct.Struct("<4sI")
# The tag, channels, rate, bytes a second, bytes a frame, and bits a sample.
_FORMAT = struct.Struct("<HHIIHH")
_SUBFORMAT = slice(24, 26)
_FIRST_CHUNK = 12
_MOST_CHUNKS = 1024
# A program that writes to a pipe cannot know the length, and puts 0, or a number at most this far
# below 2**31 or 2**32.
_NEAR_A_LIMIT = 1 << 16
# So few bytes after the samples are not worth refusing a file for, whatever they are.
_STRAY_BYTES = 64
_TAG = re.compile(rb"\0?(ID3|TAG|APETAGEX)")
_CHUNK_NAME = re.compile(rb"\0?(?=[A-Za-z_][\w ]{3})")
_BYTES_AT_ONCE = 1 << 19


class Wav:
    def __init__(
        self, stored: StoredSound, info: SoundInfo, sample_type: SampleType, start: int, step: int
    ) -> None:
        """The frames lie `step` bytes apart, from `start` on."""
        self.info = info
        self._stored, self._type, self._start, self._step = stored, sample_type, start, step

    def read(self, start: int, out: Samples) -> None:
        at_once = _BYTES_AT_ONCE // self._step
        for at in range(0, out.shape[1], at_once):
            size = min(at_once, out.shape[1] - at) * self._step
            data = self._stored.read(self._start + (start + at) * self._step, size)
            if len(data) < size:
                raise Undecodable("it was cut while it was being read")
            unpack(data, self._type, self.info.channels, out, at)


def is_wav(head: bytes) -> bool:
    return head.startswith(b"RIFF") and head[8:12] == b"WAVE"


def open_wav(stored: StoredSound) -> Wav | None:
    """None for a sound file whose samples are compressed."""
    form, start, claimed = _chunks(stored)
    size = _true_size(stored, start, claimed)
    tag, channels, rate, _, step, bits = _FORMAT.unpack_from(form)
    require_possible(rate, channels)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(form[_SUBFORMAT], "little")
    width = -(-bits // 8)
    if (tag, width) not in _TYPES or step != width * channels:
        return None
    info = SoundInfo("WAV", rate, channels, size // step)
    return Wav(stored, info, _TYPES[tag, width], start, step)


def as_wav(frames: NDArray[Any], rate: int) -> bytes:
    """The file for an array of (frames, channels), which is int16, int32 or float32."""
    step, tag = frames.shape[1] * frames.itemsize, _FLOAT if frames.dtype.kind == "f" else _PCM
    form = _FORMAT.pack(tag, frames.shape[1], rate, rate * step, step, 8 * frames.itemsize)
    chunks = _CHUNK.pack(b"fmt ", len(form)) + form + _CHUNK.pack(b"data", frames.nbytes)
    head = _CHUNK.pack(b"RIFF", 4 + len(chunks) + frames.nbytes) + b"WAVE" + chunks
    return b"".join([head, np.ascontiguousarray(frames).data])


def _chunks(stored: StoredSound) -> tuple[bytes, int, int]:
    """The format chunk, and the offset and the claimed size of the samples."""
    at, form, data = _FIRST_CHUNK, b"", None
    for _ in range(_MOST_CHUNKS):
        if len(chunk := stored.read(at, _CHUNK.size + _SUBFORMAT.stop)) < _CHUNK.size:
            break
        name, size = _CHUNK.unpack_from(chunk)
        at += _CHUNK.size
        if name == b"fmt ":
            form = chunk[_CHUNK.size :][:size]
        elif name == b"data":
            data = at, size
        if data and len(form) >= _FORMAT.size:
            return form, *data
        # An odd chunk is followed by a zero byte, which some programs leave out.
        at += size + (size % 2 and stored.read(at + size, 1) == b"\0")
    raise Undecodable("its WAV header is cut or damaged: it lacks the format or the samples")


def _true_size(stored: StoredSound, start: int, claimed: int) -> int:
    rest = stored.size - start
    if claimed > rest:
        # Some programs state the size of the whole file.
        if -claimed % 2**31 <= _NEAR_A_LIMIT or claimed in (stored.size, stored.size - _CHUNK.size):
            return rest
    elif rest - claimed <= _STRAY_BYTES or _has_only_tags(stored, start + claimed):
        return claimed
    elif claimed == 0:
        return rest
    raise false_length(claimed, rest, "bytes of samples")


def _has_only_tags(stored: StoredSound, at: int) -> bool:
    """Whether what lies at `at` is a chunk, a tag or padding, and so not more samples."""
    following = stored.read(at, _BYTES_AT_ONCE)
    name = _CHUNK_NAME.match(following)
    if name and _CHUNK.unpack_from(following, name.end())[1] <= stored.size - at:
        return True
    is_padding = at + len(following) == stored.size and not following.strip(b"\0")
    return is_padding or _TAG.match(following) is not None
