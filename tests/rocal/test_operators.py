import colorsys

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from feedline.compat.rocal import Pipeline, fn, types
from support.images import picture
from support.rocal import PICTURES, applied, built, difference, samples, write_pngs

SMOOTH = {"interpolation_type": types.TRIANGULAR_INTERPOLATION}
NEAREST = {"interpolation_type": types.NEAREST_NEIGHBOR_INTERPOLATION}


def pillow(image, width, height, filter_=Image.BILINEAR):
    return np.asarray(Image.fromarray(image.astype("u1")).resize((width, height), filter_))


def bilinear(image, width, height):
    planes = torch.from_numpy(image).permute(2, 0, 1)[None]
    resized = torch.nn.functional.interpolate(planes, (height, width), mode="bilinear")
    # Without the noise of floats, so that a tie is a tie.
    return resized[0].permute(1, 2, 0).numpy().round(9)


def window(image, height, width, down, across):
    top, left = round(down * (len(image) - height)), round(across * (image.shape[1] - width))
    return image[top : top + height, left : left + width]


def hsv(image, degrees, factor):
    def shift(pixel):
        h, s, v = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((h + degrees / 360) % 1, min(s * factor, 1), v)

    return np.apply_along_axis(shift, 2, image)


def vignette(image, strength):
    height, width, _ = image.shape
    y, x = np.mgrid[:height, :width]
    distance = np.hypot(y - height / 2, x - width / 2) / (max(height, width) / 2)
    return image * np.exp(-0.25 * strength * distance**2)[..., None]


CORNER = {"crop_pos_x": 0.0, "crop_pos_y": 0.0}
CASES = [
    ("nop", {}, lambda x: x, 0),
    ("copy", {}, lambda x: x, 0),
    ("flip", {}, lambda x: x, 0),
    ("flip", {"horizontal": 1}, lambda x: x[:, ::-1], 0),
    ("flip", {"vertical": 1}, lambda x: x[::-1], 0),
    ("resize", {"resize_width": 20, "resize_height": 14}, lambda x: bilinear(x, 20, 14), 1),
    ("resize", {"resize_x": 20, "resize_y": 14, **SMOOTH}, lambda x: pillow(x, 20, 14), 0),
    (
        "resize",
        {"resize_x": 90, "resize_y": 14, "interpolation_type": types.CUBIC_INTERPOLATION},
        lambda x: pillow(x, 90, 14, Image.BICUBIC),
        0,
    ),
    ("centre_crop", {}, lambda x: x, 0),
    ("center_crop", {"crop": [2, 20, 30]}, lambda x: window(x, 20, 30, 0.5, 0.5), 0),
    ("crop", {"crop_h": 20, "crop_w": 30}, lambda x: window(x, 20, 30, 0.5, 0.5), 0),
    (
        "crop",
        {"crop": (9, 8), "crop_pos_x": 1, "crop_pos_y": 0.25},
        lambda x: window(x, 9, 8, 0.25, 1),
        0,
    ),
    ("crop", {"crop": (45, 50), **CORNER}, lambda x: x[:45, :50], 0),
    (
        "crop_mirror_normalize",
        {"crop": (20, 30), "mean": [28], "std": [0.7], **CORNER},
        lambda x: (x[:20, 29::-1] - 28) / 0.7,
        0.501,
    ),
    (
        "resize_mirror_normalize",
        {"resize_width": 20, "resize_height": 14, "mean": [1, 2, 3], "std": [2, 2, 2], **SMOOTH},
        lambda x: (pillow(x, 20, 14)[:, ::-1] - [1.0, 2, 3]) / 2,
        0.5,
    ),
    (
        "resize_crop_mirror",
        {"resize_width": 20, "resize_height": 14, "crop_w": 30, "crop_h": 10},
        lambda x: bilinear(x[:10, :30], 20, 14)[:, ::-1],
        1,
    ),
    (
        "roi_resize",
        {
            "resize_x": 8,
            "resize_y": 9,
            "roi_w": 20,
            "roi_h": 25,
            "roi_pos_x": 7,
            "roi_pos_y": 3,
            **SMOOTH,
        },
        lambda x: pillow(x[3:28, 7:27], 8, 9),
        0,
    ),
    ("brightness", {"brightness": 1.9, "brightness_shift": 20}, lambda x: x * 1.9 + 20, 0.501),
    ("brightness_fixed", {"brightness_shift": -30}, lambda x: x - 30, 0),
    ("contrast", {"contrast": 1.5, "contrast_center": 80.0}, lambda x: (x - 80) * 1.5 + 80, 0.5),
    ("exposure", {}, lambda x: x * 2**0.5, 0.501),
    ("gamma_correction", {}, lambda x: np.floor(255 * (x / 255) ** 0.5), 0),
    ("color_temp", {"adjustment_value": 70}, lambda x: x + np.array([70, 0, -70]), 0),
    ("hue", {"hue": -150.9}, lambda x: hsv(x, -150, 1), 0.51),
    ("saturation", {"saturation": 1.7}, lambda x: hsv(x, 0, 1.7), 0.51),
    (
        "color_twist",
        {"brightness": 0.8, "contrast": 10.0, "hue": 100.0, "saturation": 0.25},
        lambda x: hsv(x, 100, 0.25) * 0.8 + 10,
        1,
    ),
    (
        "blur",
        {"window_size": 5},
        lambda x: ndimage.uniform_filter(x, (5, 5, 1), mode="nearest"),
        0.51,
    ),
    ("vignette", {"vignette": 3}, lambda x: vignette(x, 3), 0.51),
    ("rotate", {"angle": 180}, lambda x: x[::-1, ::-1], 0),
    ("rotate", {"angle": 0, "dest_width": 50, "dest_height": 45}, lambda x: x[:45, :50], 0),
    (
        "warp_affine",
        {"matrix": [1, 0, 0, 1, 3, -2]},
        lambda x: ndimage.shift(x, (2, -3, 0), order=0),
        0,
    ),
    ("lens_correction", {"strength": 0, "zoom": 1}, lambda x: x, 0),
    (
        "lens_correction",
        {"camera_matrix": [9, 5, 8, 4], "distortion_coeffs": [0] * 5},
        lambda x: x,
        0,
    ),
]


