"""A whole decode equals another library's, and a window equals a slice of it."""

import io
import struct

import numpy as np
import pytest
import soundfile
import soxr
from numpy.testing import assert_allclose, assert_array_equal

import feedline as fl
from feedline import transforms as T
from feedline._codecs.audio import ffmpeg, indexed, libsndfile, stored
from feedline._runtime import index_cache
from support.sounds import batch_of, by_ffmpeg, by_soundfile, encode, encode_with_ffmpeg, voice


@pytest.fixture
def seeking(monkeypatch):
    """Treats every sound as a long one, whose index is kept and whose samples are not."""
    monkeypatch.setattr(indexed, "_MOST_KEPT_SAMPLES", 0)
    monkeypatch.setattr(stored, "_SMALLEST_REMEMBERED_FILE", 0)


def assert_windows_are_slices(file, count=6, atol=0, **options):
    whole, rate = fl.decode_audio(file, mono=False, **options)
    length, rng = whole.shape[1], np.random.default_rng(0)
    for start in [0, 1, length - 1, length - 700, *rng.integers(length, size=count)]:
        size = int(rng.integers(1, rate // 3))
        window, _ = fl.decode_audio(
            file, mono=False, start=start / rate, seconds=size / rate, **options
        )
        assert_allclose(window, whole[:, start : start + size], 0, atol, err_msg=f"at {start}")
    return whole


@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize("format", ["WAV", "WAVEX"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_wav_of_every_depth_and_its_downmix(subtype, format, channels):
    wave = np.random.default_rng(0).uniform(-1, 1, (3001, channels))
    wave[:2] = [[-1], [1]]
    data = encode(wave, 8000, format, subtype)
    expected = by_soundfile(data)
    assert_array_equal(assert_windows_are_slices(data, 1), expected)
    assert_allclose(fl.decode_audio(data)[0], expected.mean(axis=0, dtype=float), 0, 2e-7)


def test_a_wav_of_many_blocks(tmp_path):
    (path := tmp_path / "long.wav").write_bytes(encode(voice(8, 44100, 2), 44100, subtype="PCM_24"))
    assert_array_equal(assert_windows_are_slices(path), by_soundfile(path.read_bytes()))


@pytest.mark.parametrize(
    "format, subtype",
    [
        *(("FLAC", each) for each in ("PCM_S8", "PCM_16", "PCM_24")),
        *(("WAV", each) for each in ("ULAW", "IMA_ADPCM", "GSM610")),
        *((each, "PCM_16") for each in ("AIFF", "AU", "CAF", "NIST", "RF64", "W64")),
        ("OGG", "VORBIS"),
        ("OGG", "OPUS"),
    ],
)
def test_what_libsndfile_decodes(format, subtype, seeking, tmp_path):
    data = encode(voice(3.3, 8000, 1 if subtype == "GSM610" else 2), 8000, format, subtype)
    (path := tmp_path / "wrong name.mp3").write_bytes(data)
    assert_array_equal(assert_windows_are_slices(path), by_soundfile(data))
    assert_array_equal(fl.decode_audio(data, mono=False)[0], by_soundfile(data))


@pytest.mark.parametrize("xing", ["1", "0"])
@pytest.mark.parametrize(
    "rate, channels, options",
    [
        (44100, 2, {"b": "128k"}),
        (48000, 2, {"b": "32k"}),
        (32000, 1, {"b": "64k", "abr": "1"}),
        (24000, 2, {"b": "8k"}),  # a frame has 3 bytes of its own, and borrows the rest
        (16000, 1, {"b": "32k", "abr": "1"}),
        (8000, 1, {"b": "8k"}),
    ],
)
def test_mp3_with_and_without_its_delay_stated(rate, channels, options, xing, tmp_path, capfd):
    wave, muxer = voice(2, rate, channels), {"write_xing": xing}
    path = encode_with_ffmpeg(tmp_path / "a.mp3", wave, rate, "libmp3lame", muxer=muxer, **options)
    whole = assert_windows_are_slices(path, 12)
    assert_allclose(whole, by_ffmpeg(path), 0, 1e-5)
    assert xing == "0" or whole.shape[1] == len(wave)
    assert capfd.readouterr() == ("", "")


def test_mp3_is_in_step_with_what_was_encoded():
    wave = voice(2, 44100, 2)
    data = encode(wave, 44100, "MP3")
    assert_array_equal(assert_windows_are_slices(data), by_soundfile(data))
    window, _ = fl.decode_audio(data, start=1, seconds=0.5)
    original = wave.mean(axis=1)
    errors = [np.square(window - original[44100 + lag :][:22050]).sum() for lag in range(-3, 4)]
    assert np.argmin(errors) == 3


def id3(size):
    return b"ID3\3\0\0" + bytes([0, size >> 14, size >> 7 & 127, size & 127]) + b"\xff" * size


@pytest.mark.parametrize(
    "before, after",
    [
        (id3(70_000), b"TAG" + bytes(125)),
        (id3(10) + id3(20) + bytes(333), b"APETAGEX" + bytes(range(256))),
        (bytes(417), bytes(1000)),
    ],
)
def test_tags_and_padding_around_an_mp3(before, after, capfd):
    data = encode(voice(), format="MP3")
    assert_array_equal(fl.decode_audio(before + data + after)[0], fl.decode_audio(data)[0])
    assert capfd.readouterr() == ("", "")


def test_a_flac_with_tags_around_it_or_without_a_length():
    data = encode(voice(), format="FLAC")
    unstated = data[:21] + bytes([data[21] & 0xF0, 0, 0, 0, 0]) + data[26:]
    for other in (id3(100) + data, data + b"TAG" + bytes(125), unstated):
        assert_array_equal(fl.decode_audio(other)[0], by_soundfile(data)[0])


def test_an_mp3_that_begins_in_the_middle_of_a_stream(tmp_path):
    muxer = {"write_xing": "0", "id3v2_version": "0"}
    path = encode_with_ffmpeg(
        tmp_path / "a.mp3", voice(2), 16000, "libmp3lame", muxer=muxer, b="32k"
    )
    data, frame_bytes, frame_length = path.read_bytes(), 144, 576
    later = assert_windows_are_slices(data[16 * frame_bytes :])
    assert_array_equal(later[0, 6 * frame_length :], fl.decode_audio(data)[0][22 * frame_length :])


def wav_with_size(data, size):
    at = data.index(b"data") + 4
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_wav_that_was_written_to_a_pipe(size):
    data = encode(voice())
    assert_array_equal(fl.decode_audio(wav_with_size(data, size))[0], by_soundfile(data)[0])


@pytest.mark.parametrize("after", [b"LIST\x64\0\0\0" + bytes(100), id3(200), bytes(4000), b"\1\2"])
def test_what_follows_the_samples_of_a_wav_is_no_sound(after):
    data = encode(voice())
    odd_chunk = b"junk\3\0\0\0abc"
    for extra in (b"", odd_chunk, odd_chunk + b"\0"):
        other = data[:12] + extra + data[12:] + after
        assert_array_equal(fl.decode_audio(other)[0], by_soundfile(data)[0])


@pytest.mark.parametrize(
    "name, codec, options",
    [
        ("a.m4a", "aac", {"b": "24k"}),  # with noise substitution, so no seek is exact
        ("a.m4a", "aac", {"aac_pns": "0"}),
        ("a.m4a", "alac", {}),
        ("a.aac", "aac", {}),
        ("a.mp4", "aac", {"video": True}),
        ("a.mkv", "aac", {"video": True, "aac_pns": "0"}),
        ("a.mkv", "flac", {}),
        ("a.ts", "mp2", {"video": True}),
        ("a.mp2", "mp2", {}),
        ("a.webm", "libopus", {"b": "12k"}),
    ],
)
def test_what_ffmpeg_decodes(name, codec, options, seeking, tmp_path):
    path = encode_with_ffmpeg(tmp_path / name, voice(3, 16000, 2), 16000, codec, **options)
    assert_array_equal(assert_windows_are_slices(path, 3), by_ffmpeg(path))
    assert_array_equal(fl.decode_audio(path.read_bytes(), mono=False)[0], by_ffmpeg(path))


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.ogg", "a.opus", "a.m4a"])
def test_a_window_of_a_long_file_decodes_little_else(name, monkeypatch, tmp_path):
    path, wave = tmp_path / name, np.tile(voice(2, 8000), (15, 1))
    if name in ("a.opus", "a.m4a"):
        options = {"compression_level": "0"} if name == "a.opus" else {"aac_pns": "0"}
        encode_with_ffmpeg(path, wave, 8000, "libopus" if name == "a.opus" else "aac", **options)
    else:
        soundfile.write(path, wave, 8000)
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    whole, decoded = batch_of([path]).audio[0], []

    def count(owner, function, size):
        def counting(*arguments):
            decoded.append(size(result := original(*arguments)))
            return result

        original = getattr(owner, function)
        monkeypatch.setattr(owner, function, counting)

    count(libsndfile, "read_block", len)
    count(ffmpeg, "_interleaved", len)
    if name == "a.wav":
        count(stored.StoredSound, "read", lambda data: len(data) // 2)
    (window,) = batch_of([path], T.AudioCrop(1, start=25), prefetch=0).audio
    assert_array_equal(window, whole[25 * 8000 : 26 * 8000])
    assert 8000 <= sum(decoded) < len(whole) / 4


def test_an_index_is_not_used_for_a_file_that_has_changed(seeking, monkeypatch, tmp_path):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    for seconds in (2, 1):
        (path := tmp_path / "a.ogg").write_bytes(encode(voice(seconds), format="OGG"))
        assert_array_equal(batch_of([path]).audio, by_soundfile(path.read_bytes()))


@pytest.mark.parametrize(
    "own, rate", [(44100, 16000), (48000, 16000), (8000, 16000), (22050, 48000)]
)
@pytest.mark.parametrize("format", ["WAV", "MP3"])
def test_resampled_windows(own, rate, format):
    data = encode(voice(1.2345, own, 2), own, format)
    whole = assert_windows_are_slices(data, atol=1e-6, rate=rate)
    stored_samples = fl.decode_audio(data, mono=False)[0]
    assert_array_equal(whole, [soxr.resample(channel, own, rate) for channel in stored_samples])


def test_the_ogg_streams_of_a_chain_follow_one_another():
    parts = [encode(voice(1, seed=seed), format="OGG") for seed in (0, 1)]
    found, _ = fl.decode_audio(b"".join(parts))
    assert abs(len(found) - 32000) <= 1024
    assert_allclose(found[:15000], by_soundfile(parts[0])[0, :15000], 0, 1e-5)


def test_every_wild_sound_equals_its_sequential_decode(test_data, seeking):
    import av

    with_sound = 0
    for path in sorted((test_data / "wild/media").iterdir()):
        with av.open(str(path)) as file:
            if not file.streams.audio:
                with pytest.raises(fl.DataError, match="no sound stream"):
                    fl.decode_audio(path)
                continue
        whole, with_sound = assert_windows_are_slices(path), with_sound + 1
        # The two libraries' MP3 decoders round differently.
        assert_allclose(whole, by_ffmpeg(path), 0, 1e-5 if path.suffix == ".mp3" else 0)
        if path.suffix in (".mp3", ".wav"):
            with soundfile.SoundFile(io.BytesIO(path.read_bytes())) as file:
                assert_array_equal(whole, file.read(dtype="float32", always_2d=True).T)
    assert with_sound >= 4
