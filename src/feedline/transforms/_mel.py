"""The windows and filter banks of mel spectrograms."""

from typing import Literal, TypeAlias

import numpy as np

from feedline._types import Floats

MelScale: TypeAlias = Literal["htk", "slaney", "kaldi"]

# Slaney's scale is linear up to 1 kHz, which is 15 mels, and has 27 mels to a factor of 6.4 above.
_KNEE_HZ, _KNEE_MELS, _MELS_PER_LOG = 1000, 15, 27 / np.log(6.4)


def hann_window(length: int) -> Floats:
    """The periodic one, as PyTorch's."""
    return np.hanning(length + 1)[:-1]


def povey_window(length: int) -> Floats:
    """Kaldi's."""
    return np.hanning(length) ** 0.85


def mel_bank(
    scale: MelScale, count: int, bins: Floats, low: float, high: float, equal_areas: bool
) -> Floats:
    """The weights of `count` triangles from `low` to `high`, at the frequencies `bins`, all in Hz.

    Kaldi's triangles are straight in mels, and the others in Hz. Their peaks are 1, unless they
    have `equal_areas`.
    """
    to_mels, to_hertz = (_slaney, _from_slaney) if scale == "slaney" else (_htk, _from_htk)
    first, last = to_mels(np.array([low, high]))
    corners = np.linspace(first, last, count + 2)[:, None]
    corners, places = (corners, to_mels(bins)) if scale == "kaldi" else (to_hertz(corners), bins)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    rising, falling = (places - left) / (peak - left), (right - places) / (right - peak)
    bank: Floats = np.minimum(rising, falling).clip(0)
    widths = to_hertz(right) - to_hertz(left) if scale == "kaldi" else right - left
    return bank * 2 / widths if equal_areas else bank


def _htk(hertz: Floats) -> Floats:
    """In proportion to mels. A factor would not move the triangles."""
    return np.log1p(hertz / 700)


def _from_htk(mels: Floats) -> Floats:
    return np.expm1(mels) * 700


def _slaney(hertz: Floats) -> Floats:
    above = _KNEE_MELS + np.log(np.maximum(hertz / _KNEE_HZ, 1)) * _MELS_PER_LOG
    return np.where(hertz < _KNEE_HZ, hertz * _KNEE_MELS / _KNEE_HZ, above)


def _from_slaney(mels: Floats) -> Floats:
    above = _KNEE_HZ * np.exp((mels - _KNEE_MELS) / _MELS_PER_LOG)
    return np.where(mels < _KNEE_MELS, mels * _KNEE_HZ / _KNEE_MELS, above)
