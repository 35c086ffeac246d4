import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from support.images import picture, to_pillow

STATISTICS = T.IMAGENET_MEAN, T.IMAGENET_STD


@pytest.mark.parametrize(
    "ours",
    [
        [T.Normalize(*STATISTICS)],
        [T.ToTensor(), T.Normalize(*STATISTICS)],
        [T.ToImage(), T.ToDtype(torch.float32, scale=True), T.Normalize(*STATISTICS, True)],
        [T.ToDtype("float32"), T.Normalize(*(255 * np.array(values) for values in STATISTICS))],
    ],
)
def test_normalize_is_torchvisions(each_path, ours):
    pixels = picture(19, 37)
    theirs = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(*STATISTICS)]
    result = fl.apply(ours, pixels)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, v2.Compose(theirs)(to_pillow(pixels)), atol=1e-6, rtol=0)


@given(
    st.integers(1, 70),
    st.integers(1, 4),
    st.sampled_from(["NCHW", "NHWC"]),
    st.sampled_from([torch.float32, torch.float16, torch.bfloat16]),
    st.sampled_from([1e-3, 0.3, 7.0, 1e7]),
)
def test_every_layout_and_type_has_the_same_values(each_path, width, channels, layout, dtype, std):
    pixels = picture(5, width, channels=channels)
    mean = np.linspace(3, 90, channels)
    steps = [T.ToDtype("float32"), T.Normalize(mean, std)]
    exact = torch.from_numpy(pixels * np.float32(1 / std) + np.float32(-mean / std))
    result = fl.apply(steps, pixels, layout=layout, dtype=dtype, framework="torch")
    assert result.dtype == dtype
    assert torch.equal(result if layout == "NHWC" else result.permute(1, 2, 0), exact.to(dtype))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("width", [168, 171])
def test_large_images_which_are_written_past_the_cache(folder, layout, width):
    def load(dtype):
        steps = [T.Resize((129, width))]
        return fl.Loader(fl.ImageFolder(folder), steps, batch_size=5, layout=layout, dtype=dtype)

    np.testing.assert_array_equal(load("float32").peek().image, load("uint8").peek().image)


def test_types_without_scaling():
    pixels = picture(4, 4)
    assert fl.apply([T.ToImage()], pixels).dtype == np.uint8
    assert fl.apply([T.ToDtype(np.float16)], pixels).dtype == np.float16
    np.testing.assert_array_equal(fl.apply([], pixels, dtype="float32", layout="NHWC"), pixels)


def test_geometry_may_follow_the_values():
    steps = [T.CenterCrop(30), T.RandomHorizontalFlip(1)]
    before, after = ([*steps, T.ToTensor()], [T.ToTensor(), *steps])
    np.testing.assert_array_equal(
        fl.apply(before, picture(20, 40)), fl.apply(after, picture(20, 40))
    )


def test_a_fill_that_no_pixel_can_hold_is_refused():
    with pytest.raises(ValueError, match="before ToTensor and Normalize"):
        fl.apply([T.Normalize(*STATISTICS), T.CenterCrop(30)], picture(20, 40))
