"""Colours, orientation and crops: the frames as a player shows them."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import transforms as T
from support.paths import same_on_each_path
from support.videos import sequential, write_video

LOSSLESS = {"qp": "0", "preset": "ultrafast"}
# The shares of red and blue in luma, by the matrix's number in H.273. 2 is "not stated".
SHARES = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}


class Window(T.Transform):
    def __init__(self, *window):
        self.window = window

    def edit(self, plan, rng):
        top, left, height, width = self.window
        plan.crop(np.full(len(plan), top), np.full(len(plan), left), height, width)


def clip_of(path, steps):
    source = fl.Typed([path], video=fl.Video(0))
    return fl.Loader(source, steps, batch_size=1, layout="NHWC").peek().video[0]


def write_planes(path, planes, matrix, is_full):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 25, dict(LOSSLESS), height=64, width=planes.shape[1])
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, 1 + is_full
        file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")) + stream.encode())
    return path


@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize("matrix", SHARES)
def test_matrix_and_range_against_the_standards(tmp_path, matrix, is_full, each_loop):
    planes = np.random.default_rng(0).integers(0, 256, (96, 256), np.uint8)
    path = write_planes(tmp_path / "a.mp4", planes, matrix, is_full)
    y = planes[:64].astype(float)
    u, v = (planes[64:].reshape(2, 32, 128) - 128.0).repeat(2, 1).repeat(2, 2)
    if not is_full:
        y, u, v = (y - 16) * 255 / 219, u * 255 / 224, v * 255 / 224
    of_red, of_blue = SHARES[matrix]
    red, blue = y + 2 * (1 - of_red) * v, y + 2 * (1 - of_blue) * u
    green = (y - of_red * red - of_blue * blue) / (1 - of_red - of_blue)
    (frame,) = same_on_each_path(fl.decode_video, path)
    # Up to three products are truncated.
    assert np.abs(frame - np.stack([red, green, blue], axis=2).clip(0, 255)).max() < 3.05
    np.testing.assert_array_equal(frame, sequential(path)[0])


@pytest.mark.parametrize(
    ("pixels", "size"),
    [
        *(("yuv420p", (34, width)) for width in (6, 18, 66, 134)),
        ("yuv420p", (35, 66)),
        ("yuv420p", (34, 67)),
        ("yuv422p", (34, 70)),
        ("yuv444p", (35, 67)),
        ("yuv420p10le", (34, 70)),
        ("yuva420p", (34, 70)),
        ("gray", (35, 67)),
        ("gbrp12le", (35, 67)),
    ],
)
def test_formats_odd_sizes_and_odd_crops(tmp_path, pixels, size, each_loop):
    path = write_video(tmp_path / "a.mkv", 2, size, "ffv1", pixels=pixels)
    expected, (height, width) = sequential(path), size
    np.testing.assert_array_equal(fl.decode_video(path), expected)
    for top, left, high, wide in [
        (1, 1, height - 2, width - 1),
        (3, 0, 1, 1),
        (4, width - 1, 5, 1),
    ]:
        found = same_on_each_path(clip_of, path, [Window(top, left, high, wide)])
        np.testing.assert_array_equal(found, expected[:, top : top + high, left : left + wide])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation_and_mirroring(tmp_path, degrees, mirrored):
    """PyAV writes a matrix that turns anticlockwise, and then mirrors."""
    stored = sequential(path := write_video(tmp_path / "a.mp4", 3, turn=(degrees, mirrored)))
    expected = np.rot90(stored, degrees // 90, (1, 2))[:, :, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(fl.decode_video(path), expected)
    np.testing.assert_array_equal(clip_of(path, [Window(3, 5, 20, 31)]), expected[:, 3:23, 5:36])
    np.testing.assert_array_equal(clip_of(path, [T.Decode(exif=False)]), stored)


def test_an_oblique_rotation_is_refused(tmp_path):
    with pytest.raises(fl.DataError, match="no multiple of 90"):
        fl.decode_video(write_video(tmp_path / "a.mp4", 3, turn=(30,)))


def test_pixels_that_are_not_square_stay_as_they_are_stored(tmp_path):
    path = write_video(tmp_path / "a.mp4", 3, sample_aspect_ratio=Fraction(4, 3))
    with av.open(str(path)) as file:
        assert file.streams.video[0].sample_aspect_ratio == Fraction(4, 3)
    np.testing.assert_array_equal(fl.decode_video(path), sequential(path))


def test_grey_is_pillows(tmp_path):
    frames = sequential(path := write_video(tmp_path / "a.mp4", 3))
    expected = np.stack([Image.fromarray(frame).convert("L") for frame in frames])[..., None]
    np.testing.assert_array_equal(fl.decode_video(path, mode="L"), expected)
    np.testing.assert_array_equal(clip_of(path, [T.Decode(mode="L")]), expected)
    with pytest.raises(ValueError, match="no alpha"):
        clip_of(path, [T.Decode(mode="RGBA")])