@pytest.mark.parametrize(("name", "arguments", "reference", "tolerance"), CASES)
def test_f13_operators_follow_their_formulas(pictures, name, arguments, reference, tolerance):
    layout = {"output_layout": types.NCHW, "output_dtype": types.UINT8}
    results = applied(pictures, lambda x: getattr(fn, name)(x, **arguments, **layout))
    for result, image in zip(results, PICTURES, strict=True):
        assert difference(result, reference(image.astype(float)).clip(0, 255)) <= tolerance


GREY = "flip brightness contrast exposure gamma_correction color_temp blur vignette rotate jitter"
GREY += " fish_eye lens_correction snp_noise pixelate snow rain fog crop random_crop"


@pytest.mark.parametrize("name", GREY.split())
def test_f5_f20_defaults_work_in_grey_and_repeat_with_the_seed(pictures, name):
    first, again = (
        applied(
            pictures,
            getattr(fn, name),
            output_type=types.GRAY,
            max_decoded_width=80,
            max_decoded_height=80,
        )
        for _ in range(2)
    )
    assert all(map(np.array_equal, first, again)) and first[0].shape[2] == 1
    grey = np.asarray(Image.fromarray(PICTURES[0]).convert("L"))[..., None]
    assert np.array_equal(first[0], grey) == (name in ("flip", "snp_noise"))


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ({"resize_width": 30}, [(20, 30), (52, 30)]),
        ({"resize_height": 20}, [(20, 30), (20, 12)]),
        ({"resize_width": 30, "scaling_mode": types.SCALING_MODE_STRETCH}, [(40, 30), (57, 30)]),
        ({"resize_shorter": 20.0}, [(20, 30), (35, 20)]),
        ({"resize_longer": 30}, [(20, 30), (30, 17)]),
        ({"resize_shorter": 20, "max_size": [32]}, [(20, 30), (32, 19)]),
        ({"resize_x": 30, "resize_y": 50, "max_size": [25, 99]}, [(50, 25), (50, 25)]),
        (
            {"resize_x": 30, "resize_y": 10, "scaling_mode": types.SCALING_MODE_NOT_SMALLER},
            [(20, 30), (52, 30)],
        ),
        (
            {"resize_x": 30, "resize_y": 10, "scaling_mode": types.SCALING_MODE_NOT_LARGER},
            [(10, 15), (10, 6)],
        ),
        (
            {"resize_shorter": 20, "resize_longer": 32, "scaling_mode": types.SCALING_MODE_MIN_MAX},
            [(20, 30), (32, 19)],
        ),
    ],
)
def test_f15_sizes(pictures, arguments, sizes):
    results = applied(pictures, lambda x: fn.resize(x, **arguments))
    assert [result.shape[:2] for result in results[:2]] == sizes


