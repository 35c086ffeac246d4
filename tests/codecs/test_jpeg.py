"""The native decoder against Pillow, bit for bit."""

import re
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline._backends import cpu
from feedline.transforms import Decode, Transform
from support.images import encode, picture, reference
from support.paths import on_each_path
from support.progressive import SCRIPTS, blocks_of, write


class Window(Transform):
    def __init__(self, top, left, height, width):
        self.window = top, left, height, width

    def edit(self, plan, rng):
        plan.crop(*self.window)


@pytest.fixture
def native_only(monkeypatch):
    """Without this, a decoder that left everything to Pillow would pass."""
    monkeypatch.setattr(cpu, "_render_with_pillow", None)


def decode_window(data, window, mode="RGB"):
    return fl.apply([Decode(mode), Window(*window)], data, layout="NHWC")


def as_440(data):
    """Relabels a 4:2:2 stream, which has the same blocks in an MCU, as 4:4:0."""
    at = data.index(b"\xff\xc0")
    height, width = struct.unpack_from(">HH", data, at + 5)
    frame = struct.pack(">HHBBB", width, height, 3, 1, 0x12)
    return data[: at + 5] + frame + data[at + 12 :]


@st.composite
def jpegs(draw):
    height, width = draw(st.integers(1, 150)), draw(st.integers(5, 400))
    sampling = draw(st.sampled_from(["grey", "4:4:4", "4:2:2", "4:2:0", "4:4:0"]))
    options = {
        "quality": draw(st.sampled_from([1, 30, 75, 90, 98, 100])),
        "optimize": draw(st.booleans()) and height * width < 20_000,
        "restart_marker_blocks": draw(st.sampled_from([0, 0, 0, 1, 3, 8, 50])),
        "orientation": draw(st.sampled_from([None, *range(1, 9)])),
    }
    pixels = picture(height, width, draw(st.integers(0, 99)), 1 if sampling == "grey" else 3)
    if sampling == "4:4:0":
        return as_440(encode(pixels, subsampling="4:2:2", **options))
    options["progressive"] = draw(st.booleans()) and height * width < 20_000
    return encode(pixels, **options, **({} if sampling == "grey" else {"subsampling": sampling}))


@settings(max_examples=400)
@given(jpegs(), st.sampled_from(["RGB", "RGB", "L", "RGBA"]), st.randoms(use_true_random=True))
def test_any_window_equals_pillows(each_path, native_only, data, mode, random):
    expected = reference(data, mode)
    np.testing.assert_array_equal(fl.decode(data, mode=mode), expected)
    for _ in range(4):
        (top, bottom), (left, right) = (
            sorted(random.sample(range(side + 1), 2)) for side in expected.shape[:2]
        )
        window = decode_window(data, (top, left, bottom - top, right - left), mode)
        np.testing.assert_array_equal(window, expected[top:bottom, left:right])


@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_every_small_size(each_path, subsampling):
    for height in (1, 2, 3, 8, 9, 16, 17):
        for width in range(1, 35):
            data = encode(picture(height, width, width), subsampling=subsampling, quality=95)
            np.testing.assert_array_equal(fl.decode(data), reference(data))


def test_extreme_contrast(each_path, native_only):
    pixels = np.random.default_rng(0).choice(np.uint8([0, 255]), (64, 200, 3))
    for quality in (1, 10, 50, 100):
        data = encode(pixels, quality=quality, subsampling=0)
        np.testing.assert_array_equal(fl.decode(data), reference(data))


def test_flat_image_whose_marks_lie_rows_apart(each_path, native_only):
    pixels = np.full((600, 100, 3), 90, np.uint8)
    pixels[300:340, 20:50] = picture(40, 30)
    data = encode(pixels, optimize=True)
    window = decode_window(data, (290, 17, 70, 40))
    np.testing.assert_array_equal(window, reference(data)[290:360, 17:57])


def test_every_photo(each_path, photos):
    for path in photos:
        np.testing.assert_array_equal(fl.decode(path), reference(path), err_msg=str(path))


def test_orientation_in_xmp(native_only):
    data = encode(picture(20, 30), xmp=b'<x tiff:Orientation="6"/>')
    assert fl.decode(data).shape == (30, 20, 3)
    np.testing.assert_array_equal(fl.decode(data), reference(data))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data + b"bytes after the end",
        lambda data: data[:-2] + b"stray" + data[-2:],
        lambda data: data[:-2] + b"\xff\xff\xff" + data[-2:],
        lambda data: data[:2] + b"\xff\xfe\x00\x04\xff\xd9" + data[2:],
    ],
)
def test_harmless_oddities_stay_native(native_only, change):
    data = encode(picture(33, 47))
    np.testing.assert_array_equal(fl.decode(change(data)), reference(data))


