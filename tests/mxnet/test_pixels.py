"""Decoding, resizing and warping against OpenCV itself, and the order of the steps."""

import numpy as np
import pytest
from PIL import Image

from feedline.compat import mxnet as mx
from support.images import encode, picture
from support.mxnet import coordinates, first_batch, flat, pack_images
from support.paths import same_on_each_path

cv2 = pytest.importorskip("cv2")


def hwc(data):
    return data.transpose(0, 2, 3, 1).astype(int)


def stretched(path, size, count, method):
    data, _ = first_batch(path, (3, *size), count, mx.io.ImageDetRecordIter, inter_method=method)
    return hwc(data)


@pytest.fixture(scope="module")
def harsh(tmp_path_factory):
    """Black and white noise shows any clipping or rounding between the two passes."""
    rng = np.random.default_rng(0)
    sizes = [(48, 64), (24, 32), (1, 1), (3, 200), (24, 77), (130, 32), (17, 19), (301, 457)]
    images = [picture(*size, seed) for seed, size in enumerate(sizes)]
    images += [rng.choice([0, 255], (*size, 3)).astype(np.uint8) for size in sizes]
    path = tmp_path_factory.mktemp("harsh") / "a.rec"
    return images, pack_images(path, images, [[2, 5]] * len(images))


@pytest.mark.parametrize("size", [(24, 32), (37, 9), (100, 131)])
@pytest.mark.parametrize("method", range(5))
def test_resizing(harsh, method, size, each_path):
    images, path = harsh
    for got, image in zip(stretched(path, size, len(images), method), images, strict=True):
        error = np.abs(got - cv2.resize(image, size[::-1], interpolation=method))
        assert error.max() <= (1 if method else 0), image.shape
        assert error.mean() <= 0.3


@pytest.mark.parametrize("method", [0, 3])
def test_ties_fall_as_in_opencv(tmp_path, method):
    images = [picture(3, width, width) for width in range(2, 60)]
    path = pack_images(tmp_path / "a.rec", images, [[2, 5]] * len(images))
    for width in range(40, 100, 3):
        wanted = [cv2.resize(image, (width, 4), interpolation=method) for image in images]
        assert np.abs(stretched(path, (4, width), len(images), method) - wanted).max() <= 1


@pytest.mark.parametrize("method", range(5))
def test_the_paths_give_the_same_bytes(harsh, method):
    images, path = harsh
    for size in [(29, 43), (70, 130)]:
        same_on_each_path(stretched, path, size, len(images), method)


def test_the_random_method_is_each_of_the_five(tmp_path):
    image = picture(40, 50)
    results = stretched(pack_images(tmp_path / "a.rec", [image], [[2, 5]]), (17, 23), 500, 10)
    wanted = np.array([cv2.resize(image, (23, 17), interpolation=method) for method in range(5)])
    errors = np.abs(results[:, None] - wanted).max(axis=(2, 3, 4))
    assert errors.min(axis=1).max() <= 1
    assert np.bincount(errors.argmin(axis=1), minlength=5).min() > 70


@pytest.mark.parametrize(("method", "most"), [(0, 0), (1, 1), (2, 1), (3, 1), (4, 1)])
def test_a_quarter_turn_comes_out_one_row_low(tmp_path, method, most):
    image = picture(20, 20)
    path = pack_images(tmp_path / "a.rec", [image])
    got = hwc(first_batch(path, (3, 20, 20), rotate=90, inter_method=method, fill_value=9)[0])[0]
    assert np.abs(got[0] - 9).max() <= most
    assert np.abs(got[1:] - np.rot90(image)[:-1]).max() <= most


