"""Each style of LogMel against its origin. The tolerances are those that docs/audio.md states."""

import numpy as np
import pytest
import torch
import torchaudio
from numpy.testing import assert_allclose, assert_array_equal
from torchaudio.compliance import kaldi

import feedline as fl
from feedline import transforms as T
from support.paths import same_on_each_path
from support.sounds import batch_of, voice


def log_mel(wave, step, rate=16000, before=()):
    return same_on_each_path(lambda: batch_of([(wave, rate)], [*before, step]).audio[0])


@pytest.fixture(params=["made", "recorded"])
def wave(request):
    if request.param == "made":
        return voice(1.2345)[:, 0].copy()
    path = request.getfixturevalue("test_data") / "wild/media/nasa_13013.mp4"
    return fl.decode_audio(path, seconds=5)[0]


@pytest.mark.filterwarnings("ignore:At least one mel filterbank")
@pytest.mark.parametrize(
    "rate, options, theirs",
    [
        (16000, {}, {"n_fft": 512, "win_length": 400, "hop_length": 160}),
        (16000, {"n_fft": 400, "hop_length": 200}, {}),
        (16000, {"n_fft": 2 * 3 * 7 * 11, "win_length": 301, "hop_length": 97}, {}),
        (44100, {}, {"n_fft": 2048, "win_length": 1102, "hop_length": 441}),
        (
            22050,
            {"n_fft": 1024, "hop_length": 256, "f_min": 50, "f_max": 7600, "mel_scale": "slaney"},
            {},
        ),
        (16000, {"n_fft": 512, "hop_length": 128, "norm": "slaney"}, {}),
    ],
)
def test_torchaudio(wave, rate, options, theirs):
    mel = torchaudio.transforms.MelSpectrogram(rate, n_mels=80, **options, **theirs)
    expected = mel(torch.from_numpy(wave)).clamp(min=1e-10).log()
    found = log_mel(wave, T.LogMel(80, **options), rate)
    assert_allclose(found, expected, 0, 5e-3)
    assert np.abs(found - expected.numpy()).mean() < 2e-5


@pytest.mark.parametrize("n_mels", [80, 128])
def test_whisper(wave, n_mels):
    from transformers import WhisperFeatureExtractor

    theirs = WhisperFeatureExtractor(n_mels)(wave, sampling_rate=16000, return_attention_mask=True)
    batch = batch_of([wave], [T.AudioCrop(30, start=0), T.LogMel(n_mels, style="whisper")], 16000)
    assert_allclose(batch.audio, theirs.input_features, 0, 1e-4)
    assert batch.length[0] == len(wave) // 160
    assert log_mel(wave, T.LogMel(n_mels, style="whisper")).shape == (n_mels, batch.length[0])


@pytest.mark.parametrize(
    "rate, n_mels, scale", [(16000, 80, None), (8000, 23, None), (16000, 128, 1)]
)
def test_kaldi(wave, rate, n_mels, scale):
    scaled = torch.from_numpy(wave + 0.05)[None] * (scale or 32768)
    expected = kaldi.fbank(scaled, num_mel_bins=n_mels, sample_frequency=rate).T
    found = log_mel(wave + 0.05, T.LogMel(n_mels, style="kaldi", scale=scale), rate)
    assert_allclose(found, expected, 0, 5e-3)
    assert np.abs(found - expected.numpy()).mean() < 2e-5


@pytest.mark.parametrize("style, frames", [("torchaudio", 101), ("kaldi", 98)])
def test_a_short_sound_has_its_own_frames_and_then_zeros(style, frames):
    short, step = voice(0.3456), T.LogMel(40, style=style)
    batch = batch_of([short, voice(2)], [T.AudioCrop(1), step], 16000)
    alone = log_mel(short, step)
    assert batch.audio.shape == (2, 40, frames)
    assert batch.length.tolist() == [alone.shape[1], frames]
    assert_array_equal(batch.audio[0], np.pad(alone, [(0, 0), (0, frames - alone.shape[1])]))


def test_each_channel_has_a_spectrogram():
    stereo = voice(0.3, channels=2)
    found = log_mel(stereo, T.LogMel(40), before=[T.DecodeAudio(mono=False)])
    assert_array_equal(found, [log_mel(channel, T.LogMel(40)) for channel in stereo.T])


def test_only_some_rows_cannot_become_spectrograms():
    with pytest.raises(ValueError, match="cannot be left to chance"):
        batch_of([voice(0.1)] * 16, T.RandomApply([T.LogMel()]), 16000)


def test_silence_and_a_single_sample():
    assert_allclose(
        log_mel(np.zeros(1), T.LogMel(8, floor=1e-5)), np.full((8, 1), np.log(1e-5)), 1e-6
    )
    with pytest.raises(fl.DataError, match="399 samples are too few"):
        batch_of([np.zeros(399)], T.LogMel(style="kaldi"), 16000)


@pytest.mark.parametrize(
    "steps, message",
    [
        (lambda: T.LogMel(n_fft=401), "must be even"),
        (lambda: T.LogMel(n_fft=256, win_length=400), "win_length must be from 4 to 256"),
        (lambda: [T.DecodeAudio(8000), T.LogMel(f_max=8000)], "f_max <= 4000"),
        (lambda: [T.DecodeAudio(8000), T.LogMel(style="whisper")], "need 16,000 Hz"),
        (lambda: [T.LogMel(), T.LogMel()], "LogMel cannot take a spectrogram"),
        (lambda: [T.LogMel(), T.AudioCrop(1)], "AudioCrop cannot take a spectrogram"),
        (lambda: [T.SpecAugment()], "SpecAugment cannot take a waveform"),
        (lambda: [T.AudioCrop(1), T.DecodeAudio()], "must be the first step"),
        (lambda: [T.Resize(8)], "needs an image"),
    ],
)
def test_a_wrong_recipe_is_refused_before_any_file_is_read(steps, message):
    with pytest.raises(ValueError, match=message):
        fl.Loader(fl.Typed(["nowhere.wav"], audio=fl.Audio(0)), steps(), batch_size=1)
