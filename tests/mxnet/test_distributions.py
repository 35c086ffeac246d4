"""Against the means, deviations and ranges measured on MXNet 1.9.1, from 10,000 samples each."""

import colorsys

import numpy as np
import pytest

from feedline.compat import mxnet as mx
from support.mxnet import coordinates, first_batch, flat, pack_images

SAMPLES = 10_000


@pytest.fixture
def sample(tmp_path):
    def sample(image, size, label=None, count=SAMPLES, **arguments):
        # Baseline JPEG keeps this quick. These pictures are smooth enough to survive it.
        path = pack_images(
            tmp_path / "a.rec", [image], [label or 0], "JPEG", quality=100, subsampling=0
        )
        kind = mx.io.ImageDetRecordIter if label else mx.io.ImageRecordIter
        return first_batch(path, (3, *size), count, kind, **arguments)

    return sample


@pytest.fixture
def colours(sample):
    def colours(colour, label=None, **arguments):
        return sample(flat(colour, 1, 1), (1, 1), label, **arguments)[0].reshape(-1, 3).T

    return colours


def assert_like(values, mean, deviation, least=None, most=None, slack=0.0):
    """`slack` is how closely the ends of the range can be measured and reached."""
    assert abs(values.mean() - mean) <= 0.06 * deviation
    assert values.std() == pytest.approx(deviation, rel=0.05)
    if least is not None:
        assert (values.min(), values.max()) == pytest.approx((least, most), abs=slack)


def assert_fraction(chosen, fraction):
    assert chosen.mean() == pytest.approx(fraction, abs=0.025)


def ramp(height, width, axis):
    """Grey, which JPEG keeps to within one level, at 2 or 5 levels to a pixel."""
    step = 5 if (height, width)[axis] <= 50 else 2
    return np.repeat(coordinates(height, width)[..., 1 - axis, None] * step, 3, axis=2)


def places(sample, size, shape, **arguments):
    """The column and the row that each output pixel came from, with the same random numbers."""
    results = []
    for axis in (1, 0):
        data, _ = sample(ramp(*size, axis), shape, dtype="uint8", **arguments)
        results.append(data[:, 0] / np.float32(5 if size[axis] <= 50 else 2))
    return results


def test_crop_position_and_mirror(sample):
    x, y = np.rint(places(sample, (40, 48), (8, 8), rand_crop=True, rand_mirror=True))
    assert_like(x[:, 0].min(axis=1), 20.07, 11.82, 0, 40)
    assert_like(y[:, 0, 0], 16.08, 9.50, 0, 32)
    assert_fraction(x[:, 0, 0] > x[:, 0, -1], 0.5)


