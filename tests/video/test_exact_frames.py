"""Any frame, however it is reached, is that of a sequential decode."""

import dataclasses
import itertools

import av
import numpy as np
import pytest

import feedline as fl
from feedline._codecs.video import index_store, library, packets, runs
from feedline._codecs.video.index import Use
from support.videos import remux, sequential, write_video, x264, x265

AV1 = {"g": "12", "preset": "12", "svtav1-params": "lp=1"}
VP9 = {"g": "16", "auto-alt-ref": "1", "lag-in-frames": "8", "cpu-used": "8"}
B_FRAMES = {"g": "12", "bf": "2"}
UNEVEN = list(itertools.accumulate([40, 10, 170, 33, 5] * 8))


def made(codec="libx264", options=None, **settings):
    return lambda path: write_video(path, codec=codec, options=options, **settings)


def remuxed(edit, codec="libx264", options=None):
    def write(path):
        return remux(made(codec, options)(path.with_name("whole.mp4")), path, edit)

    return write


def starting_late(packets):
    """As `ffmpeg -ss 0.6 -c copy` cuts: from a keyframe, with an edit list that hides the start."""
    for packet in packets:
        packet.pts, packet.dts = (time - 15 * packet.duration for time in (packet.pts, packet.dts))
    return packets[12:]


def from_second_key(packets):
    return packets[[at for at, packet in enumerate(packets) if packet.is_keyframe][1] :]


def without_times(packets):
    for packet in packets:
        packet.pts = packet.dts = packet.dts + 2 * packet.duration
    return packets


def all_called_keys(packets):
    for packet in packets:
        packet.is_keyframe = True
    return packets


def two_sizes(codec, options=None):
    def write(path):
        parts = [
            write_video(path.with_name(f"{at}.ts"), 20, size, codec, options, seed=at)
            for at, size in enumerate([(48, 64), (64, 96)])
        ]
        path.write_bytes(b"".join(part.read_bytes() for part in parts))

    return write


def two_headers(path):
    """An MP4 file with two sample descriptions, as joining files without encoding them gives."""
    second = write_video(path.with_name("b.mp4"), 20, (64, 96), seed=1)
    with av.open(str(second)) as file:
        header = file.streams.video[0].codec_context.extradata
        more = [packet for packet in file.demux(video=0) if packet.size]
    kind = av.packet.packet_sidedata_type_from_literal("new_extradata")
    (side_data := av.packet.PacketSideData(kind, len(header))).update(header)
    more[0].set_sidedata(side_data)
    for packet in more:
        packet.pts, packet.dts = (time + 20 * packet.duration for time in (packet.pts, packet.dts))
    remux(write_video(path.with_name("a.mp4"), 20), path, lambda packets: packets + more)


def two_sizes_of_vp9(path):
    with av.open(str(write_video(path.with_name("b.webm"), 20, (64, 96), "libvpx-vp9"))) as file:
        more = [packet for packet in file.demux(video=0) if packet.size]
    for packet in more:
        packet.pts = packet.dts = packet.pts + 800
    first = write_video(path.with_name("a.webm"), 20, codec="libvpx-vp9", options=VP9)
    remux(first, path, lambda packets: packets + more)


