import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from support.images import from_pillow, picture, reference, to_pillow

sides = st.integers(1, 20) | st.integers(1, 400)


def run(transforms, image):
    return fl.apply(transforms, image, layout="NHWC")


@settings(max_examples=400)
@given(sides, sides, sides, sides, st.sampled_from(range(6)), st.sampled_from([1, 3]))
def test_every_filter_equals_pillows(each_path, height, width, rows, columns, filter, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)
    expected = from_pillow(to_pillow(pixels).resize((columns, rows), filter))
    np.testing.assert_array_equal(run([T.Resize((rows, columns), filter)], pixels), expected)


def test_the_evaluation_recipe_on_every_photo(photos):
    theirs = v2.Compose([v2.Resize(256), v2.CenterCrop(224)])
    for path in photos:
        expected = from_pillow(theirs(to_pillow(reference(path))))
        np.testing.assert_array_equal(run([T.Resize(256), T.CenterCrop(224)], path), expected)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(17, 23), (90, 200), (20, 150)])
def test_without_antialiasing_is_pytorchs(each_path, mode, size):
    # Away from black and white, where clipping between the two passes would show.
    pixels = picture(61, 83) // 2 + 64
    planes = torch.from_numpy(pixels).permute(2, 0, 1)[None].double()
    expected = torch.nn.functional.interpolate(planes, size, mode=mode, antialias=False)[0]
    result = fl.apply([T.Resize(size, mode, antialias=False)], pixels)
    assert np.abs(result - expected.numpy()).max() <= 1.2


def weights_by_formula(name, source, size):
    scale = source / size
    matrix = np.zeros((size, source))
    for out in range(size):
        for at in range(-9, source + 9):
            if name == "area":
                weight = max(min(at + 1, (out + 1) * scale) - max(at, out * scale), 0)
            else:
                x = at + 0.5 - (out + 0.5) * scale
                weight = np.sinc(x) * np.sinc(x / 3) * (abs(x) < 3)
            matrix[out, np.clip(at, 0, source - 1)] += weight
    return matrix / matrix.sum(1, keepdims=True)


@pytest.mark.parametrize("name", ["area", "lanczos"])
@pytest.mark.parametrize("size", [(17, 23), (90, 200)])
def test_other_plain_filters_follow_their_formulas(each_path, name, size):
    pixels = picture(61, 83) // 2 + 64
    down, across = weights_by_formula(name, 61, size[0]), weights_by_formula(name, 83, size[1])
    expected = down @ pixels.transpose(2, 0, 1) @ across.T
    assert np.abs(fl.apply([T.Resize(size, name, antialias=False)], pixels) - expected).max() <= 1.3


@given(st.integers(20, 300), st.integers(20, 300), st.integers(16, 64), st.integers(0, 2))
def test_sizes_are_torchvisions(height, width, size, form):
    options = [{"size": size}, {"size": [size], "max_size": 70}, {"size": None, "max_size": size}]
    expected = v2.Resize(**options[form])(Image.new("L", (width, height))).size
    result = run([T.Resize(**options[form])], np.zeros((height, width), np.uint8))
    assert result.shape[1::-1] == expected


@pytest.mark.parametrize(
    "spelling", ["bicubic", "BICUBIC", 3, Image.Resampling.BICUBIC, v2.InterpolationMode.BICUBIC]
)
def test_spellings_of_a_filter(spelling):
    assert T.Resize(8, spelling) == T.Resize(8, T.InterpolationMode.BICUBIC)
