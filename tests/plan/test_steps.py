"""The primitive steps against Pillow, and against their formulas in plain floating point."""

import colorsys

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

from feedline._backends.cpu import render
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.images import RawImages
from feedline._plan.ops import Border, Enhancement, HueSpace, Levels, Sampling, WarpKernel
from feedline._plan.output import PIXELS
from feedline._plan.plan import Plan
from feedline._runtime.buffers import BufferPool
from feedline._runtime.workers import Workers
from support.images import from_pillow, picture, to_pillow

pytestmark = pytest.mark.usefixtures("each_path")

SIZES = [(1, 1), (2, 3), (33, 31), (40, 150)]


def run(pixels, edit):
    images = RawImages.pack([pixels])
    plan = Plan._of_images(images.heights, images.widths, images.channels)
    edit(plan)
    target = OutputBuffer(plan._finish(), PIXELS, BufferPool())
    render(images, [target], Workers())
    return target.image(0).astype(int)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("horizon", [(0, 0), (0.002, -0.004), (-0.03, 0.0007)])
@pytest.mark.parametrize(
    ("kernel", "resample"),
    [(WarpKernel.NEAREST, 0), (WarpKernel.LINEAR, 2), (WarpKernel.SHARPER_CUBIC, 3)],
)
def test_a_warp_is_within_a_level_of_pillows(size, horizon, kernel, resample):
    pixels, entries = picture(*size), [0.9137, 0.3071, -3.1013, -0.2093, 1.1041, -1.7309, *horizon]
    expected = to_pillow(pixels).transform(
        (140, 50), Image.Transform.PERSPECTIVE, entries, resample, fillcolor=(1, 2, 3)
    )
    maps = np.reshape([*entries, 1], (1, 3, 3))
    ours = run(pixels, lambda plan: plan.warp(maps, Sampling(kernel), (1, 2, 3), size=(50, 140)))
    difference = np.abs(ours - from_pillow(expected))
    assert difference.max() <= (kernel != WarpKernel.NEAREST)
    assert difference.mean() < 0.002


def keys_cubic(x):
    x = np.abs(x)
    return np.where(x < 1, 1.25 * x**3 - 2.25 * x**2 + 1, -0.75 * (x**3 - 5 * x**2 + 8 * x - 4))


@pytest.mark.parametrize(
    ("kernel", "reach", "weigh"),
    [
        (WarpKernel.LINEAR, 1, lambda x: 1 - np.abs(x)),
        (WarpKernel.CUBIC, 2, keys_cubic),
        (WarpKernel.LANCZOS4, 4, lambda x: np.sinc(x) * np.sinc(x / 4)),
    ],
)
def test_a_warp_can_sample_as_opencv_does(kernel, reach, weigh):
    pixels = picture(30, 37)
    matrix = np.array([[1.3137, 0.4071, -14.1013], [-0.4093, 1.6041, -3.7309], [0, 0, 1]])
    y, x = np.mgrid[:30, :37] + 0.5
    u, v = (np.rint((a * x + b * y + c - 0.5) * 32) / 32 for a, b, c in matrix[:2])
    framed = np.pad(pixels, [(99, 99), (99, 99), (0, 0)], constant_values=200)
    total = weights = 0
    for row in np.floor(v).astype(int) + np.arange(1 - reach, reach + 1)[:, None, None]:
        for column in np.floor(u).astype(int) + np.arange(1 - reach, reach + 1)[:, None, None]:
            weight = (weigh(row - v) * weigh(column - u))[..., None]
            total, weights = total + weight * framed[row + 99, column + 99], weights + weight
    sampling = Sampling(kernel, soft_edge=True, coarse=True, truncates=False)
    ours = run(pixels, lambda plan: plan.warp(matrix[None], sampling, (200,)))
    assert np.abs(ours - (total / weights).clip(0, 255)).max() < 0.501


def test_a_warp_survives_positions_beyond_any_integer():
    maps = np.array([[[1e300, 0, -1e300], [0, -1e30, 0], [-2, 0, 1]]])
    assert (run(picture(9, 9), lambda p: p.warp(maps, Sampling(WarpKernel.CUBIC), (7,))) == 7).all()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("quality", Enhancement)
def test_enhancing_equals_pillows(size, channels, quality):
    pixels = picture(*size, channels=channels)
    enhancer = getattr(ImageEnhance, quality.name.title().replace("Saturation", "Color"))
    for factor in (0, 0.37, 1, 1.83):
        np.testing.assert_array_equal(
            run(pixels, lambda plan, factor=factor: plan.enhance(quality, factor)),
            from_pillow(enhancer(to_pillow(pixels)).enhance(factor)),
        )


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("divisor", [1, 3, 255])
def test_levels_equal_pillows(size, divisor):
    pixels = picture(*size) // divisor
    for levels, theirs in zip(Levels, [ImageOps.autocontrast, ImageOps.equalize], strict=True):
        np.testing.assert_array_equal(
            run(pixels, lambda plan, levels=levels: plan.adjust_levels(levels)),
            from_pillow(theirs(to_pillow(pixels))),
        )