# Those whose packets prove which frame is which.
PLAIN = {
    "h264.mp4": made(),
    "h264.mkv": made(),
    "h264.flv": made(),
    "h264.ts": made(),
    "h264_fragmented.mp4": made(container={"movflags": "frag_keyframe+empty_moov"}),
    "h264_variable_rate.mp4": made(times=UNEVEN),
    "h264_edit_list.mp4": remuxed(starting_late),
    "h264_false_keyframes.mkv": remuxed(all_called_keys),
    "h264_slices.mp4": made(options=x264("slices=3:ref=5:cqm=jvt")),
    "h264_without_b_frames.avi": made(options=x264("bframes=0")),
    # Their headers allow for B-frames, and they have none.
    "h264_gop_2.mp4": made(options={"g": "2"}),
    "h264_unused_b_frames.mkv": made(options={"x264-params": "b-adapt=1:b-bias=-90:scenecut=0"}),
    "h264_10_bits.mp4": made(pixels="yuv420p10le"),
    "hevc_open_gop.mp4": made("libx265", x265("open-gop=1")),
    "hevc_closed_gop.mkv": made("libx265", x265("open-gop=0")),
    "hevc_temporal_layers.mp4": made("libx265", x265("temporal-layers=3")),
    "hevc.ts": made("libx265", x265()),
    "vp8.webm": made("libvpx", {"g": "12"}),
    "vp9.webm": made("libvpx-vp9", VP9),
    "vp9_two_sizes.webm": two_sizes_of_vp9,
    "av1.mp4": made("libsvtav1", AV1, size=(64, 64)),
    "av1.mkv": made("libsvtav1", AV1, size=(64, 64)),
    "mjpeg.avi": made("mjpeg", pixels="yuvj420p"),
    "prores.mov": made("prores", pixels="yuv422p10le", count=6),
    "raw.avi": made("rawvideo", pixels="bgr24", count=6),
}
# Those that are decoded once to index them.
CHECKED = {
    "h264_open_gop.mp4": made(options=x264("open-gop=1")),
    "h264_open_gop_cut.mkv": remuxed(from_second_key, options=x264("open-gop=1")),
    "h264_b_frames.avi": made(),
    "h264_intra_refresh.mp4": made(options=x264("intra-refresh=1:bframes=0:ref=1")),
    "h264_interlaced.mp4": made(options=x264("interlaced=1"), size=(64, 64)),
    "h264_made_up_times.mp4": remuxed(without_times),
    "h264_444.mp4": made(pixels="yuv444p"),
    "h264_two_sizes.ts": two_sizes("libx264"),
    "h264_two_headers.mp4": two_headers,
    "bare.h264": made(),
    "hevc_open_gop_cut.mkv": remuxed(from_second_key, "libx265", x265("open-gop=1")),
    "hevc_two_sizes.ts": two_sizes("libx265", x265()),
    "mpeg4_b_frames.avi": made("mpeg4", B_FRAMES),
    "mpeg2.mpg": made("mpeg2video", B_FRAMES),
    "mpeg2.ts": made("mpeg2video", B_FRAMES),
    "wmv2.wmv": made("wmv2", {"g": "12"}),
    "ffv1.mkv": made("ffv1", {"g": "4"}, count=10),
    "png.mov": made("png", pixels="rgb24", count=6),
    "animation.gif": made("gif", pixels="rgb8", count=6),
}


@pytest.fixture(scope="module", params=[*PLAIN, *CHECKED])
def video(request, tmp_path_factory):
    (PLAIN | CHECKED)[request.param](path := tmp_path_factory.mktemp("exact") / request.param)
    return path, sequential(path)


def index_of(path):
    fl.decode_video(path, [0])
    return next(reversed(index_store.STORE._latest.values()))


def test_every_frame_on_its_own_and_all_together(video, each_loop):
    path, expected = video
    assert len({frame.tobytes() for frame in expected}) == len(expected) > 5
    np.testing.assert_array_equal(fl.decode_video(path), expected)
    assert index_of(path).is_checked == (path.name in CHECKED)
    order = np.random.default_rng(0).permutation(len(expected))[: None if library.ffmpeg() else 5]
    assert [i for i in order if not (fl.decode_video(path, [i]) == expected[i]).all()] == []


def test_first_last_repeated_and_unordered(video, monkeypatch):
    path, expected = video
    monkeypatch.setattr(packets, "_PIXELS_IN_PIECE", 5 * 48 * 64)
    rng = np.random.default_rng(1)
    for frames in [[-1, 0, -1, 3, 3, 1], *rng.integers(len(expected), size=(2, 5))]:
        np.testing.assert_array_equal(fl.decode_video(path, frames), expected[frames])