@pytest.mark.parametrize("progressive", [False, True])
def test_other_jpegs_go_to_pillow(progressive):
    data = encode(picture(33, 47), orientation=8, keep_rgb=True, progressive=progressive)
    np.testing.assert_array_equal(fl.decode(data), reference(data))


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
@pytest.mark.parametrize("restarts", [0, 4])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_cut_is_found_outside_the_window(ending, restarts, progressive):
    data = encode(picture(200, 200), restart_marker_blocks=restarts, progressive=progressive)
    with pytest.raises(fl.DataError, match="truncated"):
        decode_window(data[: len(data) * 3 // 4] + ending, (0, 0, 8, 8))


def damaged_jpegs():
    rng = np.random.default_rng(1)
    for trial in range(600):
        options = {"restart_marker_blocks": trial % 3, "progressive": trial % 2}
        data = bytearray(encode(picture(40, 56, trial % 5), **options))
        for at in rng.integers(0, len(data), rng.integers(1, 4)):
            data[at] = rng.integers(256)
        yield data


def test_damage_gives_an_error_or_the_same_pixels_on_each_path():
    def outcome(data):
        try:
            return fl.decode(data, max_pixels=10**6).tobytes()
        except fl.DataError as error:
            return str(error)

    outcomes = set()
    for data in damaged_jpegs():
        (result,) = set(on_each_path(outcome, data).values())
        outcomes.add(type(result))
    assert outcomes == {bytes, str}


def test_damage_is_judged_alike_inside_the_window_and_outside(each_path):
    for data in damaged_jpegs():
        try:
            whole = fl.decode(data, max_pixels=10**6)
        except fl.DataError as error:
            with pytest.raises(fl.DataError, match=re.escape(str(error))):
                fl.apply([Decode(max_pixels=10**6), Window(0, 0, 1, 1)], data)
        else:
            height, width = -(-whole.shape[0] // 2), whole.shape[1]
            np.testing.assert_array_equal(
                decode_window(data, (0, 0, height, width)), whole[:height]
            )


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("sampling", [(1, 1), (2, 1), (1, 2), (2, 2)])
def test_any_order_of_scans(each_path, native_only, script, sampling):
    for seed, restarts in enumerate([0, 1, 5]):
        data = write(blocks_of(23, 37, sampling, seed), SCRIPTS[script], restarts)
        expected = reference(data)
        np.testing.assert_array_equal(fl.decode(data), expected)
        np.testing.assert_array_equal(decode_window(data, (17, 18, 5, 9)), expected[17:22, 18:27])


@pytest.mark.parametrize(
    "change",
    [
        lambda script: script[:1],
        lambda script: script[:-1],
        lambda script: [script[1], script[0], *script[2:]],
        lambda script: [*script, script[-1]],
    ],
    ids=["only DC", "no last bit", "AC first", "a scan twice"],
)
def test_missing_or_misplaced_scans_give_pillows_pixels(change):
    data = write(blocks_of(40, 40, (2, 2), 0), change(SCRIPTS["bit by bit"]))
    np.testing.assert_array_equal(fl.decode(data), reference(data))


def test_long_runs_of_empty_blocks_across_marks(each_path, native_only, tmp_path):
    pixels = np.full((1600, 1600, 1), 90, np.uint8)
    pixels[1400:1500, :400] = picture(100, 400, channels=1)
    (tmp_path / "flat").mkdir()
    (tmp_path / "flat/0.jpg").write_bytes(data := encode(pixels, progressive=True, quality=95))
    source, recipe = fl.ImageFolder(tmp_path / "flat"), [Window(1390, 5, 40, 50)]
    for hit_rate in (0, 1):
        with fl.Loader(source, recipe, batch_size=1, layout="NHWC", cache_dir=tmp_path) as loader:
            (batch,) = loader
            np.testing.assert_array_equal(batch["image"][0], reference(data)[1390:1430, 5:55])
            assert loader.stats().marks_hit_rate == hit_rate


@pytest.mark.parametrize("options", [{}, {"keep_rgb": True}], ids=["native", "Pillow"])
@pytest.mark.parametrize("truncated", [False, True])
def test_too_many_scans_are_refused(options, truncated):
    data = encode(picture(16, 16), progressive=True, **options)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    with pytest.raises(fl.DataError, match=r"has 3\d\d scans.*limit is 256"):
        fl.apply([Decode(truncated=truncated)], data[:-2] + 300 * last_scan + data[-2:])


def test_scans_within_metadata_do_not_count():
    data = encode(picture(16, 16), keep_rgb=True, comment=300 * b"\xff\xda\x00\x02")
    np.testing.assert_array_equal(fl.decode(data + 300 * data), reference(data))


@pytest.mark.parametrize("frame", [b"\xff\xc0", b"\xff\xc2"])
def test_a_small_file_that_claims_a_huge_picture(native_only, frame):
    data = encode(picture(16, 16), progressive=frame == b"\xff\xc2")
    at = data.index(frame) + 5
    data = data[:at] + struct.pack(">HH", 60_000, 60_000) + data[at + 4 :]
    with pytest.raises(fl.DataError, match="pixels"):
        fl.decode(data)
    with pytest.raises(fl.DataError, match="ends before its picture"):
        fl.apply([Decode(max_pixels=2**40), Window(0, 0, 8, 8)], data)
