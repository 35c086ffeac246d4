"""With fixed parameters the pixels must agree, and with random ones their distributions."""

import random

import numpy as np
import pytest
import torch
from timm.data import auto_augment
from torchvision import tv_tensors
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from support.images import from_pillow, picture, to_pillow
from support.recipes import run, variants
from support.statistics import assert_same_distribution

BILINEAR, BICUBIC = v2.InterpolationMode.BILINEAR, v2.InterpolationMode.BICUBIC

# Name, arguments, and the tolerance in levels that docs/transforms.md states.
FIXED = [
    ("Pad", {"padding": (1, 2, 3, 4), "fill": 7}, 0),
    ("Pad", {"padding": (5, 2), "padding_mode": "reflect"}, 0),
    ("Pad", {"padding": 3, "padding_mode": "symmetric"}, 0),
    ("RandomRotation", {"degrees": (33.25, 33.25), "fill": 9}, 0),
    ("RandomRotation", {"degrees": (-71.5, -71.5), "expand": True}, 0),
    ("RandomRotation", {"degrees": (90, 90), "expand": True}, 0),
    ("RandomRotation", {"degrees": (180, 180)}, 0),
    ("RandomRotation", {"degrees": (20, 20), "center": (3, 9), "expand": True}, 0),
    ("RandomRotation", {"degrees": (20, 20), "interpolation": BILINEAR}, 1),
    ("RandomRotation", {"degrees": (200, 200), "interpolation": BICUBIC}, 1),
    ("RandomAffine", {"degrees": (12, 12), "scale": (0.75, 0.75), "shear": (9, 9, -4, -4)}, 0),
    ("RandomAffine", {"degrees": (50, 50), "center": (4, 30), "interpolation": BILINEAR}, 1),
    ("ScaleJitter", {"target_size": (40, 90), "scale_range": (1.25, 1.25)}, 0),
    ("RandomShortestSize", {"min_size": 30, "max_size": 35}, 0),
    ("RandomResize", {"min_size": 30, "max_size": 31, "interpolation": BICUBIC}, 0),
    ("ColorJitter", {"brightness": (1.375, 1.375)}, 0),
    ("ColorJitter", {"contrast": (0.625, 0.625)}, 0),
    ("ColorJitter", {"saturation": (1.75, 1.75)}, 0),
    ("ColorJitter", {"hue": (-0.125, -0.125)}, 0),
    ("Grayscale", {}, 0),
    ("Grayscale", {"num_output_channels": 3}, 0),
    ("RGB", {}, 0),
    ("GaussianBlur", {"kernel_size": (3, 9), "sigma": 1.5}, 1),
    ("GaussianBlur", {"kernel_size": 23, "sigma": 0.1}, 1),
    ("RandomGrayscale", {"p": 1}, 0),
    ("RandomInvert", {"p": 1}, 0),
    ("RandomAutocontrast", {"p": 1}, 0),
    ("RandomEqualize", {"p": 1}, 0),
    ("RandomSolarize", {"threshold": 130.5, "p": 1}, 0),
    ("RandomPosterize", {"bits": 3, "p": 1}, 0),
    ("RandomAdjustSharpness", {"sharpness_factor": 2.5, "p": 1}, 0),
]