@pytest.mark.parametrize("name", ["h264.mp4", "hevc_open_gop.mp4", "hevc_temporal_layers.mp4"])
def test_frames_that_nothing_needs_are_left_out(tmp_path, name, sent, forget):
    expected = sequential(path := PLAIN[name](tmp_path / name))
    index = index_of(path)

    def packets_for(frames):
        sent.clear()
        np.testing.assert_array_equal(fl.decode_video(path, frames), expected[frames])
        return len(sent)

    with_skipping = [packets_for([frame]) for frame in range(len(expected))]
    assert with_skipping[0] == 1
    assert max(with_skipping) < 12
    uses = np.where(index.uses == Use.UNREFERENCED, Use.REFERENCE, index.uses)
    (key,) = index_store.STORE._latest
    index_store.STORE._latest[key] = dataclasses.replace(index, uses=uses)
    assert sum(with_skipping) < 0.85 * sum(packets_for([at]) for at in range(len(expected)))


def test_a_long_checked_file_is_not_read_from_its_start(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", 100, options=x264("intra-refresh=1:bframes=0:ref=1"))
    expected, starts, pieces = sequential(path), [], runs.pieces
    index_of(path)
    monkeypatch.setattr(runs, "pieces", lambda *a: starts.append(a[2][0]) or pieces(*a))
    np.testing.assert_array_equal(fl.decode_video(path, [85]), expected[[85]])
    assert 60 <= min(starts) < max(starts)


def test_a_recording_that_begins_amid_a_group(tmp_path, each_loop):
    whole = write_video(tmp_path / "whole.ts")
    data = whole.read_bytes()
    with av.open(str(whole)) as file:
        positions = [packet.pos for packet in file.demux(video=0)]
    (path := tmp_path / "late.ts").write_bytes(data[: positions[0]] + data[positions[5] :])
    np.testing.assert_array_equal(fl.decode_video(path), sequential(whole)[12:])


def test_by_seconds(tmp_path):
    expected = sequential(path := write_video(tmp_path / "a.mp4", times=UNEVEN))
    shown = (np.array(UNEVEN) - UNEVEN[0]) / 1000
    np.testing.assert_array_equal(fl.decode_video(path, seconds=shown), expected)
    np.testing.assert_array_equal(fl.decode_video(path, seconds=shown[1:] - 0.003), expected[:-1])
    for name in ("b.mkv", "b.avi", "b.ts"):  # Matroska rounds to milliseconds
        expected = sequential(path := write_video(tmp_path / name, rate=30))
        np.testing.assert_array_equal(fl.decode_video(path, seconds=np.arange(40) / 30), expected)
    with pytest.raises(fl.DataError, match=r"b\.ts: it has no frame at 1\.4 s: it lasts 1\.33"):
        fl.decode_video(path, seconds=[0, 1.4])


def test_bytes_no_frames_and_wrong_arguments(tmp_path):
    expected = sequential(path := write_video(tmp_path / "a.mp4", 8))
    np.testing.assert_array_equal(fl.decode_video(path.read_bytes(), range(2, 5)), expected[2:5])
    assert fl.decode_video(path, []).shape == (0, 48, 64, 3)
    with pytest.raises(fl.DataError, match=r"a\.mp4: it has no frame 8: .* from 0 to 7"):
        fl.decode_video(path, [8])
    with pytest.raises(TypeError, match="whole numbers"):
        fl.decode_video(path, [0.5])
    with pytest.raises(ValueError, match="not both"):
        fl.decode_video(path, [0], seconds=[0])
    with pytest.raises(FileNotFoundError):
        fl.decode_video(tmp_path / "none.mp4")


def test_other_peoples_files(test_data):
    paths = [p for p in (test_data / "wild/media").iterdir() if p.suffix in (".mp4", ".mkv")]
    assert len(paths) >= 10
    for path in paths:
        expected = np.rot90(sequential(path), "rotated" in path.name, (1, 2))
        assert np.array_equal(fl.decode_video(path), expected), path
        for frame in np.random.default_rng(0).integers(len(expected), size=8):
            assert np.array_equal(fl.decode_video(path, [frame])[0], expected[frame]), path
    path = test_data / "wild/media/nasa_13013.mp4"
    assert np.array_equal(fl.decode_video(path, [7], stream=0), sequential(path, 0)[[7]])
