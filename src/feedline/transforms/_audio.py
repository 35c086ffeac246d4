"""Transforms of waveforms. Like those of pictures, they only plan: each adds a step to each row."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from feedline import _checks
from feedline._codecs.audio.samples import HIGHEST_RATE, require_room, second_heard
from feedline._codecs.audio.window import Window
from feedline._codecs.options import Undecodable
from feedline._fields.sounds import Signal, Sounds, Step
from feedline._plan.columns import ALL
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import Transform, as_tuple

_MOST_SECONDS = 1e6
_MOST_DECIBELS = 200


class AudioTransform(Transform):
    """Works on all of a sample's sounds, or those that T.On names, with the same random numbers."""

    acts_on = "fields"

    _takes: ClassVar[Literal["waveform", "spectrogram"]] = "waveform"

    @abstractmethod
    def _steps(self, plan: Plan, rng: BatchRNG) -> list[Step]:
        """A step for each row of the plan."""

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        steps = self._steps(plan, rng)
        for sounds in sounds_in(plan, self):
            if (sounds.stage == "spectrogram") != (self._takes == "spectrogram"):
                given = "spectrogram" if self._takes == "waveform" else "waveform"
                raise ValueError(
                    f"{type(self).__name__} cannot take a {given}; steps on the waveform come "
                    "first, then one LogMel, and then SpecAugment"
                )
            sounds.stage = self._takes
            for row, step in zip(plan.rows.tolist(), steps, strict=True):
                sounds.append(row, step)


def sounds_in(plan: Plan, step: Transform) -> list[Sounds]:
    names = plan._chosen or [*(layer.name for layer in plan._layers), *plan.fields]
    if found := [each for name in names if isinstance(each := plan.fields.get(name), Sounds)]:
        return found
    raise MissingField(
        f"{type(step).__name__} needs a sound, and there is none among {', '.join(names)}; declare "
        "one, as in fl.Typed(source, audio=fl.Audio(0))"
    )


def require_all_rows(plan: Plan, step: Transform) -> None:
    if plan._rows is not ALL:
        raise ValueError(
            f"{type(step).__name__} shapes a whole batch, so it cannot be left to chance"
        )


def steps_of(run: Callable[..., Signal], *columns: Any, lazy: bool = False) -> list[Step]:
    """For each row, `run` with that row's entries of the columns as its first arguments."""
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [Step(functools.partial(run, *row), lazy) for row in rows]


@dataclass(frozen=True)
class DecodeAudio(Transform):
    """Sets how sounds are decoded. It is optional, and must come before other steps on them.

    Args:
        rate: resamples to so many Hz, with soxr. Without it, a batch's sounds must have one rate.
        mono: gives the mean of the channels. False keeps them, as (N, channels, samples).
    """

    rate: int | None = None
    mono: bool = True

    acts_on = "fields"

    def __post_init__(self) -> None:
        self._set_arguments(mono=_checks.boolean(self._named("mono"), self.mono))
        if self.rate is not None:
            rate = _checks.integer(self._named("rate"), self.rate, 1, HIGHEST_RATE)
            self._set_arguments(rate=rate)

    @property
    def _takes_place(self) -> bool:
        return False

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        require_all_rows(plan, self)
        for sounds in sounds_in(plan, self):
            if sounds.stage != "file":
                raise ValueError(
                    "DecodeAudio must be the first step on a sound, and come only once"
                )
            sounds.rate, sounds.mono, sounds.stage = self.rate, self.mono, "waveform"


