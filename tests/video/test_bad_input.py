"""A bad video is an error that names the file and the frame, and FFmpeg prints nothing."""

import struct

import av
import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from feedline._backends import cpu_video
from feedline._codecs.video import scanning
from support.images import encode, picture
from support.processes import run_python
from support.servers import Gateway
from support.videos import packets_of, remux, sequential, write_video, x265

FAST_START = {"movflags": "faststart"}


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def overwrite(path, position, data):
    with path.open("r+b") as file:
        file.seek(position)
        file.write(data)


def damage(path, packet):
    """Fills the second half of a packet with ones. Returns its frame."""
    position, size, frame = packets_of(path)[packet]
    overwrite(path, position + size // 2, b"\xff" * (size - size // 2))
    return frame


@pytest.mark.parametrize(
    ("name", "container"),
    [
        ("a.mp4", FAST_START),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", None),
        ("a.avi", None),
        ("a.flv", None),
        ("a.ts", None),
    ],
)
def test_a_cut_file(tmp_path, name, container, each_loop):
    path = write_video(tmp_path / name, container=container)
    with av.open(str(path)) as file:
        position = [packet.pos for packet in file.demux(video=0)][28]
    data = path.read_bytes()
    # These two have no header that counts, so a cut between their packets cannot show.
    for past in (23,) if name in ("a.ts", "a.flv") else (23, 0):
        path.write_bytes(data[: position + past])
        with pytest.raises(fl.DataError, match=rf"{name}: the file is cut .* at frame 2[6-9]"):
            fl.decode_video(path, [0])


def test_a_fragmented_file_that_is_cut_in_its_sound(tmp_path):
    """All the frames that it lists up to there are whole."""
    whole, fragments = write_video(tmp_path / "whole.mp4"), {"movflags": "frag_keyframe+empty_moov"}
    with av.open(str(whole)) as old, av.open(str(tmp_path / "a.mp4"), "w", None, fragments) as new:
        video = new.add_stream_from_template(old.streams.video[0])
        packets = silence(new, 12_800) + [packet for packet in old.demux() if packet.size]
        for packet in sorted(packets, key=lambda packet: packet.dts * packet.time_base):
            packet.stream = video if packet.stream.type == "video" else packet.stream
            new.mux(packet)
    data = (path := tmp_path / "a.mp4").read_bytes()
    assert len(fl.decode_video(path)) == 40
    path.write_bytes(data[: data.rindex(b"moof") - 6])
    with pytest.raises(fl.DataError, match=r"a\.mp4: the file is cut .* at frame 36"):
        fl.decode_video(path, [0])


def test_a_cut_file_whose_header_was_at_its_end(tmp_path):
    data = (path := write_video(tmp_path / "a.mp4")).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(fl.DataError, match=r"a\.mp4: frame 0 cannot be found: the file is cut"):
        fl.decode_video(path)


@pytest.mark.parametrize(("name", "count"), [("a.mp4", 55), ("a.avi", 55), ("a.avi", 30)])
def test_a_false_count_in_the_header(tmp_path, name, count, each_loop):
    data = (path := write_video(tmp_path / name)).read_bytes()
    if name == "a.mp4":
        overwrite(path, data.rindex(b"stts") + 12, struct.pack(">I", count))
    else:
        overwrite(path, data.index(b"strh") + 40, struct.pack("<I", count))
    with pytest.raises(fl.DataError, match=f"{name}: .* counts {count} frames, .* at frame 40"):
        fl.decode_video(path, [0])


def test_a_damaged_packet_spoils_only_the_frames_that_need_it(tmp_path, each_loop):
    expected = sequential(path := write_video(tmp_path / "a.mp4"))
    assert damage(path, 12) == 12
    with pytest.raises(fl.DataError, match=r"a\.mp4: frame 12 is damaged$"):
        fl.decode_video(path, [12])
    with pytest.raises(fl.DataError, match="frame 12 is damaged, and frame 17 cannot be decoded"):
        fl.decode_video(path, [3, 17])
    # This thread's decoder has failed twice.
    np.testing.assert_array_equal(fl.decode_video(path, [11, 25]), expected[[11, 25]])


@pytest.mark.parametrize(("codec", "options"), [("libx264", None), ("libx265", x265("open-gop=0"))])
def test_bytes_that_have_been_wiped(tmp_path, codec, options):
    """FFmpeg decodes these without a complaint."""
    expected = sequential(path := write_video(tmp_path / "a.mp4", 30, (64, 64), codec, options))
    position, size, _ = packets_of(path)[12]
    overwrite(path, position + size // 2, bytes(16))
    for frame in (12, 17):
        with pytest.raises(fl.DataError, match=rf"a\.mp4: frame {frame} is damaged"):
            fl.decode_video(path, [frame])
    np.testing.assert_array_equal(fl.decode_video(path, [11, 25]), expected[[11, 25]])


@pytest.mark.parametrize(
    ("codec", "options"),
    [("libx265", x265()), ("libvpx-vp9", {"cpu-used": "8"}), ("libsvtav1", {"preset": "12"})],
)
def test_a_packet_with_a_damaged_start(tmp_path, codec, options, each_loop):
    path = write_video(tmp_path / "a.mp4", 8, (64, 64), codec, options)
    position, size, _ = packets_of(path)[5]
    overwrite(path, position, b"\x7f" * size)
    with pytest.raises(fl.DataError, match=r"a\.mp4: frame [3-7] is damaged"):
        fl.decode_video(path)


def test_damage_in_a_file_that_is_decoded_to_index_it(tmp_path, each_loop):
    damage(path := write_video(tmp_path / "a.mp4", codec="mpeg4", options={"g": "12"}), 12)
    with pytest.raises(fl.DataError, match=r"a\.mp4: frame 12 is damaged"):
        fl.decode_video(path, [0])


def test_frames_after_a_lost_packet_are_not_concealed(tmp_path):
    expected = sequential(whole := write_video(tmp_path / "whole.mkv"))
    path = remux(whole, tmp_path / "a.mkv", lambda packets: packets[:17] + packets[21:])
    with pytest.raises(fl.DataError, match=r"frame 18 is damaged, or one that it depends on"):
        fl.decode_video(path, [18])
    np.testing.assert_array_equal(fl.decode_video(path, [14, -1]), expected[[14, -1]])


@pytest.mark.parametrize(("codec", "options"), [("libx264", None), ("mpeg2video", {"g": "12"})])
def test_a_transport_stream_that_has_lost_a_keyframe(tmp_path, codec, options):
    data = (path := write_video(tmp_path / "a.ts", codec=codec, options=options)).read_bytes()
    (start, *_), (end, *_) = packets_of(path)[12:14]
    path.write_bytes(data[:start] + data[end:])
    with pytest.raises(fl.DataError, match=r"a\.ts: frame 1[0-4] is damaged"):
        fl.decode_video(path, [14])


def silence(file, samples):
    """The packets of a new stream."""
    stream = file.add_stream("aac", 8000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, samples), np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    return stream.encode(frame) + stream.encode()


def write_sound(path):
    with av.open(str(path), "w") as file:
        file.mux(silence(file, 4096))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (write_sound, "it has no video stream, only audio"),
        (lambda path: path.touch(), "the file is empty"),
        (lambda path: path.write_text("<html>Not found</html>"), "is no video file"),
        (lambda path: path.write_bytes(encode(picture(20, 20))), "is no video file"),
        (lambda path: path.write_bytes(np.random.default_rng(0).bytes(9999)), "is no video file"),
    ],
)
def test_a_file_without_video(tmp_path, write, cause):
    write(path := tmp_path / "a.mp4")
    with pytest.raises(fl.DataError, match=rf"a\.mp4: it has no frame 0: .*{cause}"):
        fl.decode_video(path)


