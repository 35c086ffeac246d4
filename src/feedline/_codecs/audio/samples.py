"""What all decoders of sound have in common."""

import bisect
import math
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._codecs.options import Undecodable

Samples: TypeAlias = NDArray[np.float32]
Clock: TypeAlias = tuple[tuple[float, float], ...]

STEADY: Clock = ((0.0, 0.0),)

AUDIO_EXTENSIONS = (
    *(".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff"),
    *(".aifc", ".au", ".caf", ".w64", ".rf64", ".sph", ".wma", ".mka", ".mp2", ".amr", ".ac3"),
)

MOST_CHANNELS = 64
HIGHEST_RATE = 768_000
# Of one sound in memory, over all its channels: 1 GiB, or 4.6 hours of mono at 16 kHz.
MOST_SAMPLES = 1 << 28


class SampleType(IntEnum):
    """The numbers are shared with native/audio/samples.h."""

    UINT8 = 0
    INT16 = 1
    INT24 = 2
    INT32 = 3
    FLOAT32 = 4
    FLOAT64 = 5


class SoundInfo(NamedTuple):
    """A stored sound.

    Attributes:
        frames: its length, as the number of samples in each channel.
        clock: pairs of a second of the sound and the second of its file at which that is heard. A
            video's sound may begin late, and a recording may pause.
    """

    format: str
    rate: int
    channels: int
    frames: int
    clock: Clock = STEADY

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


class Decoder(Protocol):
    """One open sound, for one thread."""

    info: SoundInfo

    def read(self, start: int, out: Samples) -> None:
        """Fills `out` from frame `start` on: a row for each channel, or one for their mean.

        The values are those of a decode of the whole file. Raises Undecodable.
        """


def unpack(data: Any, sample_type: SampleType, channels: int, out: Samples, at: int) -> None:
    """Writes a buffer of interleaved samples to `out`, from column `at` on."""
    if not _native.unpack_samples(np.frombuffer(data, np.uint8), sample_type, channels, out, at):
        raise Undecodable("it has samples that are infinite or not a number")


def require_possible(rate: int, channels: int) -> None:
    if not 1 <= rate <= HIGHEST_RATE:
        raise Undecodable(f"it claims {rate:,} Hz, and the limits are 1 and {HIGHEST_RATE:,}")
    if not 1 <= channels <= MOST_CHANNELS:
        raise Undecodable(
            f"it claims {channels} channels, and the limits are 1 and {MOST_CHANNELS}"
        )


def require_room(count: int) -> None:
    if count > MOST_SAMPLES:
        raise Undecodable(
            f"it would take {count:,} samples, over the limit of {MOST_SAMPLES:,}; decode a part "
            "of it, as T.AudioCrop does"
        )


def second_heard(clock: Clock, time: float) -> float:
    """The second of a sound that is heard at a time of its file, or the next one that is."""
    after = bisect.bisect_right(clock, time, key=lambda mark: mark[1])
    if not after:
        return 0.0
    own, heard = clock[after - 1]
    return min(own + time - heard, clock[after][0] if after < len(clock) else math.inf)


def moment(frame: int, rate: int) -> str:
    """A place in a sound, for a message."""
    return f"sample {frame:,} ({frame / rate:.2f} s)"


def false_length(claimed: int, found: int, unit: str) -> Undecodable:
    why = "it was cut, or its header is wrong" if found < claimed else "its header is wrong"
    return Undecodable(f"its header promises {claimed:,} {unit}, but it has {found:,}; {why}")
