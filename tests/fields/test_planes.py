"""Floats, bands and classes, against torchvision, Pillow and NumPy."""

import io

import cv2
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from support.images import picture

RNG = np.random.default_rng(0)
BANDS = RNG.random((37, 53, 13), np.float32)
DEEP = RNG.integers(2**16, size=(37, 53, 3), dtype=np.uint16)
MODE = v2.InterpolationMode
# For values from 0 to 1, as docs/fields.md states them.
RESIZING, WARPING = 1e-5, 1e-4


def one(value, kind, steps=(), **options):
    source = fl.Typed([(value,)], field=kind)
    return fl.Loader(source, steps, batch_size=1, **options).peek().field[0]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "arguments", "tolerance"),
    [
        ("Resize", {"size": (20, 31)}, RESIZING),
        ("Resize", {"size": (64, 80)}, RESIZING),
        ("Resize", {"size": 16, "interpolation": MODE.BICUBIC}, RESIZING),
        ("Resize", {"size": (20, 31), "antialias": False}, RESIZING),
        ("Resize", {"size": (50, 31), "interpolation": MODE.NEAREST_EXACT}, 0),
        ("CenterCrop", {"size": (20, 60)}, 0),
        ("RandomHorizontalFlip", {"p": 1}, 0),
        ("RandomVerticalFlip", {"p": 1}, 0),
        ("Pad", {"padding": (1, 2, 3, 4), "padding_mode": "reflect"}, 0),
        ("Pad", {"padding": 3, "padding_mode": "edge"}, 0),
    ],
)
def test_a_raster_agrees_with_torchvision(name, arguments, tolerance):
    expected = getattr(v2, name)(**arguments)(torch.from_numpy(BANDS).permute(2, 0, 1))
    ours = one(BANDS, fl.Raster(0), getattr(T, name)(**arguments))
    np.testing.assert_allclose(ours, expected.numpy(), rtol=0, atol=tolerance, strict=True)


def test_a_warped_raster_agrees_with_torchvision_away_from_the_edge():
    arguments = {"degrees": (25, 25), "interpolation": MODE.BILINEAR}
    rotate, planes = v2.RandomRotation(**arguments), torch.from_numpy(BANDS).permute(2, 0, 1)
    inner = rotate(torch.ones(1, 37, 53))[0].numpy() > 1 - 1e-6
    ours = one(BANDS, fl.Raster(0), T.RandomRotation(**arguments))
    assert inner.mean() > 0.7
    np.testing.assert_allclose(ours[:, inner], rotate(planes).numpy()[:, inner], atol=WARPING)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i4", "u4", "i8", "bool"])
def test_a_mask_holds_any_integer_class(dtype):
    limits = (0, 2) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    classes = RNG.integers(*limits, (37, 53)).astype(dtype)
    rows = np.asarray(
        Image.fromarray(np.arange(37 * 53, dtype="i4").reshape(37, 53)).resize((31, 20), 0)
    )
    ours = one(classes, fl.Mask(0), T.Resize((20, 31)))
    np.testing.assert_array_equal(ours, classes.ravel()[rows].astype(np.int64), strict=True)


@pytest.mark.parametrize(
    "stored",
    [
        lambda: DEEP,
        lambda: cv2.imencode(".png", DEEP[..., ::-1])[1].tobytes(),
        lambda: saved(lambda file: tifffile.imwrite(file, DEEP, photometric="rgb")),
        lambda: (DEEP / 65535).astype(np.float32),
        lambda: torch.from_numpy((DEEP / 65535).astype(np.float32)).permute(2, 0, 1),
    ],
)
def test_a_deep_image_keeps_its_precision_in_floats(stored):
    steps = [T.Resize((20, 31)), T.RandomHorizontalFlip(1), T.Normalize(0.5, 0.25)]
    ours = fl.Loader([stored()], steps, batch_size=1).peek().image[0]
    planes = torch.from_numpy((DEEP / 65535).astype(np.float32)).permute(2, 0, 1)
    expected = (v2.Resize((20, 31))(planes).flip(2) - 0.5) / 0.25
    np.testing.assert_allclose(ours, expected, rtol=0, atol=4 * RESIZING)