@pytest.mark.parametrize("options", [{"subsampling": 2}, {"subsampling": 0}, {"progressive": True}])
def test_grey_is_a_jpegs_y_plane(tmp_path, options):
    file = encode(picture(31, 45) // 128 * 255, **options)
    want = cv2.imdecode(np.frombuffer(file, np.uint8), 0)
    got, _ = first_batch(pack_images(tmp_path / "a.rec", [file]), (1, 20, 22))
    np.testing.assert_array_equal(got[0, 0], want[5:25, 11:33])


@pytest.mark.parametrize("flag", [0, 1])
def test_png_and_cmyk_decode_as_in_opencv(tmp_path, flag):
    inks = Image.fromarray(picture(20, 30, channels=4), "RGBA").tobytes()
    Image.frombytes("CMYK", (30, 20), inks).save(tmp_path / "a.jpg")
    for file in [encode(picture(20, 30), "PNG"), (tmp_path / "a.jpg").read_bytes()]:
        want = cv2.imdecode(np.frombuffer(file, np.uint8), flag).reshape(20, 30, -1)
        error = np.abs(mx.image.imdecode(file, flag, to_rgb=False).asnumpy() - want.astype(int))
        assert error.max() <= 1 - flag
        assert error.mean() < 0.02


def test_only_a_jpeg_is_turned_upright(tmp_path):
    image = picture(16, 24)
    jpeg, png = (encode(image, format, orientation=6) for format in ("JPEG", "PNG"))
    got = hwc(first_batch(pack_images(tmp_path / "a.rec", [png]), (3, 16, 24), aug_seq="")[0])
    np.testing.assert_array_equal(got[0], image)
    got = hwc(first_batch(pack_images(tmp_path / "b.rec", [jpeg]), (3, 24, 16), aug_seq="")[0])
    np.testing.assert_array_equal(got[0], np.rot90(mx.image.imdecode(jpeg).asnumpy(), -1))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_four_channels_need_alpha(tmp_path, format):
    path = pack_images(tmp_path / "a.rec", [flat((1, 2, 3))], format=format)
    with pytest.raises(mx.MXNetError, match=r"a\.rec, record 0: it has no alpha"):
        first_batch(path, (4, 8, 8))


def test_each_listed_augmenter_runs(tmp_path):
    path = pack_images(tmp_path / "a.rec", [flat((100, 100, 100))])
    data, _ = first_batch(path, (3, 8, 8), 500, brightness=0.4, aug_seq="aug_default,aug_default")
    assert data.min() < 50 and data.max() > 160


def test_the_mean_image_is_subtracted_before_mirroring(tmp_path):
    path = pack_images(tmp_path / "a.rec", [picture(8, 9)])
    settings = {"mean_img": tmp_path / "mean.nd", "rand_mirror": True}
    data, _ = first_batch(path, (3, 8, 9), 20, max_random_contrast=0.3, std_g=2, **settings)
    assert np.abs(data).max() < 1e-4
    data, _ = first_batch(path, (3, 8, 9), 20, dtype="int8", **settings)
    assert data.dtype == np.int8 and not data.any()


SSD = {
    "rand_mirror_prob": 0.5,
    "rand_pad_prob": 0.5,
    "max_pad_scale": 3,
    "fill_value": 0,
    "rand_crop_prob": 0.8,
    "num_crop_sampler": 2,
    "min_crop_scales": 0.3,
    "min_crop_aspect_ratios": 0.5,
    "max_crop_aspect_ratios": 2,
    "inter_method": 0,
}


@pytest.mark.parametrize("mode", ["center", "overlap"])
def test_boxes_follow_their_pixels(tmp_path, mode):
    image = flat((0, 0, 0), 120, 160)
    image[24:72, 16:64, 0] = image[60:108, 96:144, 1] = 255
    label = [3, 6, 77, 0, 0.1, 0.2, 0.4, 0.6, 50, 1, 0.6, 0.5, 0.9, 0.9, 51]
    path = pack_images(tmp_path / "a.rec", [image], [label])
    data, rows = first_batch(
        path, (3, 64, 64), 200, mx.io.ImageDetRecordIter, crop_emit_mode=mode, **SSD
    )
    assert set(rows[:, 3]) == {9, 15}
    for pixels, row in zip(data, rows, strict=True):
        assert row[4:7].tolist() == [3, 6, 77] and (row[4 + int(row[3]) :] == -1).all()
        for kind, *box, extra in row[7 : 4 + int(row[3])].reshape(-1, 6):
            y, x = pixels[int(kind)].nonzero()
            assert extra == 50 + kind
            seen = np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])
            assert np.abs(seen - 64 * np.array(box)).max() < 5


def test_borders_are_not_recoloured_and_may_fill_the_window(tmp_path):
    path = pack_images(tmp_path / "a.rec", [coordinates(30, 40)], [[2, 5]])
    settings = SSD | {"fill_value": 127, "rand_pad_prob": 1, "max_pad_scale": 6}
    settings |= {"max_random_contrast": 0.2, "random_contrast_prob": 1}
    data, _ = first_batch(path, (3, 16, 16), 300, mx.io.ImageDetRecordIter, **settings)
    blue = data[:, 2]
    assert ((blue == 127) | (blue >= 204)).all()
    assert 0 < (data == 127).all(axis=(1, 2, 3)).sum() < 150


@pytest.mark.parametrize("bound", ["overlaps", "sample_coverages", "object_coverages"])
def test_a_sampler_keeps_its_bounds(tmp_path, bound):
    path = pack_images(tmp_path / "a.rec", [coordinates(250, 250)], [[2, 5, 0, 0.2, 0.2, 0.8, 0.8]])
    settings = {f"min_crop_{bound}": 0.5, f"max_crop_{bound}": 0.6, "max_crop_trials": 500}
    _, rows = first_batch(
        path,
        (3, 250, 250),
        40,
        mx.io.ImageDetRecordIter,
        rand_crop_prob=1,
        resize_mode="shrink",
        **settings,
    )
    window = rows[:, 1] * rows[:, 2] / 250**2
    shared = (rows[:, 9] - rows[:, 7]) * (rows[:, 10] - rows[:, 8]) * window
    whole = {"overlaps": window + 0.36 - shared, "sample_coverages": window}.get(bound, 0.36)
    # Sizes are truncated to whole pixels.
    assert (shared / whole).min() > 0.49 and (shared / whole).max() < 0.601