def window_sizes(tmp_path, size, shape, **arguments):
    """Exact, since the nearest method reaches both ends of a window that it enlarges."""
    path = pack_images(tmp_path / "a.rec", [coordinates(*size)], format="BMP")
    iterator = mx.io.ImageRecordUInt8Iter(
        path_imgrec=path, data_shape=(3, *shape), batch_size=500, inter_method=0, **arguments
    )
    spans = []
    for _ in range(SAMPLES // 500):
        iterator.reset()
        spans.append(np.ptp(np.asarray(iterator.next().data[0])[:, :2], axis=(2, 3)))
    return np.concatenate(spans).T + 1.0


RESIZED_CROP = {
    "random_resized_crop": True,
    "min_random_area": 0.08,
    "min_aspect_ratio": 0.75,
    "max_aspect_ratio": 4 / 3,
}


def test_resized_crop(tmp_path):
    width, height = window_sizes(tmp_path, (48, 64), (48, 64), **RESIZED_CROP)
    assert_like(width * height / (48 * 64), 0.438, 0.219, 0.077, 1, slack=0.005)
    assert_like(np.log(width / height), 0.031, 0.164, -0.32, 0.32, slack=0.03)


def test_resized_crop_falls_back(tmp_path):
    width, height = window_sizes(tmp_path, (24, 96), (24, 40), **RESIZED_CROP)
    assert_fraction(width == 40, 0.107)
    assert_like((width * height / (24 * 96))[width < 40], 0.177, 0.062, 0.078, 0.333, slack=0.006)


def test_crop_size(tmp_path):
    width, height = window_sizes(tmp_path, (40, 40), (32, 32), min_crop_size=16, max_crop_size=32)
    assert (width == height).all()
    assert_like(width, 23.99, 4.90, 16, 32)


def warps(sample, **arguments):
    """Each sample's matrix, from a plane fitted to where its pixels came from."""
    y, x = np.mgrid[:16, :16].reshape(2, -1)
    fit = np.linalg.pinv(np.stack([x, y, np.ones_like(x)]))[:, :2]
    sources = places(sample, (48, 48), (16, 16), count=5000, **arguments)
    return np.linalg.inv(np.stack([axis.reshape(-1, 256) @ fit for axis in sources], axis=1))


def test_rotation(sample):
    maps = warps(sample, max_rotate_angle=10)
    degrees = np.degrees(np.arctan2(maps[:, 0, 1], maps[:, 0, 0]))
    assert np.abs(degrees - np.rint(degrees)).max() < 0.3
    assert_like(np.rint(degrees), -0.16, 6.05, -10, 10)


def test_rotation_from_a_list(sample):
    maps = warps(sample, rotate_list="-20,90", rotate=45)
    degrees = np.rint(np.degrees(np.arctan2(maps[:, 0, 1], maps[:, 0, 0])))
    assert set(degrees) == {-20, 90}
    assert_fraction(degrees == 90, 0.5)


def test_shear(sample):
    assert_like(warps(sample, max_shear_ratio=0.1)[:, 0, 1], 0, 0.058, -0.1, 0.1, slack=0.005)


def test_scale_and_aspect(sample):
    maps = warps(sample, min_random_scale=0.6, max_aspect_ratio=0.25)
    across, down = maps[:, 0, 0], maps[:, 1, 1]
    assert_like((across + down) / 2, 0.803, 0.116, 0.6, 1, slack=0.01)
    assert_like(down / across, 0.997, 0.144, 0.75, 1.25, slack=0.02)


GREY, ORANGE = (128, 128, 128), (200, 100, 50)


def test_brightness(colours):
    assert_like(colours((100,) * 3, brightness=0.4)[0], 99.7, 23.0, 60, 140)


@pytest.mark.parametrize("name", ["contrast", "saturation"])
def test_contrast_and_saturation_use_true_luma(colours, name):
    red, _, blue = colours(ORANGE, **{name: 0.4})
    assert_like(red, 199.9, 17.5)
    assert_like(blue, 50.0, 17.1)


def test_colour_steps_come_in_a_random_order(sample):
    image = np.repeat(np.array([[[0], [255]]], np.uint8), 8, axis=1).repeat(3, axis=2)
    data, _ = sample(image, (1, 16), count=2000, brightness=0.5, contrast=0.5)
    black, white = data[:, 0, 0, 0], data[:, 0, 0, -1]
    # Only brightening that comes last can lift black past the middle between it and the mean.
    assert (black > 70).any()
    # Only brightening that comes first is clipped away, whatever its factor.
    unchanged_mean = (np.abs(black + white - 255) <= 1) & (black > 10)
    assert_fraction(unchanged_mean, 0.5 * 0.5 * 0.42)


def test_pca_noise(colours):
    values = colours(GREY, pca_noise=0.1)
    assert_like(values[0], 127.54, 3.18)
    assert np.corrcoef(values)[0, 1:] == pytest.approx([0.986, 0.970], abs=0.005)


def hls(values):
    return np.array([colorsys.rgb_to_hls(*pixel) for pixel in values.T / 255]).T * [
        [180],
        [255],
        [255],
    ]


def test_hue_lightness_and_saturation(colours):
    assert_like(colours(GREY, random_l=50)[0], 127.9, 23.4, 79, 177, slack=1)
    assert_like(hls(colours((50, 200, 50), random_h=36))[0], 59.9, 16.4, 25, 95, slack=1.5)
    assert_fraction(np.rint(hls(colours((200, 50, 50), random_h=36))[0]) == 0, 0.516)
    assert_like(hls(colours((64, 192, 64), random_s=50))[2], 129.2, 23.8, 80, 179, slack=2.5)


def test_normalisation(colours):
    red = colours((100,) * 3, max_random_contrast=0.3, mean_r=40)[0]
    assert_like(red, 60.1, 10.39, 42, 78, slack=0.05)
    values = colours((100,) * 3, max_random_illumination=20, scale=0.5)[0]
    assert_like(values, 49.9, 5.77, 40, 60, slack=0.05)


BOX = [2, 5, 0, 0.3, 0.3, 0.7, 0.7]


def test_expansion(sample):
    _, rows = sample(flat(GREY), (1, 1), BOX, rand_pad_prob=0.5, max_pad_scale=4)
    scale = 0.4 / (rows[:, 9] - rows[:, 7])
    assert_fraction(scale > 1.01, 0.481)
    assert_like(scale[scale > 1.01], 2.54, 0.847, 1.05, 4, slack=0.01)


def test_detection_colours(colours):
    values = colours(GREY, BOX, max_random_illumination=32, random_illumination_prob=0.5)[0]
    assert_like(values, 128.2, 12.8, 97, 159)
    assert_fraction(values == 128, 0.511)
    values = colours((100,) * 3, BOX, max_random_contrast=0.5, random_contrast_prob=1)[0]
    assert_like(values, 100.1, 29.0, 50, 150)
    hues = hls(colours((50, 200, 50), BOX, max_random_hue=18, random_hue_prob=1))[0]
    assert (hues.min(), hues.max()) == pytest.approx((43, 77), abs=1)
    shades = hls(colours((64, 192, 64), BOX, max_random_saturation=32, random_saturation_prob=1))[2]
    assert (shades.min(), shades.max()) == pytest.approx((97, 159), abs=2.5)


@pytest.fixture
def cropped_areas(tmp_path):
    def areas(**arguments):
        iterator = mx.io.ImageDetRecordIter(
            path_imgrec=pack_images(tmp_path / "a.rec", [flat(128, 48, 64)], [BOX], "JPEG"),
            data_shape=(1, 48, 64),
            batch_size=1000,
            prefetch_buffer=0,
            resize_mode="shrink",
            rand_crop_prob=1,
            min_crop_scales=0.3,
            min_crop_aspect_ratios=0.5,
            max_crop_aspect_ratios=2,
            **arguments,
        )
        rows = []
        for _ in range(SAMPLES // 1000):
            iterator.reset()
            rows.extend(iterator.next().label[0].asnumpy())
        return np.prod(np.array(rows)[:, 1:3], axis=1) / (48 * 64)

    return areas


def test_detection_crops(cropped_areas):
    assert_like(cropped_areas(), 0.517, 0.244, 0.08, 0.97, slack=0.01)
    assert_fraction(cropped_areas(min_crop_overlaps=0.7) == 1, 0.927)
    five = cropped_areas(num_crop_sampler=5, min_crop_overlaps=(0.1, 0.3, 0.5, 0.7, 0.9))
    assert_like(five, 0.364, 0.212, 0.08, 0.97, slack=0.01)
    assert_like(cropped_areas(crop_emit_mode="overlap", emit_overlap_thresh=0.9), 0.646, 0.192)