@dataclass(frozen=True)
class AudioCrop(AudioTransform):
    """Keeps a window of so many seconds, to which the batch is padded. Only that is decoded.

    Args:
        start: "random", "center" or a time in seconds. Left out it is random, unless a `T.Clip` has
            come before: the window then begins with the clip.
        short: for a sound that ends sooner. "pad" keeps its true length, "loop" repeats it, and
            "error" makes it a bad sample.
    """

    seconds: float
    start: Literal["random", "center"] | float | None = None
    short: Literal["pad", "loop", "error"] = "pad"

    def __post_init__(self) -> None:
        seconds = _checks.real(self._named("seconds"), self.seconds, 1e-6, _MOST_SECONDS)
        self._set_arguments(seconds=seconds)
        _checks.choice(self._named("short"), self.short, ("pad", "loop", "error"))
        if isinstance(self.start, str):
            _checks.choice(self._named("start"), self.start, ("random", "center"))
        elif self.start is not None:
            self._set_arguments(
                start=_checks.real(self._named("start"), self.start, 0, _MOST_SECONDS)
            )

    def _steps(self, plan: Plan, rng: BatchRNG) -> list[Step]:
        shares = rng.uniform()
        if isinstance(self.start, float):
            return [Step(functools.partial(self._from, self.start), lazy=True)] * len(plan)
        if self.start is None and "clip seconds" in plan._notes:
            return steps_of(self._with_clip, plan._notes["clip seconds"][plan.rows], lazy=True)
        if self.start is None and any(layer.frames is not None for layer in plan._layers):
            raise ValueError(
                "AudioCrop follows a clip only if it comes after T.Clip on an fl.Video; to let it "
                'choose for itself, pass start="random"'
            )
        # The length and the rate of each row's first sound.
        lengths: dict[int, tuple[int, int]] = {}
        return steps_of(functools.partial(self._anywhere, lengths), plan.rows, shares, lazy=True)

    def _anywhere(
        self, lengths: dict[int, tuple[int, int]], row: int, share: float, signal: Signal
    ) -> Signal:
        length, rate = lengths.setdefault(row, (signal.length, signal.rate))
        if abs(length * signal.rate - signal.length * rate) >= max(rate, signal.rate):
            raise Undecodable(
                f"it lasts {signal.length / signal.rate:.5f} s and the sample's first sound "
                f"{length / rate:.5f} s, so they cannot have the same window; give AudioCrop a "
                "time as its start, or crop each with T.On"
            )
        spare = max(signal.length - self._count(signal), 0)
        start = spare // 2 if self.start == "center" else int(share * (spare + 1))
        return self._cropped(signal, start)

    def _with_clip(self, time: float, signal: Signal) -> Signal:
        return self._from(max(second_heard(signal.clock, time) - signal.start, 0), signal)

    def _from(self, seconds: float, signal: Signal) -> Signal:
        return self._cropped(signal, round(seconds * signal.rate))

    def _count(self, signal: Signal) -> int:
        return max(round(self.seconds * signal.rate), 1)

    def _cropped(self, signal: Signal, start: int) -> Signal:
        count, rate, values = self._count(signal), signal.rate, signal.values
        require_room(count)
        length = min(count, signal.length - start)
        if length <= 0 or (length < count and self.short == "error"):
            raise Undecodable(
                f"it lasts {signal.length / rate:.3f} s, and AudioCrop wants the part from "
                f"{start / rate:.3f} s to {(start + count) / rate:.3f} s"
            )
        if length < count and self.short == "loop":
            whole = values.decode() if isinstance(values, Window) else values
            values, length = whole.take(np.arange(start, start + count), -1, mode="wrap"), count
        elif isinstance(values, Window):
            values = values.part(start, length)
        else:
            values = values[..., start : start + length]
        return Signal(values, rate, length, count, signal.start + start / rate, signal.clock)


@dataclass(frozen=True)
class RandomGain(AudioTransform):
    """Makes a sound louder or softer, by decibels drawn evenly from `db`. Nothing is clipped."""

    db: Sequence[float] = (-6.0, 6.0)

    def __post_init__(self) -> None:
        limits = -_MOST_DECIBELS, _MOST_DECIBELS
        self._set_arguments(db=_checks.interval(self._named("db"), self.db, *limits))

    def _steps(self, plan: Plan, rng: BatchRNG) -> list[Step]:
        return steps_of(_amplified, rng.uniform(*as_tuple(self.db)))


@dataclass(frozen=True)
class RandomNoise(AudioTransform):
    """Adds white Gaussian noise, at a signal-to-noise ratio in decibels drawn evenly from `snr`."""

    snr: Sequence[float] = (10.0, 30.0)

    def __post_init__(self) -> None:
        limits = -_MOST_DECIBELS, _MOST_DECIBELS
        self._set_arguments(snr=_checks.interval(self._named("snr"), self.snr, *limits))

    def _steps(self, plan: Plan, rng: BatchRNG) -> list[Step]:
        return steps_of(_with_noise, rng.uniform(*as_tuple(self.snr)), rng.bits())


def _amplified(db: float, signal: Signal) -> Signal:
    return replace(signal, values=signal.array * np.float32(10 ** (db / 20)))


def _with_noise(snr: float, seed: int, signal: Signal) -> Signal:
    wave = signal.array
    noise = np.random.default_rng(seed).standard_normal(wave.shape, np.float32)
    noise *= np.float32(np.sqrt(np.square(wave).mean(dtype=np.float64)) * 10 ** (-snr / 20))
    return replace(signal, values=np.add(noise, wave, out=noise))
