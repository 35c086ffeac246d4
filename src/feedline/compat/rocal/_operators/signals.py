"""The arithmetic of the audio operators. A sound is float32 of shape (frames, channels)."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from feedline.compat.rocal._constants import AudioBorder
from feedline.compat.rocal._graph import BadSample

Float32s = NDArray[np.float32]

# The resampler's table has this many entries from one frame to the next.
_PHASES = 32
# So many output frames are resampled at once, so that their taps stay in the CPU's cache.
_FRAMES_AT_ONCE = 2048


def preemphasized(sound: Float32s, coefficient: float, border: AudioBorder) -> Float32s:
    """Returns x[t] - coefficient * x[t - 1]."""
    before = np.zeros_like(sound)
    before[1:] = sound[:-1]
    if border != AudioBorder.ZERO and len(sound):
        before[0] = sound[int(border == AudioBorder.REFLECT and len(sound) > 1)]
    return sound - np.float32(coefficient) * before


def window_count(frames: int, length: int, step: int, centred: bool) -> int:
    return max((frames if centred else frames - length) // step + 1, 0)


def spectra(
    signal: Float32s, window: Float32s, step: int, nfft: int, centred: bool, reflects: bool
) -> NDArray[Any]:
    """Returns the short-time Fourier transform of one channel, as (windows, bins).

    Its phases are those of windows at the start of their `nfft` values.
    """
    length = len(window)
    if not (count := window_count(len(signal), length, step, centred)):
        raise BadSample(f"it has {len(signal)} frames, fewer than one window of {length}")
    if centred:
        sides = length // 2, length - length // 2
        signal = np.pad(signal, sides, "reflect" if reflects and len(signal) else "constant")
    return np.fft.rfft(sliding_window_view(signal, length)[::step][:count] * window, nfft)


def mel_filters(
    bins: int, rate: float, count: int, ends: tuple[float, float], is_htk: bool, equal_areas: bool
) -> Float32s:
    """Returns the weights of triangular filters, as (filters, bins)."""
    hertz = np.array(ends)
    if is_htk:
        edges = 700 * np.expm1(
            np.linspace(np.log1p(ends[0] / 700), np.log1p(ends[1] / 700), count + 2)
        )
    else:
        slope = 27 / np.log(6.4)
        mels = np.where(hertz < 1000, hertz * 0.015, 15 + slope * np.log(hertz.clip(1) / 1000))
        mels = np.linspace(mels[0], mels[1], count + 2)
        edges = np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) / slope))
    frequencies = np.linspace(0, rate / 2, bins)
    weights = np.array([np.interp(frequencies, edges[m : m + 3], [0, 1, 0]) for m in range(count)])
    return (weights * (2 / (edges[2:] - edges[:-2])[:, None] if equal_areas else 1)).astype("f4")


def decibels(values: NDArray[Any], multiplier: float, reference: float, floor: float) -> Float32s:
    """Returns multiplier * log10(max(x / reference, floor)). A reference of 0 is the maximum."""
    reference = reference or values.max(initial=0) or 1
    ratios = np.maximum(np.divide(values, reference, dtype=np.float32), np.float32(floor))
    result: Float32s = np.float32(multiplier) * np.log10(ratios)
    return result


def loud_region(sound: Float32s, length: int, ratio: float, reference: float) -> NDArray[np.int32]:
    """Returns the start and the length of the part whose moving mean square reaches a threshold."""
    sums = np.square(sound, dtype=np.float64).mean(axis=1).cumsum()
    sums[length:] = sums[length:] - sums[:-length]
    loud = np.flatnonzero(sums >= ratio * (reference * length or sums.max(initial=0)))
    if not len(loud):
        return np.zeros(2, np.int32)
    begin = max(loud[0] - length + 1, 0)
    return np.array([begin, loud[-1] - begin + 1], np.int32)


def resampled(sound: Float32s, old_rate: float, new_rate: float, lobes: int) -> Float32s:
    """Interpolates a sound at a new rate, with a Hann-windowed sinc of `lobes` to each side."""
    if old_rate == new_rate:
        return sound
    weights, slopes = _sinc_table(lobes)
    result = np.empty((math.ceil(len(sound) * new_rate / old_rate), sound.shape[1]), np.float32)
    positions = np.arange(len(result)) * old_rate / new_rate
    starts = np.ceil(positions)
    fractions, phases = np.modf((starts - positions) * _PHASES)
    fractions, phases, starts = fractions.astype("f4"), phases.astype(int), starts.astype(int)
    # Row i holds the frames from i - lobes to i + lobes - 1, for each channel.
    padded = np.pad(sound.T, ((0, 0), (lobes, lobes)))
    windows = sliding_window_view(padded, 2 * lobes, axis=1)
    for first in range(0, len(result), _FRAMES_AT_ONCE):
        part = np.s_[first : first + _FRAMES_AT_ONCE]
        taps = slopes.take(phases[part], axis=0) * fractions[part, None]
        taps += weights.take(phases[part], axis=0)
        result[part] = np.einsum("cft,ft->fc", windows[:, starts[part]], taps)
    return result


@functools.cache
def _sinc_table(lobes: int) -> tuple[Float32s, Float32s]:
    """Returns, for each phase, the weight of every tap and its slope towards the next phase."""
    size = 2 * lobes * _PHASES + 1
    distances = np.linspace(-lobes, lobes, size)
    table = np.sinc(distances) * (1 + np.cos(np.pi * distances / lobes * (size - 1) / size)) / 2
    entries = np.arange(_PHASES)[:, None] + _PHASES * np.arange(2 * lobes)
    return table[entries].astype(np.float32), np.diff(table)[entries].astype(np.float32)