def test_a_stream_that_the_file_lacks(tmp_path):
    with pytest.raises(fl.DataError, match="no video stream 1; the last is 0"):
        fl.decode_video(write_video(tmp_path / "a.mp4", 3), stream=1)


@pytest.mark.parametrize("name", ["list.m3u8", "list.ffconcat", "list.mp4"])
def test_a_playlist_opens_nothing(tmp_path, monkeypatch, name, each_loop):
    part = write_video(tmp_path / "part.ts", 5)
    monkeypatch.chdir(tmp_path)
    with Gateway(tmp_path).running() as server:
        for target in (part.name, part, f"{server.url}/part.ts"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.2,\n{target}\n#EXT-X-ENDLIST\n"
            text = hls if name.endswith("m3u8") else f"ffconcat version 1.0\nfile {target}\n"
            (tmp_path / name).write_text(text)
            if target == part.name:  # as FFmpeg would have it
                assert len(sequential(name)) == 5
            for given in (name, text.encode()):
                with pytest.raises(fl.DataError, match="a playlist is never followed"):
                    fl.decode_video(given)
        assert server.requests == []


def test_limits(tmp_path, monkeypatch, each_loop):
    path = write_video(tmp_path / "a.mp4")
    source = fl.Typed([path], video=fl.Video(0))
    with pytest.raises(fl.DataError, match="claims 64 x 48 pixels, over the limit of 3,000"):
        fl.Loader(source, T.Decode(max_pixels=3000), batch_size=1).peek()
    monkeypatch.setattr(cpu_video, "MAX_CLIP_BYTES", 39 * 48 * 64 * 3)
    with pytest.raises(fl.DataError, match=r"its 40 frames would take .* T\.Clip"):
        fl.decode_video(path)
    monkeypatch.setattr(scanning, "MAX_FRAMES", 39)
    for name in ("b.mp4", "b.mkv", "b.ts"):
        with pytest.raises(fl.DataError, match="more than 39 frames"):
            fl.decode_video(write_video(tmp_path / name), [0])
    (huge := tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 C420jpeg\nFRAME\n")
    with pytest.raises(fl.DataError, match="claims 9000 x 9000 pixels, over the limit of 67,108,"):
        fl.decode_video(huge)


def test_a_missing_extra_names_its_install_line(classes):
    script = """
        import sys
        sys.modules["av"] = None
        import feedline as fl
        source = fl.VideoFolder(sys.argv[1])
        for use in (lambda: fl.Loader(source, batch_size=1), lambda: fl.decode_video(b"")):
            try:
                use()
            except ModuleNotFoundError as error:
                print(error)
    """
    assert run_python(script, classes).stdout.count("pip install 'feedline[video]'") == 2
