"""Log-mel spectrograms, and their masking."""

import functools
import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from feedline import _checks, _native
from feedline._codecs.audio.samples import HIGHEST_RATE, Samples, require_room
from feedline._codecs.options import Undecodable
from feedline._fields.sounds import Signal, Step
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._audio import AudioTransform, require_all_rows, sounds_in, steps_of
from feedline.transforms._mel import MelScale, hann_window, mel_bank, povey_window

_MOST_MELS, _LONGEST_FFT, _MOST_MASKS = 1024, 1 << 16, 1024
_WINDOW_MS, _HOP_MS = 25, 10
_WHISPER_RATE = 16000
_KALDI_PREEMPHASIS = 0.97


class _Style(NamedTuple):
    mel_scale: MelScale
    f_min: float
    floor: float
    scale: float


_STYLES = {
    "torchaudio": _Style("htk", 0, 1e-10, 1),
    "whisper": _Style("slaney", 0, 1e-10, 1),
    "kaldi": _Style("kaldi", 20, 2**-23, 32768),
}


class _Analysis(NamedTuple):
    """A LogMel's settings at one rate."""

    native: _native.LogMel
    size: int
    window: int
    hop: int


@dataclass(frozen=True)
class LogMel(AudioTransform):
    """Makes a log-mel spectrogram, as (N, n_mels, frames). `batch.length` then counts frames.

    Args:
        style: whose features to give. "torchaudio" is the natural logarithm of its MelSpectrogram.
            "whisper" is Whisper's input, at 16 kHz, and takes in the silence with which
            `T.AudioCrop` pads. "kaldi" is Kaldi's fbank without dither.
        win_length, hop_length: in samples. By default 25 ms, or a given `n_fft`; and 10 ms.
        n_fft: an even number. By default the next power of two, or for Whisper `win_length`.
        f_min, f_max: in Hz. By default from 0, or for Kaldi from 20, to half the rate.
        mel_scale: "htk" as in torchaudio, "slaney" as in Whisper and librosa, or "kaldi". By
            default the style's.
        norm: "slaney" gives the bands equal areas, as librosa does. Whisper's always have them.
        floor: the least energy of a band. By default 1e-10, or for Kaldi 2**-23.
        scale: multiplies the samples first. By default 1, but 32768 for Kaldi, which reads 16-bit
            numbers. Pass 1 for torchaudio's `kaldi.fbank` of floats.
    """

    n_mels: int = 80
    _: KW_ONLY
    style: Literal["torchaudio", "whisper", "kaldi"] = "torchaudio"
    n_fft: int | None = None
    win_length: int | None = None
    hop_length: int | None = None
    f_min: float | None = None
    f_max: float | None = None
    mel_scale: MelScale | None = None
    norm: Literal["slaney"] | None = None
    floor: float | None = None
    scale: float | None = None

    def __post_init__(self) -> None:
        _checks.choice(self._named("style"), self.style, _STYLES)
        _checks.choice(self._named("mel_scale"), self.mel_scale, (None, "htk", "slaney", "kaldi"))
        _checks.choice(self._named("norm"), self.norm, (None, "slaney"))
        self._set_arguments(
            n_mels=_checks.integer(self._named("n_mels"), self.n_mels, 1, _MOST_MELS)
        )
        for name, check, least, most in (
            ("n_fft", _checks.integer, 4, _LONGEST_FFT),
            ("win_length", _checks.integer, 4, self.n_fft or _LONGEST_FFT),
            ("hop_length", _checks.integer, 1, _LONGEST_FFT),
            ("f_min", _checks.real, 0, HIGHEST_RATE),
            ("f_max", _checks.real, 0, HIGHEST_RATE),
            ("floor", _checks.real, 1e-37, 1e37),
            ("scale", _checks.real, 1e-10, 1e10),
        ):
            if (given := getattr(self, name)) is not None:
                self._set_arguments(**{name: check(self._named(name), given, least, most)})  # type: ignore[arg-type]
        if (self.n_fft or 0) % 2:
            raise ValueError(f"{self._named('n_fft')} must be even, not {self.n_fft}")

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        require_all_rows(plan, self)
        super().edit(plan, rng)
        for sounds in sounds_in(plan, self):
            sounds.stage = "spectrogram"
            if sounds.rate is not None:
                _analysis(self, sounds.rate)  # which finds wrong settings before any data is read

    def _steps(self, plan: Plan, rng: BatchRNG) -> list[Step]:
        return [Step(self._spectrogram)] * len(plan)

    def _spectrogram(self, signal: Signal) -> Signal:
        try:
            analysis = _analysis(self, signal.rate)
        except ValueError as error:
            raise Undecodable(str(error)) from None
        length, room = (self._frames(analysis, count) for count in (signal.length, signal.room))
        if length < 1:
            raise Undecodable(f"its {signal.length} samples are too few for one frame of LogMel")
        wave, frames = signal.array, length
        if self.style == "whisper" and signal.room > signal.length:
            wave, frames = _padded(wave, 0, signal.room - signal.length, "constant"), room
        if self.style != "kaldi":  # frame i is centred on sample i * hop
            before = analysis.size // 2 - (analysis.size - analysis.window) // 2
            wave = _padded(wave, before, analysis.size // 2, "reflect")
        require_room(math.prod(shape := (*wave.shape[:-1], self.n_mels, frames)))
        out = np.empty(shape, np.float32)
        for channel in np.ndindex(wave.shape[:-1]):
            analysis.native.run(np.ascontiguousarray(wave[channel]), out[channel])
        if self.style == "whisper":
            _scale_as_whisper(out)
        return replace(signal, values=out, length=length, room=room)

    def _frames(self, analysis: _Analysis, samples: int) -> int:
        if self.style == "kaldi":
            return max((samples - analysis.window) // analysis.hop + 1, 0)
        return samples // analysis.hop + (self.style == "torchaudio" and samples > 0)


@functools.lru_cache(64)
def _analysis(step: LogMel, rate: int) -> _Analysis:
    """Raises ValueError for settings that do not suit the rate."""
    style, is_kaldi = _STYLES[step.style], step.style == "kaldi"
    if step.style == "whisper" and rate != _WHISPER_RATE:
        raise ValueError(
            f"Whisper's features need {_WHISPER_RATE:,} Hz, not {rate:,}; begin the transforms "
            f"with T.DecodeAudio(rate={_WHISPER_RATE})"
        )
    usual = max(rate * _WINDOW_MS // 1000, 4)
    # As in torchaudio and librosa, a window fills an FFT whose size alone is given.
    length = step.win_length or step.n_fft or usual
    hop = step.hop_length or max(rate * _HOP_MS // 1000, 1)
    fitting = length + length % 2 if step.style == "whisper" else 1 << (length - 1).bit_length()
    size = step.n_fft or fitting
    low = style.f_min if step.f_min is None else step.f_min
    high = rate / 2 if step.f_max is None else step.f_max
    if not low < high <= rate / 2:
        raise ValueError(f"LogMel needs f_min < f_max <= {rate / 2:g} Hz, not {low:g} and {high:g}")
    bins = np.linspace(0, rate / 2, size // 2 + 1)
    equal_areas = step.norm == "slaney" or step.style == "whisper"
    bank = mel_bank(step.mel_scale or style.mel_scale, step.n_mels, bins, low, high, equal_areas)
    window = (povey_window if is_kaldi else hann_window)(length) * (step.scale or style.scale)
    native = _native.LogMel(
        window.astype(np.float32),
        size,
        hop,
        bank.astype(np.float32),
        step.floor or style.floor,
        preemphasis=_KALDI_PREEMPHASIS if is_kaldi else 0,
        removes_mean=is_kaldi,
    )
    return _Analysis(native, size, length, hop)


def _padded(
    wave: Samples, before: int, after: int, mode: Literal["constant", "reflect"]
) -> Samples:
    return np.pad(wave, [*[(0, 0)] * (wave.ndim - 1), (before, after)], mode)


def _scale_as_whisper(logs: Samples) -> None:
    """From ln x to (log10 x + 4) / 4, with x at most eight powers of ten below the loudest."""
    logs *= np.float32(1 / (4 * math.log(10)))
    logs += 1
    np.maximum(logs, logs.max() - 2, out=logs)


@dataclass(frozen=True)
class SpecAugment(AudioTransform):
    """Masks random bands and stretches of time in a spectrogram, within its true length.

    Args:
        freq_masks, time_masks: how many masks of each kind there are.
        freq_width, time_width: the most bands or frames in one. Its width is drawn evenly from 0.
        time_share: also keeps a mask of time within this share of the sound's frames.
        fill: the masked value: a number, or the "mean" of the sound's spectrogram.
    """

    freq_masks: int = 2
    freq_width: int = 27
    time_masks: int = 2
    time_width: int = 100
    time_share: float = 0.2
    fill: Literal["mean"] | float = "mean"

    _takes = "spectrogram"

    def __post_init__(self) -> None:
        for name in ("freq_masks", "time_masks", "freq_width", "time_width"):
            most = _MOST_MASKS if name.endswith("masks") else None
            checked = _checks.integer(self._named(name), getattr(self, name), 0, most)
            self._set_arguments(**{name: checked})
        self._set_arguments(
            time_share=_checks.real(self._named("time_share"), self.time_share, 0, 1)
        )
        if isinstance(self.fill, str):
            _checks.choice(self._named("fill"), self.fill, ("mean",))
        else:
            self._set_arguments(fill=_checks.real(self._named("fill"), self.fill, -1e37, 1e37))

    def _steps(self, plan: Plan, rng: BatchRNG) -> list[Step]:
        count = self.freq_masks + self.time_masks
        return steps_of(
            self._masked, rng.repeated(2 * count).uniform().reshape(len(plan), count, 2)
        )

    def _masked(self, shares: list[list[float]], signal: Signal) -> Signal:
        values = signal.array.copy()
        true = values[..., : signal.length]
        fill = true.mean(dtype=np.float64) if self.fill == "mean" else self.fill
        longest = min(self.time_width, int(self.time_share * signal.length))
        for own in shares[: self.freq_masks]:
            true[..., _mask(true.shape[-2], self.freq_width, *own), :] = fill
        for own in shares[self.freq_masks :]:
            true[..., _mask(signal.length, longest, *own)] = fill
        return replace(signal, values=values)


def _mask(size: int, widest: int, width_share: float, start_share: float) -> slice:
    width = int(width_share * (min(widest, size) + 1))
    start = int(start_share * (size - width + 1))
    return slice(start, start + width)