@pytest.fixture(autouse=True, scope="module")
def one_torch_thread():
    """On images this small its threads only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("name", "arguments", "tolerance"), FIXED)
def test_pixels(each_path, name, arguments, tolerance, channels):
    pixels = picture(45, 58, channels=channels) // 4 * 3 + 20
    theirs = getattr(v2, name)(**arguments)
    expected = from_pillow(theirs(to_pillow(pixels))).astype(int)
    for ours in (getattr(T, name)(**arguments), theirs):
        result = fl.apply(ours, pixels, layout="NHWC")
        assert result.shape == expected.shape
        assert np.abs(result - expected).max() <= tolerance


def test_perspective_pixels():
    ours, pixels = T.RandomPerspective(p=1, fill=5), picture(45, 58)
    corners = np.array([[0, 0], [57, 0], [57, 44], [0, 44]], np.float32)
    keypoints = np.pad(corners, [(0, 0), (0, 1)], constant_values=2)[None]
    for seed in range(10):
        batch = run(ours, [pixels], seed, boxes=[[[0, 0, 9, 9]]], keypoints=[keypoints + 1e-6])
        moved = np.rint(batch["keypoints"][0][0, :, :2]).tolist()
        expected = v2.functional.perspective(to_pillow(pixels), corners.tolist(), moved, fill=5)
        pair = np.int64([batch["image"][0], from_pillow(expected)])
        apart = np.ptp(pair, axis=0).max(axis=-1) > 1
        # A pixel whose centre lies exactly on the outline may be filled or not.
        assert (pair[:, apart] == 5).all(axis=-1).any(axis=0).all()
        assert apart.sum() < 10


def features(images):
    """Numbers that move with size, position, colour and sharpness."""
    rows = []
    for image in map(np.float64, images):
        height, width, _ = image.shape
        y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j][..., None]
        edges = np.abs(np.diff(image, axis=0)).mean()
        shape = [(image * weight).mean() for weight in (x, y, x * y)]
        rows.append(
            [height, width, *image.mean((0, 1)), image.std(), image.std(2).mean(), edges, *shape]
        )
    return np.array(rows).T


def assert_alike(ours, theirs, count=500):
    pixels = picture(24, 32, 3) // 4 * np.uint8([3, 2, 1]) + 30
    torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 (timm draws from it)
    expected = features(from_pillow(theirs(to_pillow(pixels))) for _ in range(count))
    for got, wanted in zip(features(variants(ours, pixels, 2 * count)), expected, strict=True):
        assert_same_distribution(got, wanted)


@pytest.mark.parametrize(
    "make",
    [
        lambda t: t.RandomRotation(40, expand=True),
        lambda t: t.RandomAffine(20, (0.2, 0.1), (0.7, 1.2), (-10, 20, -5, 5)),
        lambda t: t.RandomPerspective(0.6, 0.8),
        lambda t: t.RandomCrop(20, (1, 2, 3, 9), fill=200),
        lambda t: t.ScaleJitter((30, 20), (0.5, 2)),
        lambda t: t.RandomShortestSize([10, 20, 30], 36),
        lambda t: t.RandomResize(10, 14),
        lambda t: t.RandomZoomOut(side_range=(1, 2), p=0.7),
        lambda t: t.ColorJitter(0.8, 0.8, 0.8, 0.2),
        lambda t: t.RandomPhotometricDistort(),
        lambda t: t.RandomChannelPermutation(),
        lambda t: t.GaussianBlur(5, (0.5, 2)),
        lambda t: t.RandomGrayscale(0.3),
        lambda t: t.RandomErasing(0.8, value=250),
        lambda t: t.RandAugment(),
        lambda t: t.TrivialAugmentWide(),
        lambda t: t.AutoAugment(),
        lambda t: t.AutoAugment(t.AutoAugmentPolicy.CIFAR10),
        lambda t: t.AutoAugment(t.AutoAugmentPolicy.SVHN, fill=100),
        lambda t: t.RandomApply([t.RandomInvert(), t.Pad(2)], 0.7),
        lambda t: t.RandomChoice([t.Pad(1), t.Compose([t.Pad(2), t.RandomInvert()])], [1, 3]),
        lambda t: t.RandomOrder([t.Pad(3), t.RandomInvert(1), t.Resize(20)]),
    ],
    ids=lambda make: type(make(T)).__name__,
)
def test_distributions(make):
    assert_alike(make(T), make(v2))


@pytest.mark.parametrize(
    "config", ["rand-m9-mstd0.5-inc1", "rand-m7-n3-p0.8-mstd101", "rand-m14-mmax15-mstd2-tweights"]
)
def test_timms_distributions(config):
    assert_alike(T.RandAugment.from_timm(config), auto_augment.rand_augment_transform(config))


@pytest.mark.parametrize(
    "make",
    [
        lambda t: t.RandAugment(1, 9),
        lambda t: t.RandAugment(1, 25, fill=(1, 2, 3)),
        lambda t: t.TrivialAugmentWide(2),
    ],
)
def test_policies_make_the_very_images_that_torchvisions_do(make):
    pixels, theirs = picture(24, 32) // 2 + 50, make(v2)
    torch.manual_seed(0)
    expected = {theirs(to_pillow(pixels)).tobytes() for _ in range(600)}
    assert {image.tobytes() for image in variants(make(T), pixels, 600)} == expected


@pytest.mark.parametrize("config", ["rand-m9-n1-p1-inc1", "rand-m3-n1-p1"])
def test_each_of_timms_operations(config):
    pixels = picture(24, 32) // 2 + 50
    theirs = auto_augment.rand_augment_transform(config, {"interpolation": 0})
    random.seed(0)
    expected = {op(to_pillow(pixels)).tobytes() for op in theirs.ops for _ in range(20)}
    ours = variants(T.RandAugment.from_timm(config, "nearest"), pixels, 600)
    assert {image.tobytes() for image in ours} == expected


def test_iou_crops():
    pixels, boxes = picture(40, 50), np.float32([[5, 4, 30, 25], [28, 20, 48, 38], [1, 30, 6, 36]])
    torch.manual_seed(0)
    crop = v2.RandomIoUCrop(trials=8)
    given = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(40, 50))
    theirs = [crop(to_pillow(pixels), given) for _ in range(300)]
    ours = run(T.RandomIoUCrop(trials=8), [pixels] * 2000, boxes=[boxes] * 2000)
    got = [
        [*image.shape[:2], *moved.ravel()]
        for image, moved in zip(ours["image"], ours["boxes"], strict=True)
    ]
    wanted = [[image.height, image.width, *moved.numpy().ravel()] for image, moved in theirs]
    for columns in zip(np.transpose(got), np.transpose(wanted), strict=True):
        assert_same_distribution(*columns)
