"""Masks, rasters, boxes and keypoints stay on the object, whatever the recipe does."""

import random

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.images import encode, picture

GEOMETRY = [
    lambda r: T.RandomResizedCrop((r.randint(40, 90), r.randint(40, 90)), scale=(0.5, 1)),
    lambda r: T.Resize((r.randint(50, 120), r.randint(50, 120))),
    lambda r: T.RandomCrop(r.randint(40, 70), pad_if_needed=True),
    lambda r: T.CenterCrop(r.randint(50, 110)),
    lambda r: T.Pad((r.randint(0, 9), r.randint(0, 9))),
    lambda r: T.Letterbox(r.randint(60, 100)),
    lambda r: T.RandomHorizontalFlip(),
    lambda r: T.RandomVerticalFlip(),
    lambda r: T.RandomRotation(40, expand=r.random() < 0.5),
    lambda r: T.RandomAffine(15, (0.1, 0.1), (0.8, 1.2), 8),
    lambda r: T.RandomPerspective(0.3),
    lambda r: T.RandomApply([T.RandomRotation(20), T.Pad(3)]),
]
KINDS = {
    "image": fl.Image(),
    "equivalent": fl.Image("image"),
    "mask": fl.Mask(),
    "depth": fl.Raster(),
    "boxes": fl.Boxes(format="xywh"),
    "points": fl.Keypoints(),
    "shapes": fl.Mask(per_object=True, dtype="uint8"),
    "names": fl.PerObject(),
}


def scene(rng):
    """A white rectangle near the middle of a black picture."""
    height, width = rng.randint(70, 100), rng.randint(70, 100)
    x, y = width // 2 - rng.randint(12, 18), height // 2 - rng.randint(12, 18)
    inside = np.zeros((height, width), bool)
    inside[y : y + 26, x : x + 30] = True
    return {
        "image": np.dstack([inside * np.uint8(255)] * 3),
        "mask": inside * 70_000,
        "depth": np.dstack([inside * np.float32(band + 0.5) for band in range(7)]),
        "boxes": [[x, y, 30, 26]],
        "points": [[[x + 15, y + 13, 2]]],
        "shapes": inside[None],
        "names": ["door"],
    }


def interior(chosen):
    """Without the pixels that touch the outside."""
    padded = np.pad(chosen, 2)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5))
    return windows.all(axis=(2, 3))


@pytest.mark.parametrize("seed", range(60))
def test_everything_stays_on_the_object(seed):
    rng = random.Random(seed)
    steps = [rng.choice(GEOMETRY)(rng) for _ in range(rng.randint(1, 3))]
    source = fl.Typed([scene(rng) for _ in range(4)], **KINDS)
    (batch,) = fl.Loader(source, steps, batch_size=4, seed=seed, ragged=True)
    for image, equivalent, mask, depth, boxes, points, shapes, names in zip(*batch, strict=True):
        np.testing.assert_array_equal(equivalent, image)
        assert set(np.unique(mask)) == {0, 70_000} and names == ["door"]
        inside, white = mask > 0, image[0] > 127
        np.testing.assert_array_equal(shapes[0], inside)
        for other in (white, depth[6] > 3.25):
            assert other[interior(inside)].all() and not other[interior(~inside)].any()
        ys, xs = inside.nonzero()
        found = np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
        assert (found[:2] >= boxes[0, :2] - 2).all() and (found[2:] <= boxes[0, 2:] + 2).all()
        if not any("Rot" in repr(s) or "Affine" in repr(s) or "Persp" in repr(s) for s in steps):
            np.testing.assert_allclose(boxes[0], found, atol=2)
        x, y, visible = points[0, 0]
        assert visible and inside[int(y), int(x)]


def test_colours_reach_every_image_alike_and_nothing_else():
    image, mask = picture(20, 30), picture(20, 30)[..., 0]
    source = fl.Typed([(image, mask)], a=fl.Image(0), b=fl.Image(0), m=fl.Mask(1), r=fl.Raster(1))
    steps = [T.ColorJitter(0.5, 0.5, 0.5, 0.2), T.RandomErasing(1), T.Normalize(0.5, 0.2)]
    a, b, m, r = fl.Loader(source, steps, batch_size=1).peek()
    np.testing.assert_array_equal(a, b)
    np.testing.assert_array_equal(a, fl.Loader([image], steps, batch_size=1).peek().image)
    np.testing.assert_array_equal(m, mask[None].astype(np.int64), strict=True)
    np.testing.assert_array_equal(r, mask[None, None].astype(np.float32), strict=True)


