import numpy as np

import feedline as fl
from feedline import transforms as T
from feedline._preview.samples import tiles_of
from feedline.transforms._recipe import Recipe

GREY = np.full((8, 12, 3), 100, np.uint8)


def tiles(source, *steps):
    loader = fl.Loader(source, list(steps), batch_size=1)
    assert loader.preview().width > 224
    (own,) = tiles_of(loader.peek(), 1, source, Recipe(steps).phase_of(0), "NCHW")
    return own


def test_every_kind_of_field_is_shown():
    mask, depth = np.eye(8, 12, dtype=int), np.linspace(5, 9, 96).reshape(8, 12)
    fields = {
        "photo": (fl.Image(), GREY),
        "clip": (fl.Image(), [GREY, GREY + 50]),
        "mask": (fl.Mask(), mask),
        "parts": (fl.Mask(), 2 * mask),
        "depth": (fl.Raster(), depth),
        "where": (fl.Boxes(), [[1, 2, 5, 6]]),
        "category": (fl.PerObject(), ["owl"]),
        "eyes": (fl.Keypoints(), [[2, 3]]),
        "tags": (fl.Label(classes=["a", "b", "c"], multi=True), "a c"),
        "note": (fl.Text(), "at night"),
        "age": (fl.Value(), 2.5),
    }
    sample = {name: value for name, (_, value) in fields.items()}
    source = fl.Typed([sample], **{name: kind for name, (kind, _) in fields.items()})
    first, *others = tiles(source, T.ConvertBoundingBoxFormat("cxcywh", relative=True))
    assert (first.caption, first.names) == ("tags a, c; at night; age 2.5", ["owl"])
    assert np.allclose(first.boxes, [[1, 2, 5, 6]])
    assert (first.keypoints.tolist(), first.segmentation.tolist()) == ([[[2, 3]]], mask.tolist())
    shown = {tile.caption: np.asarray(tile.picture.convert("RGB")) for tile in others}
    assert (shown["clip"].max(), shown["clip, last frame"].max()) == (100, 150)
    assert np.array_equal(shown["parts"].any(axis=2), mask)
    assert (shown["depth"][0, 0, 0], shown["depth"][-1, -1, 0]) == (0, 255)


def test_a_raster_alone():
    (tile,) = tiles(fl.Typed([np.arange(96.0).reshape(8, 12)], depth=fl.Raster(0)))
    assert tile.picture.getextrema() == (0, 255)
