"""A bad sound is a DataError that names its file, and nothing is printed."""

import ctypes
import os
import re
import struct
import sys
import threading

import av
import numpy as np
import pytest

import feedline as fl
from feedline import _native
from feedline import transforms as T
from support.servers import Gateway
from support.sounds import batch_of, encode, encode_with_ffmpeg, voice, write_sounds

FORMATS = ["WAV", "FLAC", "MP3", "OGG", "AIFF", "AU", "CAF", "NIST", "RF64", "W64"]


@pytest.fixture
def refused(tmp_path, capfd):
    def check(data, match, steps=()):
        (path := tmp_path / "bad.sound").write_bytes(data)
        with pytest.raises(fl.DataError, match=match) as caught:
            batch_of([encode(voice(0.1)), path], steps)
        assert (caught.value.path, caught.value.index) == (str(path), 1)
        assert capfd.readouterr() == ("", "")

    return check


@pytest.mark.parametrize("format", FORMATS)
def test_a_cut_is_found_even_far_from_the_window(format, refused):
    data = encode(voice(2), format=format)
    refused(data[: len(data) * 3 // 4 + 1], "cut|damaged", T.AudioCrop(0.1, start=0))
    refused(data[:30], "cut|damaged|no samples")


@pytest.mark.parametrize(
    "name, codec, muxer",
    [
        ("a.m4a", "aac", {}),
        ("a.m4a", "aac", {"movflags": "faststart"}),
        ("a.aac", "aac", {}),
        ("a.webm", "libopus", {}),
        ("a.opus", "libopus", {}),
        ("a.mp3", "libmp3lame", {"write_xing": "0"}),
    ],
)
def test_a_cut_file_of_ffmpegs(name, codec, muxer, refused, tmp_path):
    data = encode_with_ffmpeg(tmp_path / name, voice(3), 16000, codec, muxer=muxer).read_bytes()
    refused(data[: len(data) * 2 // 3 + 1], "cut|damaged", T.AudioCrop(0.1, start=0))


@pytest.mark.parametrize(
    "name, codec", [("a.avi", "libmp3lame"), ("a.ts", "aac"), ("a.wmv", "wmav2"), ("a.mkv", "aac")]
)
def test_a_video_that_is_cut_just_before_its_end(name, codec, refused, tmp_path):
    path = encode_with_ffmpeg(tmp_path / name, voice(2), 16000, codec, video=True, b="32k")
    refused(path.read_bytes()[: -500 if name == "a.wmv" else -50], r"cut.* at sample [\d,]+ ")


@pytest.mark.parametrize("name, codec", [("a.flv", "aac"), ("a.mka", "flac"), ("a.wma", "wmav2")])
def test_packets_that_the_demuxer_would_pass_over(name, codec, refused, tmp_path):
    muxer = {"cluster_time_limit": "500"} if name == "a.mka" else {}
    path = encode_with_ffmpeg(tmp_path / name, voice(4), 16000, codec, muxer=muxer, b="32k")
    with av.open(str(path)) as file:
        places = [packet.pos for packet in file.demux() if packet.size]
    # Matroska's places are those after a block's header.
    data, at = path.read_bytes(), places[len(places) // 2] - 3 * (name == "a.mka")
    refused(data[:at] + bytes(32) + data[at + 32 :], r"damaged at sample .* s are missing")


@pytest.mark.parametrize("codec", ["libopus", "flac"])
def test_a_changed_byte_in_any_ogg_page(codec, refused, tmp_path):
    data = encode_with_ffmpeg(tmp_path / "a.ogg", voice(2.5), 16000, codec).read_bytes()
    pages = [found.start() for found in re.finditer(b"OggS", data)][2:]
    assert len(pages) >= 3
    for at in [*pages, *(page + 200 for page in pages)]:
        refused(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], "damaged|no samples")
    assert len(fl.decode_audio(data + b"TAG" + bytes(125))[0]) == len(fl.decode_audio(data)[0])


@pytest.mark.parametrize("change", [-10_000, 10_000])
def test_a_false_length(change, refused):
    wav, flac, mp3 = (encode(voice(2), format=each) for each in FORMATS[:3])

    def changed(data, at, layout, by):
        (old,) = struct.unpack_from(layout, data, at)
        return data[:at] + struct.pack(layout, old + by) + data[at + 4 :]

    refused(changed(wav, wav.index(b"data") + 4, "<I", change), "header promises .* has 64,000")
    refused(changed(flac, 22, ">I", change), "header promises .* has 32,000")
    refused(changed(mp3, mp3.index(b"Xing") + 8, ">I", change // 1000), "promises .* MP3 frames")


@pytest.mark.parametrize("format", ["FLAC", "MP3", "OGG"])
def test_damage_in_the_middle(format, refused):
    data = encode(voice(6), format=format)
    middle = len(data) * 2 // 3
    refused(data[:middle] + bytes(700) + data[middle + 700 :], r"damaged")


def test_an_mp3_frame_that_its_decoder_would_conceal(refused, tmp_path):
    muxer = {"write_xing": "0", "id3v2_version": "0"}
    path = encode_with_ffmpeg(
        tmp_path / "a.mp3", voice(), 16000, "libmp3lame", muxer=muxer, b="32k"
    )
    data = bytearray(path.read_bytes())
    data[10 * 144 + 5 : 10 * 144 + 13] = b"\xff" * 8  # the side information of the tenth frame
    refused(bytes(data), "damaged after sample .* its decoder says")


def test_a_damaged_aac_packet(refused, tmp_path):
    data = encode_with_ffmpeg(tmp_path / "a.m4a", voice(2), 16000, "aac").read_bytes()
    refused(data[:6000] + b"\xff" * 900 + data[6900:], r"damaged at sample [\d,]+ \(0\.\d+ s\)")


def test_joined_mp3_files(refused):
    refused(encode(voice(), format="MP3") * 2, "header promises")
    refused(encode(voice(), format="MP3") + encode(voice(1, 8000), 8000, "MP3"), "joined")


@pytest.mark.parametrize("format", ["WAV", "FLAC", "OGG", "AIFF"])
def test_a_sound_without_samples(format, refused):
    refused(encode(np.zeros((0, 1)), format=format), "no samples|empty")


def test_files_that_are_no_sounds(refused, tmp_path):
    refused(b"", r"empty \(0 bytes\)")
    refused(b"<html>404</html>" * 100, "no media file")
    with av.open(str(tmp_path / "mute.mp4"), "w") as file:
        stream = file.add_stream("mpeg4", 10, width=32, height=32)
        file.mux(stream.encode(av.VideoFrame(32, 32)) + stream.encode())
    refused((tmp_path / "mute.mp4").read_bytes(), "no sound stream")
    with pytest.raises(FileNotFoundError, match=r"gone.wav: cannot be read"):
        fl.decode_audio(tmp_path / "gone.wav")
    os.mkfifo(tmp_path / "pipe.wav")
    for path in (tmp_path / "pipe.wav", tmp_path):
        with pytest.raises(fl.DataError, match=r"not a regular file|directory"):
            fl.decode_audio(path)


def test_a_playlist_opens_nothing_else(refused, tmp_path):
    encode_with_ffmpeg(tmp_path / "part.ts", voice(), 16000, "aac")
    with Gateway(tmp_path).running() as server:
        for target in (tmp_path / "part.ts", "part.ts", f"{server.url}/part.ts"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"
            for text in (hls, f"ffconcat version 1.0\nfile '{target}'\n"):
                refused(text.encode(), "no media file")
        assert not server.requests


def test_limits(refused):
    wav = encode(voice(0.1))
    refused(wav[:22] + struct.pack("<H", 65) + wav[24:], "65 channels")
    refused(wav[:24] + struct.pack("<I", 0) + wav[28:], "0 Hz")
    refused(wav[:24] + struct.pack("<I", 10**9) + wav[28:], "1,000,000,000 Hz")
    refused(encode(voice(1), 1), "over the limit of 268,435,456", T.DecodeAudio(48000))
    refused(encode(np.float32([0, np.nan]), subtype="FLOAT"), "not a number")


def test_a_sound_over_the_limit_can_be_cropped(tmp_path):
    (path := tmp_path / "day.wav").write_bytes(encode(np.zeros(1))[:40] + bytes(4))
    os.truncate(path, 44 + 2 * 16000 * 86400)
    with pytest.raises(fl.DataError, match="over the limit"):
        batch_of([path])
    assert batch_of([path], T.AudioCrop(1)).length.tolist() == [16000]


@pytest.mark.parametrize("module", ["soundfile", "soxr"])
def test_a_missing_extra_names_its_install_line(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'feedline\[audio\]'"):
        fl.Loader(fl.Typed([b"?"], audio=fl.Audio(0)), batch_size=1)


def test_without_pyav_only_its_formats_are_missing(monkeypatch, refused, tmp_path):
    path = encode_with_ffmpeg(tmp_path / "a.m4a", voice(0.2), 16000, "aac")
    monkeypatch.setitem(sys.modules, "av", None)
    assert batch_of([encode(voice(), format=each) for each in FORMATS]).length.min() == 16000
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'feedline\[video\]'"):
        batch_of([path], on_error="skip")
    refused(b"<html>404</html>", r"libsndfile cannot read it .*feedline\[video\]")


def test_bad_sounds_are_skipped_and_listed(tmp_path):
    waves = write_sounds(tmp_path)
    source = fl.AudioFolder(tmp_path)
    os.truncate(source.keys[1], 0)
    os.truncate(source.keys[6], 1000)
    loader = fl.Loader(source, batch_size=4, on_error="skip")
    seen = []
    for batch in loader:
        for row, index in enumerate(batch.indices[: 4 - batch.pad]):
            np.testing.assert_array_equal(batch.audio[row, : batch.length[row]], waves[index])
            seen.append(index)
    assert sorted({*range(12)} - {*seen}) == [error.index for error in loader.errors] == [1, 6]


def test_any_changed_bytes_give_samples_or_a_data_error(capfd, tmp_path):
    files = [encode(voice(0.3), format=each) for each in FORMATS[:6]]
    files.append(encode_with_ffmpeg(tmp_path / "a.m4a", voice(0.3), 16000, "aac").read_bytes())
    rng, outcomes = np.random.default_rng(0), set()
    for data in files * 25:
        changed = np.frombuffer(data, np.uint8).copy()
        changed[rng.integers(rng.choice([64, len(data)]), size=3)] = rng.integers(256, size=3)
        try:
            outcomes.add(bool(np.isfinite(fl.decode_audio(changed)[0]).all()))
        except fl.DataError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
    assert capfd.readouterr() == ("", "")


def test_other_threads_still_print_while_one_catches_messages(capfd):
    libc = ctypes.CDLL(None)
    stderr = ctypes.c_void_p.in_dll(libc, "stderr")
    before = stderr.value
    _native.start_catching_messages()
    libc.fputs(b"mine", stderr)
    other = threading.Thread(target=libc.fputs, args=(b"theirs", stderr))
    other.start()
    other.join()
    assert _native.stop_catching_messages() == b"mine"
    assert (capfd.readouterr().err, stderr.value) == ("theirs", before)
