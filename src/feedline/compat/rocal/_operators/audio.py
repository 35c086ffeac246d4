"""Audio operators. They are NumPy steps, and all give float32."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import _checks, warn
from feedline.compat.rocal._arguments import flag, require_float
from feedline.compat.rocal._constants import AudioBorder, DataType, Layout, MelScale
from feedline.compat.rocal._graph import Amount, BadSample, Extent, Node
from feedline.compat.rocal._operators import signals
from feedline.compat.rocal._operators.nodes import node_of
from feedline.compat.rocal._operators.signals import Float32s

_LONGEST_WINDOW = 1 << 24
_HIGHEST_RATE = 1e7


def preemphasis_filter(
    sound: Node,
    *,
    border: AudioBorder = AudioBorder.CLAMP,
    preemph_coeff: Amount = 0.97,
    output_dtype: DataType = DataType.FLOAT,
) -> Node:
    """Computes x[t] - preemph_coeff * x[t - 1] for each channel.

    Args:
        border: the value before the start: 0 for `ZERO`, x[0] for `CLAMP`, x[1] for `REFLECT`.
    """
    name, border = "preemphasis_filter", AudioBorder.parse("border", border)
    require_float("output_dtype", output_dtype)
    return _matrix_of(name, sound).array_step(
        name,
        lambda values, rng, factor: signals.preemphasized(_floats(values), factor, border),
        parameters=[sound.graph.amount("preemph_coeff", preemph_coeff, (0.97, 0.97))],
    )


def spectrogram(
    sound: Node,
    *,
    bytes_per_sample_hint: Any = None,
    center_windows: bool = True,
    layout: Layout = Layout.NFT,
    nfft: int | None = None,
    power: int = 2,
    reflect_padding: bool = True,
    seed: int = -1,
    window_fn: Sequence[float] = (),
    window_length: int = 512,
    window_step: int = 256,
    output_dtype: DataType = DataType.FLOAT,
) -> Node:
    """Computes the magnitude or the power spectrogram of a sound with one channel.

    Args:
        layout: `NFT` for (bins, windows), or `NTF` for (windows, bins).
        nfft: the size of the FFT; by default `window_length`.
        power: 1 for magnitudes, or 2 for their squares.
        window_fn: the window's weights. The default is rocAL's Hann window, which is half a sample
            off from SciPy's, librosa's and PyTorch's.
    """
    layout = Layout.parse("layout", layout, Layout.NFT, Layout.NTF)
    length = _checks.integer("window_length", window_length, 1, _LONGEST_WINDOW)
    step = _checks.integer("window_step", window_step, 1)
    size = _checks.integer("nfft", nfft or length, length, _LONGEST_WINDOW)
    centred, reflects = (
        flag("center_windows", center_windows),
        flag("reflect_padding", reflect_padding),
    )
    hann = 0.5 - 0.5 * np.cos(2 * np.pi * (np.arange(length) + 0.5) / length)
    window = np.array(_checks.reals("window_fn", window_fn) or hann, np.float32)
    if len(window) != length:
        raise ValueError(f"window_fn has {len(window)} values, but window_length is {length}")
    if power not in (1, 2):
        warn(f"spectrogram takes a power of 1 or 2, and uses 2 in place of {power!r}")
    if output_dtype != DataType.FLOAT:
        warn(f"spectrogram gives types.FLOAT, and not {output_dtype!r}")
    needs_mono = "spectrogram needs one channel; pass downmix=True to decoders.audio"
    if _matrix_of("spectrogram", sound).slot_shape[1] > 1 and not sound.graph.on_error.skips:
        raise ValueError(needs_mono)

    def compute(values: NDArray[Any], rng: Any) -> Float32s:
        if values.shape[1] != 1:
            raise BadSample(f"it has {values.shape[1]} channels, and {needs_mono}")
        spectra = signals.spectra(_floats(values[:, 0]), window, step, size, centred, reflects)
        result = _floats(np.abs(spectra) if power == 1 else spectra.real**2 + spectra.imag**2)
        return result.T if layout == Layout.NFT else result

    def slot(shape: tuple[int, ...]) -> tuple[int, ...]:
        sides = signals.window_count(shape[0], length, step, centred), size // 2 + 1
        return sides[::-1] if layout == Layout.NFT else sides

    return sound.array_step("spectrogram", compute, layout=layout, slot=slot)


def mel_filter_bank(
    spectrum: Node,
    *,
    bytes_per_sample_hint: Any = None,
    freq_high: float = 0.0,
    freq_low: float = 0.0,
    mel_formula: MelScale = MelScale.MELSCALE_SLANEY,
    nfilter: int = 128,
    normalize: bool = True,
    sample_rate: float = 44100.0,
    seed: int = -1,
    output_datatype: DataType = DataType.FLOAT,
) -> Node:
    """Applies triangular mel filters to a spectrogram, whose layout it keeps.

    Args:
        freq_high: the upper edge in Hz. 0 means half of `sample_rate`.
        normalize: gives every filter the same area.
        sample_rate: the rate of the sound. As in rocAL, it is not taken from the file.
    """
    require_float("output_datatype", output_datatype)
    rate, count = (
        _checks.real("sample_rate", sample_rate, 1),
        _checks.integer("nfilter", nfilter, 1),
    )
    low, high = (
        _checks.real("freq_low", freq_low, 0),
        _checks.real("freq_high", freq_high, 0) or rate / 2,
    )
    if low >= high:
        raise ValueError(f"freq_low must be below {high}, not {freq_low!r}")
    is_htk = MelScale.parse("mel_formula", mel_formula) == MelScale.MELSCALE_HTK
    equal_areas = flag("normalize", normalize)
    time_first = _matrix_of("mel_filter_bank", spectrum).layout == Layout.NTF
    if spectrum.slot_shape[time_first] < 2:
        raise ValueError(f"mel_filter_bank takes a spectrogram, not {spectrum!r}")

    @functools.cache
    def filters(bins: int) -> Float32s:
        return signals.mel_filters(bins, rate, count, (low, high), is_htk, equal_areas)

    def compute(values: NDArray[Any], rng: Any) -> Float32s:
        weights, values = filters(values.shape[time_first]), _floats(values)
        return values @ weights.T if time_first else weights @ values

    return spectrum.array_step(
        "mel_filter_bank", compute, slot=lambda s: (s[0], count) if time_first else (count, s[1])
    )


def to_decibels(
    data: Node,
    *,
    bytes_per_sample_hint: Any = None,
    cutoff_db: float = -200.0,
    multiplier: float = 10.0,
    reference: float = 0.0,
    seed: int = -1,
    output_dtype: DataType = DataType.FLOAT,
) -> Node:
    """Computes multiplier * log10(x / reference), and at least `cutoff_db`.

    A `reference` of 0 means each sample's own maximum.
    """
    require_float("output_dtype", output_dtype)
    multiplier, reference = (
        _checks.real("multiplier", multiplier, 1e-30),
        _checks.real("reference", reference, 0),
    )
    exponent = _checks.real("cutoff_db", cutoff_db, most=38 * multiplier) / multiplier
    floor = max(10**exponent, float(np.finfo(np.float32).smallest_subnormal))
    is_spectrum = node_of("to_decibels", data).layout in (Layout.NFT, Layout.NTF)
    return data.array_step(
        "to_decibels",
        lambda values, rng: signals.decibels(values, multiplier, reference, floor),
        layout=Layout.NHW if is_spectrum else None,
    )


def resample(
    sound: Node,
    *,
    resample_rate: Node | Amount = None,
    output_datatype: DataType = DataType.FLOAT,
    resample_hint: float = -1,
    quality: float = 50.0,
) -> Node:
    """Resamples each sound from its own rate to a new one, with a windowed sinc.

    As in rocAL, the filter does not widen when the rate falls, so downsampling aliases.

    Args:
        resample_rate: the new rate in Hz: a number, or a random parameter.
        resample_hint: the number of frames that the results are padded to. By default it is that
            of the longest sound at the highest rate.
        quality: from 0 to 100, for 3 to 64 lobes of the sinc.
    """
    require_float("output_datatype", output_datatype)
    if _matrix_of("resample", sound).rate is None or sound.layout != Layout.NHW:
        raise TypeError(f"resample takes a sound from decoders.audio, not {sound!r}")
    if resample_rate is None:
        raise TypeError("resample needs resample_rate, the new rate in Hz")
    if not isinstance(resample_rate, Node):
        resample_rate = sound.graph.number_node("resample_rate", resample_rate, least=1)
    quality, hint = (
        _checks.real("quality", quality, 0, 100),
        _checks.real("resample_hint", resample_hint),
    )
    lobes = round(0.007 * quality**2 - 0.09 * quality + 3)
    lowest, highest = (1, math.inf) if resample_rate.inputs else resample_rate.parameters[0].bounds
    seconds, channels = sound.extent().seconds, sound.slot_shape[1]
    if hint <= 0:
        if seconds is None or math.isinf(highest):
            raise ValueError("resample needs resample_hint, the most frames that a result has")
        hint = seconds * float(np.float32(min(highest, _HIGHEST_RATE)))
    if seconds is not None:  # the count of frames is rounded up
        seconds += 1 / max(lowest, 1)
    extent = Extent((math.ceil(hint), channels), seconds=seconds)

    def compute(values: NDArray[Any], old: NDArray[Any], new: NDArray[Any], rng: Any) -> Float32s:
        if new.size != 1 or not 1 <= new.item() <= _HIGHEST_RATE:
            raise BadSample(f"its resample_rate is {new}, which is no rate in Hz")
        return signals.resampled(_floats(values), old.item(), new.item(), lobes)

    assert sound.rate is not None
    node = sound.array_step("resample", compute, sound.rate, resample_rate)
    node.rate, node.extent = resample_rate, lambda: extent
    return node


def nonsilent_region(
    sound: Node,
    *,
    cutoff_db: float = -60,
    reference_power: float = 0.0,
    reset_interval: int = 8192,
    window_length: int = 2048,
) -> tuple[Node, Node]:
    """Finds each sound's start and length without the silence at its ends, as int32 frames.

    Args:
        cutoff_db: how far below `reference_power` the mean square of a window is silent.
        reference_power: 0 means the sound's largest mean square.
        reset_interval: has no effect. It limits rocAL's rounding errors, and sums here are float64.
    """
    name, length = "nonsilent_region", _checks.integer("window_length", window_length, 1)
    ratio = 10 ** (_checks.real("cutoff_db", cutoff_db, most=300) / 10)
    reference = _checks.real("reference_power", reference_power, 0)
    region = _matrix_of(name, sound).array_step(
        name, lambda values, rng: signals.loud_region(values, length, ratio, reference)
    )

    def part(at: int) -> Node:
        return region.array_step(
            name, lambda pair, rng: pair[[at]], dtype="i4", layout=Layout.NONE, slot=lambda _: (1,)
        )

    return part(0), part(1)


def _matrix_of(name: str, value: Any) -> Node:
    if node_of(name, value).rank != 2:
        raise TypeError(f"{name} takes samples with two axes, as sounds have, and not {value!r}")
    return node_of(name, value)


def _floats(values: NDArray[Any]) -> Float32s:
    return values.astype(np.float32, copy=False)
