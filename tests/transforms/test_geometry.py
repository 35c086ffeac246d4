import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from feedline._plan.ops import Op
from feedline._plan.plan import Plan
from support.images import encode, from_pillow, picture, reference, to_pillow
from support.recipes import planned
from support.statistics import assert_same_distribution

sizes = st.tuples(st.integers(1, 70), st.integers(1, 70))
steps = st.one_of(
    st.tuples(st.just("Resize"), sizes, st.sampled_from([0, 2, 3])),
    st.tuples(st.just("CenterCrop"), sizes),
    st.tuples(st.sampled_from(["RandomHorizontalFlip", "RandomVerticalFlip"]), st.just(1.0)),
)


def windows(transforms, height, width, count):
    """The (top, left, height, width) that the first step of each program reads."""
    first = planned(transforms, count, height, width).programs[:, 0]
    return first[:, 1] + first[:, 4], first[:, 7] + first[:, 10], first[:, 2], first[:, 8]


@settings(max_examples=300)
@given(st.lists(steps, max_size=6), st.sampled_from(["JPEG", "PNG"]), st.sampled_from([1, 3, 6]))
def test_any_fused_chain_equals_torchvisions_single_steps(each_path, chain, format, orientation):
    data = encode(picture(45, 58), format, orientation)
    expected = to_pillow(reference(data))
    for name, *arguments in chain:
        expected = getattr(v2, name)(*arguments)(expected)
    result = fl.apply([getattr(T, name)(*rest) for name, *rest in chain], data, layout="NHWC")
    np.testing.assert_array_equal(result, from_pillow(expected))


def test_the_training_recipe_is_one_resample_and_a_store():
    recipe = [T.RandomResizedCrop(8), T.RandomHorizontalFlip(), T.CenterCrop(4), T.ToTensor()]
    assert planned(recipe, 9, 50, 60).programs[:, :, 0].tolist() == [[Op.RESAMPLE, Op.STORE]] * 9


def test_rows_have_programs_of_their_own():
    plan = Plan._of_images(np.full(3, 10), np.full(3, 10), 3)
    plan.where(np.array([False, True, True])).where(np.array([False, True])).pad([1, 2, 3, 4])
    plan.flip_vertically(np.array([True, False, True]))
    finished = plan._finish()
    assert finished.heights.tolist() == [10, 10, 16]
    ops = finished.programs[:, :, 0]
    assert ops[0, :2].tolist() == [Op.RESAMPLE, Op.STORE]
    assert ops[1, 0] == Op.STORE
    assert ops[2].tolist() == [Op.PAD, Op.RESAMPLE, Op.STORE]


@pytest.mark.parametrize("shape", [(375, 500), (40, 400), (300, 20)])
def test_random_resized_crop_draws_as_torchvision(shape):
    torch.manual_seed(0)
    theirs, image = v2.RandomResizedCrop(8), torch.empty(3, *shape)
    drawn = [theirs.make_params([image]) for _ in range(3000)]
    ours = windows([T.RandomResizedCrop(8)], *shape, 3000)
    for name, values in zip(("top", "left", "height", "width"), ours, strict=True):
        assert_same_distribution(values, [params[name] for params in drawn])


def test_random_resized_crop_resizes_the_window_it_drew():
    pixels = picture(70, 90)
    top, left, height, width = (int(v[0]) for v in windows([T.RandomResizedCrop(32)], 70, 90, 1))
    expected = to_pillow(pixels[top : top + height, left : left + width]).resize((32, 32), 2)
    result = fl.apply([T.RandomResizedCrop(32)], pixels, seed=0, layout="NHWC")
    np.testing.assert_array_equal(result, from_pillow(expected))


def test_random_crop_reaches_every_place_evenly():
    top, left, _, _ = windows([T.RandomCrop(8)], 10, 11, 12_000)
    counts = np.bincount((top * 4 + left).astype(int))
    assert len(counts) == 12
    assert np.abs(counts - 1000).max() < 120


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("padding", [(1, 2, 3, 4), (30, 0, 11, 25)])
def test_padding_is_numpys(mode, padding):
    pixels = picture(7, 9)
    left, top, right, bottom = padding
    options = {"constant_values": 77} if mode == "constant" else {}
    expected = np.pad(pixels, [(top, bottom), (left, right), (0, 0)], mode, **options)
    crop = T.RandomCrop(expected.shape[:2], padding, fill=77, padding_mode=mode)
    np.testing.assert_array_equal(fl.apply([crop], pixels, layout="NHWC"), expected)


def test_pad_if_needed_keeps_the_whole_image_anywhere():
    pixels = np.full((4, 10, 3), 255, np.uint8)
    crop = T.RandomCrop((7, 10), pad_if_needed=True, fill=(1, 2, 3))
    results = [fl.apply([crop], pixels, seed)[:, :, 0] for seed in range(40)]
    assert {int(result[0].argmax()) for result in results} == {0, 1, 2, 3}
    assert all(sorted(result[2]) == [3] * 3 + [255] * 4 for result in results)


def test_a_crop_larger_than_its_image_names_both(folder):
    loader = fl.Loader(fl.ImageFolder(folder), [T.RandomCrop(45)], batch_size=4)
    with pytest.raises(fl.DataError, match=r"000\.jpg: RandomCrop\(45, 45\) is larger"):
        loader.peek()


def test_flips_are_independent_and_as_likely_as_asked():
    pixels = np.arange(4, dtype=np.uint8).reshape(2, 2)
    flips = [T.RandomHorizontalFlip(0.25), T.RandomVerticalFlip()]
    corners = [fl.apply(flips, pixels, seed)[0, 0, 0] for seed in range(1600)]
    np.testing.assert_allclose(np.bincount(corners), [600, 200, 600, 200], atol=65)
