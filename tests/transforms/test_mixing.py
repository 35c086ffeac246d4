"""The steps that work on stored values: mixing, erasing and lighting."""

import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from support.images import picture
from support.recipes import run, variants
from support.statistics import assert_same_distribution

NORMALIZE = T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)


def first_batch(folder, *steps, **options):
    steps = [T.Resize((40, 50)), *steps]
    return fl.Loader(
        fl.ImageFolder(folder), steps, batch_size=9, framework="torch", **options
    ).peek()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.float16, torch.bfloat16])
def test_mixup_blends_images_and_smoothed_labels_alike(each_path, folder, dtype):
    steps = [] if dtype == torch.uint8 else [NORMALIZE]
    images, labels = first_batch(folder, *steps, dtype=dtype)
    mixup = T.MixUp(num_classes=4, label_smoothing=0.2)
    mixed, shares = first_batch(folder, *steps, mixup, dtype=dtype)
    weight = (shares[0, labels[0]].item() - 0.05) / 0.8
    assert 0.01 < weight < 0.99
    soft = torch.eye(4)[labels] * 0.8 + 0.05
    torch.testing.assert_close(shares, soft * weight + soft.roll(1, 0) * (1 - weight))
    expected = images.float() * weight + images.float().roll(1, 0) * (1 - weight)
    if dtype == torch.uint8:
        assert (mixed - expected).abs().max() < 0.501
    else:
        torch.testing.assert_close(mixed, expected.to(dtype))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_cutmix_weighs_labels_by_the_area_it_takes(layout):
    images = np.arange(3, dtype=np.uint8)[:, None, None, None] * np.ones((20, 30, 3), np.uint8)
    source = fl.TensorDataset(images, np.arange(3))
    loader = fl.Loader(source, [T.CutMix(num_classes=3)], batch_size=3, layout=layout)
    for _ in range(5):
        ((mixed, shares),) = loader
        seen = [np.bincount(image.ravel(), minlength=3) / image.size for image in mixed]
        np.testing.assert_allclose(shares, seen, atol=1e-6)
        assert not shares[0, 1]


@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_weights_are_distributed_as_torchvisions(name):
    images, labels = [picture(9, 14)] * 2, np.arange(2)
    ours, theirs = (getattr(t, name)(alpha=0.4, num_classes=2) for t in (T, v2))
    torch.manual_seed(0)
    assert_same_distribution(
        [run(ours, images, seed, label=labels)["label"][0, 0] for seed in range(600)],
        [theirs(torch.zeros(2, 3, 9, 14), torch.arange(2))[1][0, 0] for _ in range(600)],
    )


def test_a_choice_of_mixing_is_made_once_a_batch():
    images = [np.full((30, 30, 1), 200 * (row % 2), np.uint8) for row in range(6)]
    either = T.RandomChoice([T.MixUp(num_classes=2, alpha=9), T.CutMix(num_classes=2, alpha=9)])
    outcomes = set()
    for seed in range(30):
        batch = run([T.RandomApply([either]), T.Resize(30)], images, seed, label=np.arange(6) % 2)
        assert batch["label"].shape == (6, 2)
        (outcome,) = {(len(np.unique(image)), image.max() % 200 > 0) for image in batch["image"]}
        outcomes.add(outcome)
    assert outcomes == {(1, False), (1, True), (2, False)}


def test_labels_that_cannot_be_mixed_are_named(folder):
    with pytest.raises(fl.DataError, match=r"dog.*its label is 1, but MixUp's num_classes is 1"):
        first_batch(folder, T.MixUp(num_classes=1))
    with pytest.raises(ValueError, match="num_classes=None"):
        first_batch(folder, T.CutMix())


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_erasing_after_normalize_writes_its_value(each_path, layout, dtype):
    def made(*steps):
        image = fl.apply(steps, picture(30, 40), layout=layout, dtype=dtype, framework="torch")
        return image if layout == "NHWC" else image.permute(1, 2, 0)

    plain, erased = made(NORMALIZE), made(NORMALIZE, T.RandomErasing(1, value=(0, 9, -0.5)))
    rows, columns, _ = torch.nonzero(plain != erased, as_tuple=True)
    area = erased[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    assert 0.02 <= area.numel() / plain.numel() <= 0.35
    torch.testing.assert_close(
        area, area.new_tensor([0, 9, -0.5]).expand_as(area), atol=0, rtol=1e-6
    )


def test_random_erasing_is_normal_noise_that_normalize_then_scales(each_path):
    erase = T.RandomErasing(1, (0.5, 0.5), (1, 1), "random")
    image = fl.apply([T.ToTensor(), erase, T.Normalize(0, 0.5)], np.zeros((99, 99, 3), np.uint8))
    noise = image[image != 0].reshape(3, 70, 70) / 2
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    for axis in range(3):
        assert abs((noise * np.roll(noise, 1, axis)).mean()) < 0.04


def test_lighting_shifts_along_the_principal_components():
    light, gray = T.Lighting(), np.full((1, 1, 3), 128, np.uint8)
    shifts = np.reshape(variants([T.ToTensor(), light], gray, 2000), (-1, 3)) - 128 / 255
    for alphas in np.linalg.solve(np.multiply(light.eigvec, light.eigval), shifts.T):
        assert stats.kstest(alphas / 0.1, "norm").pvalue > 1e-3
    pixels = np.reshape(variants([T.ToImage(), light], gray, 2000), (-1, 3))
    assert np.abs(pixels - (128 + 255 * shifts)).max() < 0.501
