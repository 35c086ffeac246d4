"""A part of a sound at a wanted rate, which is decoded only once it is known."""

import math
from dataclasses import dataclass, replace

import numpy as np

from feedline import _checks
from feedline._codecs.audio.samples import Decoder, Samples, require_room

# How far soxr's filter reaches, with room to spare, in samples of the lower rate.
_FILTER_REACH = 192


@dataclass(frozen=True)
class Window:
    """`length` samples from `start` on, both counted at `rate`."""

    decoder: Decoder
    rate: int
    mono: bool
    start: int
    length: int

    @classmethod
    def whole(cls, decoder: Decoder, rate: int | None = None, mono: bool = True) -> "Window":
        own, frames = decoder.info.rate, decoder.info.frames
        rate = rate or own
        return cls(decoder, rate, mono, 0, max((2 * frames * rate + own) // (2 * own), 1))

    def part(self, start: int, length: int) -> "Window":
        return replace(self, start=self.start + start, length=length)

    def decode(self) -> Samples:
        """Of shape (length,) if it is mono, and else (channels, length). Raises Undecodable."""
        is_stored_rate = self.rate == self.decoder.info.rate
        rows = self._read(self.start, self.length) if is_stored_rate else self._resampled()
        return rows[0] if self.mono else rows

    @property
    def _rows(self) -> int:
        return 1 if self.mono else self.decoder.info.channels

    def _read(self, start: int, count: int) -> Samples:
        require_room(self._rows * count)
        out = np.empty((self._rows, count), np.float32)
        self.decoder.read(start, out)
        return out

    def _resampled(self) -> Samples:
        """Begins where a sample of each rate coincides, so the filter has the whole's phases."""
        soxr = _checks.import_extra("soxr", "audio")
        own, frames = self.decoder.info.rate, self.decoder.info.frames
        require_room(self._rows * self.length)
        periods = math.gcd(own, self.rate)
        step_in, step_out = own // periods, self.rate // periods
        reach = math.ceil(_FILTER_REACH * max(self.rate / own, 1))
        first = max(self.start - reach, 0) // step_out
        end = min(-(-(self.start + self.length + reach) * own // self.rate), frames)
        stored = self._read(first * step_in, end - first * step_in)
        skipped = self.start - first * step_out
        # Zeros stay only where soxr rounds a length down that `whole` has rounded up.
        out = np.zeros((self._rows, self.length), np.float32)
        for row, channel in zip(out, stored, strict=True):
            made = soxr.resample(channel, own, self.rate)[skipped : skipped + self.length]
            row[: len(made)] = made
        return out
