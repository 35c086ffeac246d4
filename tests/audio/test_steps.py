"""Crops, gain, noise and masks, and the batches that they give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import feedline as fl
from feedline import transforms as T
from support.sounds import batch_of, encode, encode_with_ffmpeg, voice, with_pause


def ramp(length):
    """Each sample is its own position, counted from 1."""
    return np.arange(1, length + 1, dtype=np.float32)


def test_a_batch_is_padded_and_has_true_lengths():
    batch = batch_of([ramp(2), ramp(4), ramp(1)], rate=10)
    assert batch.audio.tolist() == [[1, 2, 0, 0], [1, 2, 3, 4], [1, 0, 0, 0]]
    assert (batch.length.tolist(), batch.rate.tolist()) == ([2, 4, 1], [10, 10, 10])
    assert (batch.audio.dtype, batch.length.dtype) == (np.float32, np.int64)
    ragged = batch_of([ramp(2), ramp(3)], T.AudioCrop(1), rate=10, ragged=True, framework="torch")
    assert [row.tolist() for row in ragged.audio] == [[1, 2], [1, 2, 3]]
    assert str(ragged.length.dtype) == "torch.int64"


def test_sounds_of_different_rates_are_never_batched_as_one(tmp_path):
    paths = [tmp_path / "slow.wav", tmp_path / "fast.wav"]
    for path, rate in zip(paths, (8000, 16000), strict=True):
        path.write_bytes(encode(np.sin(np.arange(rate) * 2 * np.pi * 440 / rate) / 2, rate))
    for steps in ([], T.AudioCrop(0.5), T.LogMel()):
        with pytest.raises(
            fl.DataError, match=r"slow.wav has 8,000 Hz.*fast.wav has 16,000.*rate="
        ):
            batch_of(paths, steps, on_error="skip")
    batch = batch_of(paths, T.DecodeAudio(12000))
    assert batch.length.tolist() == batch.rate.tolist() == [12000, 12000]
    assert_allclose(*batch.audio[:, 200:-200], 0, 1e-4)
    with pytest.raises(fl.DataError, match=r"slow.wav: it has 8,000 Hz, and fl.Audio declares"):
        batch_of(paths, rate=16000)


def test_channels_are_mixed_unless_they_are_kept():
    mono, stereo = voice(0.1), voice(0.1, channels=2)
    assert_allclose(
        batch_of([mono, stereo], rate=8000).audio, [mono[:, 0], stereo.mean(1)], 0, 1e-7
    )
    assert_array_equal(batch_of([stereo], T.DecodeAudio(mono=False), 8000).audio, [stereo.T])
    with pytest.raises(fl.DataError, match="mono=True"):
        batch_of([mono, stereo], T.DecodeAudio(mono=False), 8000)


@pytest.mark.parametrize("before", [[], [T.RandomGain((0, 0))]], ids=["stored", "decoded"])
@pytest.mark.parametrize(
    "options, long, short",
    [
        ({"start": "center"}, [4, 5, 6, 7], [1, 2, 3, 0]),
        ({"start": 0.1}, [2, 3, 4, 5], [2, 3, 0, 0]),
        ({"start": 0.1, "short": "loop"}, [2, 3, 4, 5], [2, 3, 1, 2]),
    ],
)
def test_crops(before, options, long, short):
    batch = batch_of([ramp(10), ramp(3)], [*before, T.AudioCrop(0.4, **options)], rate=10)
    assert batch.audio.tolist() == [long, short]
    assert batch.length.tolist() == [4, np.count_nonzero(short)]


def test_a_crop_that_does_not_fit():
    for step in (T.AudioCrop(0.4, short="error"), T.AudioCrop(0.1, start=0.3)):
        with pytest.raises(fl.DataError, match=r"it lasts 0\.300 s, and AudioCrop wants"):
            batch_of([ramp(3)], step, rate=10)


def test_a_random_crop_takes_every_start_equally_often():
    windows = batch_of([ramp(7)] * 400, [T.AudioCrop(0.5), T.AudioCrop(0.4, 0)], rate=10).audio
    assert (np.diff(windows) == 1).all()
    counts = np.bincount(windows[:, 0].astype(int))
    assert len(counts) == 4 and counts[0] == 0 and (abs(counts[1:] - 400 / 3) < 35).all()


def test_the_sounds_of_a_sample_share_their_window():
    fields = {"noisy": fl.Audio(0, rate=10), "clean": fl.Audio(1, rate=10)}
    source = fl.Typed([(ramp(50), -ramp(50))] * 8, **fields)
    batch = fl.Loader(source, [T.AudioCrop(1), T.RandomGain()], batch_size=8).peek()
    assert_array_equal(batch.noisy, -batch.clean)
    assert batch.length.tolist() == batch.clean_length.tolist() == [10] * 8
    unequal = fl.Typed([(ramp(50), ramp(49))], **fields)
    with pytest.raises(fl.DataError, match=r"'clean' is bad: .* cannot have the same window"):
        fl.Loader(unequal, T.AudioCrop(1), batch_size=1).peek()
    batch = fl.Loader(unequal, T.On("clean", T.AudioCrop(1)), batch_size=1).peek()
    assert (batch.length[0], batch.clean_length[0]) == (50, 10)


@pytest.mark.parametrize("late", [0, 4000])
def test_a_crop_begins_with_the_clip(late, tmp_path):
    """Each sample of this sound tells the time of the file at which it is heard."""
    clock = (late + np.arange(40_000, dtype=np.float32)[:, None]) / 8000 / 10
    path = tmp_path / "a.mkv"
    encode_with_ffmpeg(path, clock, 8000, "pcm_f32le", video=True, late=late)
    source = fl.Typed([path] * 12, video=fl.Video(0), audio=fl.Audio(0))
    batch = fl.Loader(source, [T.Clip(2), T.AudioCrop(0.1)], batch_size=12).peek()
    seen = np.rint(batch.video[:, 0].mean(axis=(1, 2, 3)) / 4) / 10
    assert len(set(seen)) > 6
    assert_allclose(batch.audio[:, 0] * 10, np.maximum(seen, late / 8000), 0, 0.11)
    assert_allclose(batch.audio[:, 0] * 100, np.rint(batch.audio[:, 0] * 100), 0, 0.01)
    fixed = fl.Loader(source, [T.Clip(2, start=23), T.AudioCrop(0.1)], batch_size=1).peek()
    assert_allclose(fixed.audio[0, 0] * 10, 2.3, 0, 1e-3)
    with pytest.raises(ValueError, match=r"only if it comes after T.Clip"):
        fl.Loader(source, [T.AudioCrop(0.1), T.Clip(2)], batch_size=1).peek()


def test_a_crop_keeps_in_step_with_the_clip_after_a_pause(tmp_path):
    rising = np.arange(24_000, dtype=np.float32)[:, None] / 8000 / 10
    steady = encode_with_ffmpeg(tmp_path / "a.mkv", rising, 8000, "flac", video=True)
    path = with_pause(steady, tmp_path / "b.mkv", start=1, seconds=0.5)
    assert_array_equal(fl.decode_audio(path)[0], fl.decode_audio(steady)[0])
    source = fl.Typed([path], video=fl.Video(0), audio=fl.Audio(0))
    for frame, heard in {5: 0.5, 13: 1, 22: 1.7}.items():
        steps = [T.Clip(2, start=frame), T.AudioCrop(0.1)]
        first = fl.Loader(source, steps, batch_size=1).peek().audio[0, 0]
        assert_allclose(first * 10, heard, 0, 0.07 if frame == 13 else 0.002)


def test_a_field_called_length_is_kept():
    source = fl.Typed([(ramp(3), 77)], audio=fl.Audio(0, rate=10), length=fl.Value(1))
    batch = fl.Loader(source, batch_size=1).peek()
    assert (batch.length[0], batch.audio_length[0]) == (77, 3)


def test_gain():
    gains = batch_of([np.ones(2)] * 300, T.RandomApply([T.RandomGain((-12, -6))]), 10).audio
    decibels = 20 * np.log10(gains[gains[:, 0] != 1, 0])
    assert 110 < len(decibels) < 190
    assert -12 <= decibels.min() < -11.7 and -6.3 < decibels.max() <= -6


def test_noise_has_its_ratio_and_leaves_the_padding_alone():
    wave = voice()[:, 0]
    batch = batch_of([wave, wave], [T.AudioCrop(1.5), T.RandomNoise((20, 20))], 16000)
    noise = batch.audio[:, :16000] - wave
    assert_allclose(10 * np.log10(np.mean(wave**2) / np.mean(noise**2, axis=1)), 20, 0, 0.2)
    assert abs(np.corrcoef(noise)[0, 1]) < 0.05
    assert not batch.audio[:, 16000:].any()


def test_masks_are_whole_bands_and_stretches_within_the_true_length():
    sounds, steps = [voice(0.5)] * 150, [T.AudioCrop(1), T.LogMel(20)]
    plain = batch_of(sounds[:1], steps, 16000).audio[0, :, :51]
    masked = batch_of(sounds, [*steps, T.SpecAugment(1, 5, 1, 30, time_share=0.2)], 16000).audio
    assert not masked[:, :, 51:].any()
    changed = masked[:, :, :51] != plain
    bands, frames = changed.all(axis=2), changed.all(axis=1)
    assert_array_equal(changed, bands[:, :, None] | frames[:, None, :])
    assert_allclose(masked[:, :, :51][changed], plain.mean(), 1e-6)
    assert (set(bands.sum(1)), set(frames.sum(1))) == (set(range(6)), set(range(11)))
    assert bands.any(axis=0).all() and frames[:, [0, -1]].any(axis=0).all()
    filled = batch_of(sounds[:4], [T.LogMel(20), T.SpecAugment(fill=99)], 16000).audio
    assert set(filled[filled != plain]) == {99}
    assert_array_equal(
        batch_of(sounds[:1], [T.LogMel(20), T.SpecAugment(0, 9, 0)], 16000).audio[0], plain
    )


def test_every_form_of_array():
    import torch

    whole = np.random.default_rng(0).integers(-(2**15), 2**15, (100, 2), np.int16)
    floats = whole / 2**15
    forms = [
        *(
            whole,
            whole.T,
            whole.astype(">i2"),
            whole.astype(np.int32) << 16,
            floats,
            floats.tolist(),
        ),
        *(torch.from_numpy(floats.T), (floats, 50), {"array": floats.T, "sampling_rate": 50}),
        np.frombuffer(encode(whole, 50), np.uint8),
        {"bytes": encode(whole, 50), "path": "a.wav"},
    ]
    assert_array_equal(
        batch_of(forms, T.DecodeAudio(mono=False), 50).audio, [floats.T] * len(forms)
    )


@pytest.mark.parametrize(
    "value, message",
    [
        (np.zeros(9), "does not say its rate"),
        ((np.arange(9), 8000), "not int64"),
        ((np.zeros((99, 99)), 8000), "1 to 64 channels"),
        ((np.zeros(0), 8000), "not the shape"),
        (None, "missing"),
    ],
)
def test_a_wrong_value(value, message):
    with pytest.raises(fl.DataError, match=message):
        batch_of([value])