def test_tables_are_chosen_by_row_and_colour_and_spare_alpha():
    rng = np.random.default_rng(0)
    pixels, tables = (rng.integers(0, 256, shape, np.uint8) for shape in [(40, 45, 4), (2, 3, 256)])
    ours = run(pixels, lambda plan: (plan.look_up(tables, 1), plan.look_up(tables[0], 2)))
    np.testing.assert_array_equal(ours[..., :3], tables[0, 2][tables[1, range(3), pixels[..., :3]]])
    np.testing.assert_array_equal(ours[..., 3], pixels[..., 3])


def test_a_color_matrix_weighs_and_clips():
    pixels, matrix = picture(20, 35), np.random.default_rng(0).normal(0.3, 0.5, (3, 4))
    expected = (pixels @ matrix[:, :3].T + matrix[:, 3]).clip(0, 255)
    ours = run(pixels, lambda plan: plan.color_matrix(matrix + np.array([0, 0, 0, 0.5])))
    assert np.abs(ours - expected).max() < 0.501


def test_hue_equals_pillows_for_every_colour():
    every = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    hue, *others = to_pillow(every).convert("HSV").split()
    expected = Image.merge("HSV", [hue.point(lambda h: (h - 37) % 256), *others]).convert("RGB")
    turn = lambda plan: plan.shift_hue(HueSpace.BYTE_HSV, -37)  # noqa: E731
    for top in range(0, 4096, 512):
        part = expected.crop((0, top, 4096, top + 512))
        assert np.array_equal(run(every[top : top + 512], turn), from_pillow(part))


def test_float_hsv_turns_and_saturates():
    def change(rgb):
        hue, saturation, value = colorsys.rgb_to_hsv(*rgb.astype(float))
        return colorsys.hsv_to_rgb((hue - 100 / 360) % 1, min(saturation * 1.6, 1), value)

    pixels = picture(30, 40)
    ours = run(pixels, lambda plan: plan.shift_hue(HueSpace.FLOAT_HSV, -100, 1.6))
    assert np.abs(ours - np.apply_along_axis(change, 2, pixels)).max() < 0.501


def test_byte_hls_adds_and_clamps():
    def change(rgb):
        exact = np.multiply(colorsys.rgb_to_hls(*rgb / 255), scale).round(6)
        whole = np.floor(exact + 0.5)
        whole[1] = np.rint(exact[1])
        return colorsys.hls_to_rgb(*(whole + np.array([25, -20, 40])).clip(0, scale) / scale)

    pixels, scale = picture(30, 40), np.array([180, 255, 255])
    ours = run(pixels, lambda plan: plan.shift_hue(HueSpace.BYTE_HLS, 25, 40, -20))
    wrong = np.abs(ours - 255 * np.apply_along_axis(change, 2, pixels)).max(axis=2) > 0.501
    assert wrong.mean() < 0.005  # a hue halfway between two steps may go to either


@pytest.mark.parametrize("size", SIZES)
def test_blurs_are_rounded_once(size):
    pixels = picture(*size)
    gaussian = ndimage.gaussian_filter(pixels / 1, (1.3, 1.3, 0), mode="mirror", radius=(2, 11, 0))
    box = ndimage.uniform_filter(pixels / 1, (3, 5, 1), mode="nearest")
    assert (
        np.abs(run(pixels, lambda p: p.blur(11, 2, 1.3, Border.REFLECT)) - gaussian).max() < 0.501
    )
    assert np.abs(run(pixels, lambda p: p.blur(2, 1, 0, Border.EDGE)) - box).max() < 0.501


@pytest.mark.parametrize("corner", [(0, 0), (4, 9), (12, 22), (25, 40)])
def test_a_crop_of_a_padded_image_may_hold_any_part_of_it(corner):
    pixels, (top, left) = picture(15, 20), corner

    def edit(plan):
        plan.pad([20, 10, 8, 9], fill=(9,))
        plan.crop(np.array([top]), np.array([left]), 8, 8)

    padded = np.pad(pixels, [(10, 9), (20, 8), (0, 0)], constant_values=9)
    np.testing.assert_array_equal(run(pixels, edit), padded[top : top + 8, left : left + 8])


@pytest.mark.parametrize("kernel", [WarpKernel.NEAREST, WarpKernel.LINEAR])
@pytest.mark.parametrize("as_opencv", [False, True])
@pytest.mark.parametrize("scales", [(0.3, 0.7), (1, 1), (2.1, -0.6), (-0.9, 3), (1e12, 0)])
def test_a_warp_that_only_scales_and_shifts_has_the_general_ones_bytes(kernel, as_opencv, scales):
    def warped(shear):
        maps = np.array([[[scales[0], shear, 40.3], [0, scales[1], 20.6], [0, 0, 1]]])
        maps[0, :2, 2] -= np.multiply(scales, 60)
        sampling = Sampling(kernel, as_opencv, as_opencv, not as_opencv)
        return run(
            picture(70, 90), lambda plan: plan.warp(maps, sampling, (1, 2, 3), size=(131, 270))
        )

    np.testing.assert_array_equal(warped(0), warped(1e-300))