def test_deep_and_plain_files_share_a_batch():
    grey, plain = DEEP[..., 0], picture(37, 53)
    files = [
        saved(lambda file, of=of: Image.fromarray(of).save(file, "PNG")) for of in (grey, plain)
    ]
    images = fl.Loader(files, T.ToTensor(), batch_size=2, layout="NHWC").peek().image
    np.testing.assert_allclose(images, [np.dstack([grey / 65535] * 3), plain / 255], atol=1e-7)


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda f: np.save(f, BANDS), BANDS),
        (lambda f: Image.fromarray(DEEP[..., 0]).save(f, "PNG"), DEEP[..., :1]),
        (lambda f: f.write(cv2.imencode(".png", DEEP[..., ::-1])[1]), DEEP),
        (lambda f: tifffile.imwrite(f, BANDS, planarconfig="contig", photometric=1), BANDS),
        (
            lambda f: tifffile.imwrite(f, BANDS.transpose(2, 0, 1), planarconfig=2, photometric=1),
            BANDS,
        ),
        (lambda f: tifffile.imwrite(f, BANDS.transpose(2, 0, 1), compression="lzw"), BANDS),
        (lambda f: tifffile.imwrite(f, DEEP[..., 0].view("i2")), DEEP[..., :1].view("i2")),
    ],
)
def test_a_rasters_file_gives_its_stored_values(write, expected):
    ours = one(saved(write), fl.Raster(0), layout="NHWC")
    np.testing.assert_array_equal(ours, expected.astype(np.float32), strict=True)


def test_torchs_arrays_have_their_bands_first():
    planes = torch.from_numpy(BANDS).permute(2, 0, 1)
    np.testing.assert_array_equal(one(planes, fl.Raster(0)), planes)
    np.testing.assert_array_equal(one(planes.numpy(), fl.Raster(0, layout="CHW")), planes)
    source = fl.Typed(fl.TensorDataset(planes[None]), cube=fl.Raster(0))
    np.testing.assert_array_equal(fl.Loader(source, batch_size=1).peek().cube[0], planes)


def test_a_palette_gives_indices_and_paint_gives_its_class():
    classes, colors = RNG.integers(3, size=(9, 9), dtype="u1"), [(0, 0, 0), (9, 0, 0), (0, 0, 200)]
    image = Image.fromarray(classes)
    image.putpalette(np.ravel(colors).tolist())
    for stored in (image, saved(lambda file: image.save(file, "PNG"))):
        np.testing.assert_array_equal(one(stored, fl.Mask(0)), classes)
        np.testing.assert_array_equal(one(stored, fl.Mask(0, colors=colors[::-1])), 2 - classes)
    painted = saved(lambda file: image.convert("RGB").save(file, "PNG"))
    numbers = dict(zip(colors, (0, 1000, -1), strict=True))
    np.testing.assert_array_equal(
        one(painted, fl.Mask(0, colors=numbers)), np.array([0, 1000, -1])[classes]
    )


def test_torchvisions_steps_move_its_types_at_any_depth():
    mask = torch.from_numpy(picture(16, 32)[..., 0].copy())
    boxes = tv_tensors.BoundingBoxes([[4, 0, 8, 16]], format="XYWH", canvas_size=(16, 32))
    target = {"boxes": boxes, "labels": torch.tensor([7]), "more": [tv_tensors.Mask(mask)], "id": 3}
    samples = [(Image.fromarray(picture(16, 32)), target)]
    steps = v2.Compose([v2.RandomHorizontalFlip(1)])
    _, (moved,) = fl.Loader(samples, steps, batch_size=1, framework="torch").peek()
    assert (moved["boxes"].tolist(), moved["labels"].tolist()) == ([[20, 0, 28, 16]], [7])
    assert moved["id"] == 3 and moved["more"][0].equal(mask.flip(1).long())
    assert boxes.tolist() == [[4, 0, 8, 16]]


@pytest.mark.parametrize("name", ["nearest", "linear", "cubic", "area", "lanczos"])
@pytest.mark.parametrize("size", [(20, 31), (60, 70)])
def test_opencvs_filters(name, size):
    flag = getattr(cv2, f"INTER_{name.upper()}{'4' * (name == 'lanczos')}")
    ours = fl.apply(T.Resize(size, f"opencv-{name}"), image := picture(37, 53), layout="NHWC")
    expected = cv2.resize(image, size[::-1], interpolation=flag)
    assert np.abs(ours.astype(int) - expected).max() <= (name != "nearest")
