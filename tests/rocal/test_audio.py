"""The references are rocAL's definitions, written as plain loops in float64."""

import math

import numpy as np
import pytest
import soundfile
import torch

from feedline import DataError
from feedline.compat.rocal import fn, types
from feedline.compat.rocal.plugin.pytorch import ROCALAudioIterator
from support.rocal import difference, pipeline, unpadded


def noise(frames, channels=1, seed=0):
    """Values that 16 bits hold exactly."""
    return np.random.default_rng(seed).integers(-9000, 9000, (frames, channels)) / 32768


RATES = [16000, 16000, 8000, 22050]
MONO = [noise(frames, seed=frames) for frames in (900, 1280, 37, 701)]
MONO[0][:300] = MONO[0][700:] = 0
STEREO = [noise(frames, 2, seed=frames) for frames in (300, 90, 201, 64)]


def write(root, sounds):
    for n, (sound, rate) in enumerate(zip(sounds, RATES, strict=True)):
        (folder := root / "ab"[n // 2]).mkdir(parents=True, exist_ok=True)
        name = ["1.wav", "2.flac", "1.wav", "with space.aiff"][n]
        soundfile.write(folder / name, (sound * 32768).astype(np.int16), rate)
    return root


@pytest.fixture(scope="module")
def mono(tmp_path_factory):
    return write(tmp_path_factory.mktemp("mono"), MONO)


@pytest.fixture(scope="module")
def stereo(tmp_path_factory):
    return write(tmp_path_factory.mktemp("stereo"), STEREO)


def built(root, graph=lambda x: x, batch_size=4, on_error="raise", **decoding):
    with pipeline(batch_size, on_error=on_error) as pipe:
        files, _ = fn.readers.file(file_root=root, file_list=decoding.get("file_list_path", ""))
        outputs = graph(fn.decoders.audio(files, file_root=root, **decoding))
        pipe.set_outputs(*outputs if isinstance(outputs, tuple) else [outputs])
    return pipe.build()


def check(root, graph, expected, tolerance, **decoding):
    """The tolerance is relative to each sample's largest value."""
    results = unpadded(built(root, graph, **decoding).run()[0])
    for result, wanted in zip(results, expected, strict=True):
        assert result.dtype == np.float32
        assert difference(result, wanted) <= tolerance * np.abs(wanted).max()


def test_decoding_and_downmix(stereo):
    pipe = built(stereo)
    [tensor] = pipe.run()
    assert (tensor.dimensions(), tensor.layout()) == ([4, 300, 2], "NHW")
    assert pipe.get_image_labels().tolist() == [0, 0, 1, 1]
    check(stereo, lambda x: x, STEREO, 0)
    check(stereo, lambda x: x, [x.mean(1, keepdims=True) for x in STEREO], 0, downmix=True)


def test_a_list_keeps_each_label_with_its_file(mono, tmp_path):
    (listed := tmp_path / "list.txt").write_bytes(
        b"\xef\xbb\xbfpath label\r\nb\\1.wav 7.0\r\n\r\n./a/1.wav\t3\r\nb/with space.aiff 5\r\n"
    )
    with pytest.warns(UserWarning, match="such as line 1 lack a label"):
        pipe = built(mono, batch_size=3, file_list_path=listed)
    assert list(map(len, unpadded(pipe.run()[0]))) == [37, 900, 701]
    assert pipe.get_image_labels().tolist() == [7, 3, 5]
    with pipeline(1), pytest.raises(ValueError, match="pass the same one to both"):
        fn.decoders.audio(fn.readers.file(mono, file_list=listed)[0], file_list_path="other.txt")


def test_a_given_slot_needs_no_scan_and_refuses_longer_sounds(mono):
    given = {"decode_size_policy": types.USER_GIVEN_SIZE, "max_decoded_samples": 1000}
    with pytest.raises(DataError, match=r"2\.flac: it has 1,280 frames .* max_decoded_samples"):
        built(mono, **given).run()
    assert built(mono, on_error="skip", **given).run()[0].dimensions() == [4, 1000, 1]


@pytest.mark.parametrize("content", [b"", b"<html>", "cut"])
def test_a_bad_file_is_named_or_skipped(tmp_path, content):
    bad = write(tmp_path, MONO) / "a" / "2.flac"
    bad.write_bytes(bad.read_bytes()[:-200] if content == "cut" else content)
    with pytest.raises(DataError, match=r"2\.flac"):
        built(tmp_path).run()
    pipe = built(tmp_path, on_error="skip")
    assert list(map(len, unpadded(pipe.run()[0]))) == [900, 37, 701, 900]
    assert [error.path for error in pipe.errors] == [str(bad)]


@pytest.mark.parametrize(
    ("border", "at"), [(types.ZERO, None), (types.CLAMP, 0), (types.REFLECT, 1)]
)
def test_preemphasis(stereo, border, at):
    expected = [x - 0.9 * np.vstack([0 * x[0] if at is None else x[at], x[:-1]]) for x in STEREO]
    check(
        stereo, lambda x: fn.preemphasis_filter(x, border=border, preemph_coeff=0.9), expected, 1e-6
    )


def spectrogram(
    sound,
    window_length,
    window_step,
    nfft=None,
    power=2,
    center_windows=True,
    reflect_padding=True,
    window_fn=(),
):
    signal, size = sound[:, 0], nfft or window_length

    def value(t):
        while reflect_padding and not 0 <= t < len(signal):
            t = -t if t < 0 else 2 * (len(signal) - 1) - t
        return signal[t] if 0 <= t < len(signal) else 0

    times = np.arange(window_length)
    weights = window_fn or 0.5 * (1 - np.cos(2 * np.pi * (times + 0.5) / window_length))
    count = (len(signal) - (0 if center_windows else window_length)) // window_step + 1
    starts = np.arange(count) * window_step - (window_length // 2 if center_windows else 0)
    windows = np.array([[value(start + t) for t in times] for start in starts]) * weights
    angles = np.outer(np.arange(size // 2 + 1), times + (size - window_length) // 2) / size
    return np.abs(np.exp(-2j * np.pi * angles) @ windows.T) ** power


USUAL = {"nfft": 512, "window_length": 320, "window_step": 160}


@pytest.mark.parametrize(
    "arguments",
    [
        USUAL,
        {"window_length": 101, "window_step": 37, "power": 1, "reflect_padding": False},
        {"nfft": 45, "window_length": 30, "window_step": 7, "center_windows": False},
        {"window_length": 3, "window_step": 64, "window_fn": [1, 2, 0.5]},
    ],
)
def test_spectrogram(mono, arguments):
    expected = [spectrogram(x, **arguments) for x in MONO]
    check(mono, lambda x: fn.spectrogram(x, **arguments), expected, 2e-6)
    check(
        mono,
        lambda x: fn.spectrogram(x, layout=types.NTF, **arguments),
        [x.T for x in expected],
        2e-6,
    )


def test_what_a_spectrogram_refuses(mono, stereo):
    with pytest.raises(ValueError, match="downmix=True"):
        built(stereo, fn.spectrogram)
    with pytest.raises(DataError, match=r"b/1\.wav: it has 37 frames, fewer than one window"):
        built(mono, lambda x: fn.spectrogram(x, center_windows=False)).run()
    with pytest.warns(UserWarning, match="uses 2 in place of 3"):
        check(
            mono,
            lambda x: fn.spectrogram(x, power=3, **USUAL),
            [spectrogram(x, **USUAL) for x in MONO],
            2e-6,
        )


def mel_filters(htk, normalize, low, high, count=20, rate=16000, nfft=512):
    def mel(f):
        slaney = 3 * f / 200 if f < 1000 else 15 + 27 * math.log(f / 1000) / math.log(6.4)
        return 1127 * math.log(1 + f / 700) if htk else slaney

    def hertz(m):
        slaney = 200 * m / 3 if m < 15 else 1000 * 6.4 ** ((m - 15) / 27)
        return 700 * (math.exp(m / 1127) - 1) if htk else slaney

    edges = [hertz(m) for m in np.linspace(mel(low), mel(high or rate / 2), count + 2)]
    weights = np.zeros((count, nfft // 2 + 1))
    for m, b in np.ndindex(weights.shape):
        f, (left, peak, right) = b * rate / nfft, edges[m : m + 3]
        height = max(min((f - left) / (peak - left), (right - f) / (right - peak)), 0)
        weights[m, b] = height * (2 / (right - left) if normalize else 1)
    return weights


@pytest.mark.parametrize("htk", [False, True])
@pytest.mark.parametrize(
    ("normalize", "low", "high", "layout"), [(True, 0, 0, types.NFT), (False, 120, 7000, types.NTF)]
)
def test_mel_filter_bank(mono, htk, normalize, low, high, layout):
    def graph(x):
        formula = types.MELSCALE_HTK if htk else types.MELSCALE_SLANEY
        options = {
            "freq_low": low,
            "freq_high": high,
            "normalize": normalize,
            "mel_formula": formula,
        }
        return fn.mel_filter_bank(
            fn.spectrogram(x, layout=layout, **USUAL), nfilter=20, sample_rate=16000, **options
        )

    expected = [mel_filters(htk, normalize, low, high) @ spectrogram(x, **USUAL) for x in MONO]
    check(mono, graph, [x.T if layout == types.NTF else x for x in expected], 2e-6)


@pytest.mark.parametrize(
    ("cutoff", "multiplier", "reference"), [(-200, 10, 0), (-20, 20, 0.5), (-900, 10, 1)]
)
def test_to_decibels(mono, cutoff, multiplier, reference):
    floor = max(10 ** (cutoff / multiplier), 2.0**-149)
    expected = [multiplier * np.log10(np.maximum(floor, x / (reference or x.max()))) for x in MONO]
    options = {"cutoff_db": cutoff, "multiplier": multiplier, "reference": reference}
    check(mono, lambda x: fn.to_decibels(x, **options), expected, 1e-6)


def resampled(sound, old, new, lobes=16):
    if old == new:
        return sound
    size = 64 * lobes + 1
    grid = np.linspace(-lobes, lobes, size)
    table = np.sinc(grid) * (1 + np.cos(np.pi * grid / lobes * (size - 1) / size)) / 2
    result = np.zeros((math.ceil(len(sound) * new / old), sound.shape[1]))
    for j in range(len(result)):
        p = j * old / new
        near = np.arange(max(math.ceil(p) - lobes, 0), min(math.ceil(p) + lobes, len(sound)))
        result[j] = np.interp(near - p, grid, table) @ sound[near]
    return result


@pytest.mark.parametrize(
    ("quality", "lobes", "rate"), [(50, 16, 18400), (0, 3, 16000), (100, 64, 7001)]
)
def test_resample(stereo, quality, lobes, rate):
    expected = [resampled(x, own, rate, lobes) for x, own in zip(STEREO, RATES, strict=True)]
    check(stereo, lambda x: fn.resample(x, resample_rate=rate, quality=quality), expected, 1e-6)
    check(stereo, lambda x: x, expected, 1e-6, sample_rate=rate, quality=quality)


def test_speed_perturbation_and_a_second_resample(mono):
    def graph(x):
        rate = fn.random.uniform(x, range=[0.85, 1.15]) * 16000.0
        changed = fn.resample(x, resample_rate=rate)
        return rate, changed, fn.resample(changed * 2.0, resample_rate=8000, resample_hint=700.5)

    rates, changed, back = built(mono, graph).run()
    rates = [rate.item() for rate in unpadded(rates)]
    assert len(set(rates)) == 4 and back.dimensions() == [4, 701, 1]
    for x, own, rate, once, twice in zip(
        MONO, RATES, rates, unpadded(changed), unpadded(back), strict=True
    ):
        assert difference(once, resampled(x, own, rate)) < 1e-6
        assert difference(twice, resampled(2 * once, rate, 8000)) < 1e-6
    with pytest.raises(DataError, match="larger resample_hint"):
        built(mono, lambda x: fn.resample(x, resample_rate=16000, resample_hint=1000)).run()


def test_slots_fit_resampled_sounds_whose_length_was_rounded_up(mono):
    assert built(mono, sample_rate=8000).run()[0].dimensions() == [4, 640, 1]
    pipe = built(mono, lambda x: fn.resample(x, resample_rate=48000), sample_rate=7001)
    assert len(unpadded(pipe.run()[0])[1]) == math.ceil(561 * 48000 / 7001)


@pytest.mark.parametrize(("cutoff", "reference"), [(-60, 0), (-2, 0), (-16, 1), (0, 1)])
def test_silence_is_found_and_cut_off(mono, cutoff, reference):
    def graph(x):
        options = {"cutoff_db": cutoff, "reference_power": reference, "window_length": 50}
        begin, length = fn.nonsilent_region(x, **options)
        return begin, length, fn.slice(x, anchor=[begin], shape=[length])

    tensors = built(mono, graph).run()
    assert (tensors[0].dimensions(), tensors[1].dtype()) == ([4, 1], "int32")
    for x, begin, length, cut in zip(MONO, *map(unpadded, tensors), strict=True):
        power = [np.sum(x[max(t - 49, 0) : t + 1] ** 2) / 50 for t in range(len(x))]
        loud = [
            t for t, m in enumerate(power) if m >= 10 ** (cutoff / 10) * (reference or max(power))
        ]
        start, end = (max(loud[0] - 49, 0), loud[-1] + 1) if loud else (0, 0)
        assert (begin.item(), length.item()) == (start, end - start)
        assert np.array_equal(cut, x[start:end])


def test_a_speech_recipe_ends_with_each_filter_standardized_over_time(mono):
    def graph(x):
        spectrum = fn.spectrogram(x + fn.random.normal(x, mean=0.25, stddev=0) * 2.0, **short)
        mels = fn.mel_filter_bank(spectrum, nfilter=4, sample_rate=16000)
        return fn.normalize(fn.to_decibels(mels, reference=1.0, cutoff_db=-30), axes=[1])

    short, expected = {"nfft": 64, "window_length": 16, "window_step": 4}, []
    for x in MONO:
        mels = mel_filters(False, True, 0, 0, count=4, nfft=64) @ spectrogram(x + 0.5, **short)
        decibels = 10 * np.log10(mels.clip(1e-3))
        deviations = decibels.std(1, keepdims=True)
        expected.append(
            (decibels - decibels.mean(1, keepdims=True)) / np.where(deviations, deviations, 1)
        )
    check(mono, graph, expected, 1e-4)


def test_the_iterator_cuts_to_the_longest_of_each_batch(mono):
    options = {"last_batch_policy": types.LAST_BATCH_PARTIAL, "pad_last_batch_repeated": True}
    pipe = built(mono, lambda x: (x, fn.spectrogram(x, **USUAL)), batch_size=3, **options)
    batches = ROCALAudioIterator(pipe, auto_reset=True)
    assert len(batches) == 6
    for _ in range(2):
        first, ([sounds, spectra], labels, roi) = batches
        assert first[2].tolist() == [[257, 6], [257, 9], [257, 1]]
        assert np.array_equal(sounds, MONO[3][None]) and sounds.is_contiguous()
        assert (spectra.shape, labels.tolist(), roi.tolist()) == ((1, 257, 5), [1], [[257, 5]])
        assert (labels.dtype, roi.dtype) == (torch.int64, torch.int32)


def test_the_iterators_size_ends_an_epoch_and_the_last_batch_wraps_round(mono):
    assert len(list(ROCALAudioIterator(built(mono, batch_size=1), size=3))) == 3
    _, (_, _, roi) = ROCALAudioIterator(built(mono, batch_size=3))
    assert roi[:, 0].tolist() == [701, 900, 1280]
    [begin, length], _, roi = next(ROCALAudioIterator(built(mono, fn.nonsilent_region)))
    assert begin.shape == length.shape == (4, 1) and roi.shape == (4, 2)