def test_f16_large_images_keep_their_pixels_and_slots_are_tight(tmp_path):
    wide = picture(20, 1300)
    root = write_pngs(tmp_path, [wide, PICTURES[0]])
    whole, small = built(root, lambda x: (x, fn.resize(x, resize_shorter=10)), 2).run()
    assert np.array_equal(samples(whole)[0], wide) and small.dimensions() == [2, 10, 650, 3]
    assert samples(small)[1].shape == (10, 15, 3)
    assert built(root, lambda x: fn.resize(x, resize_longer=30)).run()[0].max_shape() == [30, 30]

    def graph(images):
        return images, fn.resize(images, resize_width=50, resize_height=9, **SMOOTH)

    fitted, resized = built(root, graph, 2, max_decoded_width=650, max_decoded_height=40).run()
    assert np.array_equal(samples(fitted)[0], pillow(wide, 650, 10))
    assert np.array_equal(samples(resized)[0], pillow(wide, 50, 9))


def test_size_policies_and_colour_orders(pictures, tmp_path):
    [tensor] = built(pictures, decode_size_policy=types.MAX_SIZE, output_type=types.BGR).run()
    assert tensor.max_shape() == [75, 57]
    assert np.array_equal(samples(tensor)[0], PICTURES[0][..., ::-1])
    root = write_pngs(tmp_path, [picture(8, 6), picture(8, 6), picture(16, 16)])
    options = {"decode_size_policy": types.MOST_FREQUENT_SIZE, "output_type": types.RGB_PLANAR}
    assert built(root, **options).run()[0].dimensions() == [4, 3, 8, 6]