def test_a_list_of_pictures_is_a_clip_with_one_draw():
    frames = [encode(picture(30, 40, seed)) for seed in range(5)]
    steps = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.ColorJitter(0.4), T.ToTensor()]
    clips = fl.Loader(fl.Typed([{"clip": frames}] * 3, clip=fl.Image()), steps, batch_size=3)
    (batch,) = clips
    assert batch.clip.shape == (3, 5, 3, 16, 16)
    for number, frame in enumerate(frames):
        (alone,) = fl.Loader([frame] * 3, steps, batch_size=3)
        np.testing.assert_array_equal(batch.clip[:, number], alone.image)


@pytest.mark.parametrize("order", [("low", "high"), ("high", "low")])
def test_a_scaled_partner_gets_the_same_window(order):
    low = picture(24, 32)
    sample = {"low": low, "high": low.repeat(4, 0).repeat(4, 1)}
    scale = 4 if order[0] == "low" else 1 / 4
    source = fl.Typed([sample] * 6, **{order[0]: fl.Image(), order[1]: fl.Image(scale=scale)})
    steps = [T.RandomCrop(8 if order[0] == "low" else 32), T.RandomHorizontalFlip(), T.Pad(4)]
    (batch,) = fl.Loader(source, steps, batch_size=6)
    np.testing.assert_array_equal(batch.high, batch.low.repeat(4, 2).repeat(4, 3))
    assert len({row.tobytes() for row in batch.low}) > 3


def test_per_object_fields_go_with_their_boxes():
    sample = {
        "image": picture(16, 64),
        "boxes": [[0.05, 0.2, 0.1, 0.2], [0.5, 0.5, 0.125, 0.25]],
        "area": np.array([3.0, 4.0]),
        "name": ["left", "middle"],
    }
    kinds = {"boxes": fl.Boxes(format="cxcywh", relative=True), "area": fl.PerObject()}
    source = fl.Typed([sample], image=fl.Image(), **kinds, name=fl.PerObject())
    steps = [T.CenterCrop(16), T.SanitizeBoundingBoxes()]
    _, boxes, area, name = fl.Loader(source, steps, batch_size=1).peek()
    assert (boxes[0].tolist(), area[0].tolist(), name) == ([[4, 6, 12, 10]], [4], [["middle"]])


def test_a_flip_swaps_the_pairs_of_a_whole_pictures_points():
    source = fl.Typed(
        [(picture(10, 20), [[2, 3], [6, 4], [5, 9]])],
        image=fl.Image(0),
        points=fl.Keypoints(1, flip_pairs=[(0, 1)]),
    )
    points = fl.Loader(source, T.RandomHorizontalFlip(1), batch_size=1).peek().points
    assert points[0].tolist() == [[14, 4], [18, 3], [15, 9]]


def test_each_kind_has_its_own_fill():
    ones = np.ones((2, 2), np.uint8)
    kinds = {"m": fl.Mask(0, fill=-100), "r": fl.Raster(0, fill=np.nan)}
    image, mask, raster = fl.Loader(
        fl.Typed([(ones,)], i=fl.Image(0, mode="L"), **kinds), T.Pad(1, fill=9), batch_size=1
    ).peek()
    np.testing.assert_array_equal(image[0, 0], np.pad(ones, 1, constant_values=9))
    np.testing.assert_array_equal(mask[0], np.pad(ones.astype(int), 1, constant_values=-100))
    np.testing.assert_array_equal(raster[0, 0], np.pad(ones * 1.0, 1, constant_values=np.nan))


def test_views_give_each_field_a_tuple():
    mask = picture(20, 20)[..., 0]
    source = fl.Typed([(picture(20, 20), mask)], image=fl.Image(0), mask=fl.Mask(1))
    views = T.Views([T.RandomHorizontalFlip(1)], [T.CenterCrop(10)])
    flipped, cropped = fl.Loader(source, views, batch_size=1).peek().mask
    np.testing.assert_array_equal(flipped[0], mask[:, ::-1])
    np.testing.assert_array_equal(cropped[0], mask[5:15, 5:15])