def test_f14_rotation_is_counter_clockwise_and_matrices_go_by_rows(pictures):
    square = PICTURES[2]
    assert np.array_equal(applied(pictures, lambda x: fn.rotate(x, angle=90))[2], np.rot90(square))
    turned = applied(pictures, lambda x: fn.warp_affine(x, matrix=[0, -1, 1, 0, 0, 0], **NEAREST))
    assert np.array_equal(turned[2], np.rot90(square))


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Each pixel holds its own row and column."""
    y, x = np.mgrid[:100, :120]
    return write_pngs(tmp_path_factory.mktemp("grid"), [np.dstack([y, x, x * 0 + 9]).astype("u1")])


def test_radial_operators_read_where_their_formulas_say(grid):
    [bent] = applied(grid, fn.fish_eye, 1)
    assert bent[50, 96].tolist() == [50, 60 + round(60 * (0.6 + 1 - 0.8) / 2), 9]
    assert not bent[0, 0].any()
    [straight] = applied(grid, lambda x: fn.lens_correction(x, strength=2.9, zoom=1.2), 1)
    reach = 50 * 2.9 / np.hypot(100, 120)
    expected = np.array([50, 60]) + np.array([30, 40]) * 1.2 * np.arctan(reach) / reach
    assert straight[80, 100, :2].tolist() == np.rint(expected).tolist()
    camera = {"camera_matrix": [100, 60, 100, 50], "distortion_coeffs": [0.4, 0, 0, 0, 0]}
    [straight] = applied(grid, lambda x: fn.lens_correction(x, **camera), 1)
    assert straight[80, 100].tolist() == [83, 104, 9]


def test_noisy_effects(grid):
    [source] = applied(grid, fn.nop, 1)
    [shaken] = applied(grid, lambda x: fn.jitter(x, kernel_size=3), 1)
    assert np.unique(shaken[..., :2].astype(int) - source[..., :2]).tolist() == [-1, 0, 1]
    noise = {"p_noise": 0.2, "p_salt": 0.25, "noise_val": 1.0, "salt_val": 0.2}
    [noisy] = applied(grid, lambda x: fn.snp_noise(x, **noise), 1)
    shares = [(noisy[..., 2] == value).mean() for value in (255, 51, 9)]
    assert shares == pytest.approx([0.05, 0.15, 0.8], abs=0.012)
    [coarse] = applied(grid, lambda x: fn.pixelate(x, pixelate_percent=80), 1)
    assert np.array_equal(coarse, source[2::5, 2::5].repeat(5, 0).repeat(5, 1))
    for effect, most in ((fn.snow, 0.5), (fn.rain, 0.5), (fn.fog, 1)):
        [result] = applied(grid, effect, 1)
        assert (result >= source).all() and 0 < (result != source).mean() <= most


@pytest.mark.parametrize(
    ("options", "ratios"),
    [
        ({"decoder": "image_slice"}, (0.75, 1.33333)),
        ({"decoder": "image_random_crop"}, (0.8, 1.25)),
        ({"graph": fn.random_crop}, (0.72, 1.37)),
    ],
)
def test_random_windows(grid, options, ratios):
    limit = {"max_decoded_width": 120, "max_decoded_height": 100}
    windows = samples(built(grid, batch_size=200, **options, **limit).run()[0])
    heights, widths, _ = np.array([own.shape for own in windows]).T
    assert ((ratios[0] <= widths / heights) & (widths / heights <= ratios[1])).all()
    assert 0.075 < (heights * widths).min() / 12000 < 0.12 and (heights * widths).max() > 9000
    for own in windows:
        assert (own[-1, -1, :2] - own[0, 0, :2] + 1).tolist() == list(own.shape[:2])
    assert len({tuple(own[0, 0]) for own in windows}) > (150 if "decoder" in options else 0)


def test_windows_by_parameters_and_fallbacks(grid):
    given = {"crop_area_factor": 0.25, "crop_aspect_ratio": 1.2, "x_drift": 0.6, "y_drift": 0.4}
    [part] = applied(grid, lambda x: fn.resize_crop(x, resize_x=60, resize_y=50, **given), 1)
    assert (part[0, 0, :2].tolist(), part[-1, -1, :2].tolist()) == ([20, 36], [69, 95])
    impossible = {"random_area": [0.9, 1], "random_aspect_ratio": [3, 4]}
    [part] = applied(grid, fn.nop, 1, decoder="image_slice", **impossible)
    assert part.shape == (40, 120, 3)


def test_branches_share_random_numbers_and_one_decode(folder):
    def graph(images):
        small, coin = fn.resize(images, resize_x=16, resize_y=16), fn.random.coin_flip()
        flipped = fn.flip(small, horizontal=coin)
        lit = fn.brightness(small, brightness=0, brightness_shift=coin)
        mixed = fn.flip(fn.blend(small, flipped, ratio=0.25), vertical=1)
        return small, flipped, lit, mixed

    pipe = built(folder, graph, 23)
    small, flipped, lit, mixed = (np.from_dlpack(tensor) for tensor in pipe.run())
    coins = lit[:, :1, :1, :1]
    assert 0 < coins.sum() < 23
    assert np.array_equal(flipped, np.where(coins, small[:, :, ::-1], small))
    assert difference(mixed[:, ::-1], 0.25 * small + 0.75 * flipped) <= 0.5
    jpegs = sum(number % 5 != 2 for number in range(23))
    assert sum(pipe._shared.native.counts()[3:]) == jpegs


def test_floats_are_neither_rounded_nor_clamped(pictures):
    def graph(images):
        lit = fn.brightness(images, brightness=2.1, brightness_shift=-99, output_dtype=types.FLOAT)
        return fn.crop_mirror_normalize(
            lit, crop=(9, 9), std=[2], output_dtype=types.FLOAT, **CORNER
        )

    assert difference(applied(pictures, graph)[0], (PICTURES[0][:9, 8::-1] * 2.1 - 99) / 2) < 1e-4
    with pytest.raises(ValueError, match="before normalising"):
        built(pictures, lambda x: fn.hue(graph(x)))


@pytest.mark.parametrize("name", ["resize_crop", "resize_crop_mirror", "roi_resize"])
def test_crops_that_resize_keep_normalised_values(numbered, name):
    def graph(images):
        floats = fn.crop_mirror_normalize(images, mean=[2], std=[4], output_dtype=types.FLOAT)
        return getattr(fn, name)(floats, resize_width=1, resize_height=1, output_dtype=types.FLOAT)

    assert [image[0, 0, 0] for image in applied(numbered, graph)] == [-0.5, -0.25, 0, 0.25]


@pytest.mark.parametrize("join", [fn.blend, fn.tensor_add_tensor_float])
def test_results_of_two_pipelines_do_not_mix(numbered, join):
    with Pipeline(1, rocal_cpu=True):
        other = fn.decoders.image(file_root=numbered)
    with pytest.raises(ValueError, match="one pipeline"):
        built(numbered, lambda images: join(images, other))


def test_batches_made_ahead_never_show_an_old_parameter(numbered):
    shift = Pipeline.create_float_param(10)
    pipe = built(
        numbered, lambda x: fn.brightness_fixed(fn.crop(x, crop=(1, 1)), brightness_shift=shift)
    )

    def first(tensors):
        return tensors[0].at(0)[0, 0, 0]

    assert first(pipe.get_output_tensors()) == 10
    Pipeline.update_float_param(20, shift)
    assert first(pipe.get_output_tensors()) == first(pipe.run()) == 20
    # A change that is taken back before the next run.
    Pipeline.update_float_param(30, shift)
    pipe.rocal_reset_loaders()
    assert first(pipe.get_output_tensors()) == 30
    Pipeline.update_float_param(20, shift)
    assert first(pipe.run()) == 20


def test_parameters_can_change_while_running(numbered):
    shift = Pipeline.create_float_param(10.0)
    pipe = built(
        numbered, lambda x: fn.brightness_fixed(fn.crop(x, crop=(1, 1)), brightness_shift=shift)
    )
    assert np.from_dlpack(pipe.run()[0])[:, 0, 0, 0].tolist() == [10, 11, 12, 13]
    Pipeline.update_float_param(50.0, shift)
    assert np.from_dlpack(pipe.run()[0])[:, 0, 0, 0].tolist() == [54, 55, 56, 57]
    assert Pipeline.get_float_value(shift) == 50


def test_random_parameters_have_their_distributions(numbered):
    def graph(images):
        zero = fn.crop(images, crop=(1, 1)) * 0
        return zero + fn.uniform(range=[2, 4]), zero + fn.random.normal(zero, mean=5, stddev=2)

    uniform, normal = (np.from_dlpack(t)[:, 0, 0, 0] for t in built(numbered, graph, 400).run())
    assert 2 <= uniform.min() < 2.1 and 3.9 < uniform.max() <= 4
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.3)
