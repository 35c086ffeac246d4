"""Samples whose every field says where each object is, so that the fields can be compared."""

import numpy as np

import feedline as fl

OUTSIDE = 255
PER_SAMPLE = 4
KINDS = {
    "image": fl.Image(),
    "boxes": fl.Boxes(),
    "labels": fl.PerObject(),
    "names": fl.PerObject(),
    "keypoints": fl.Keypoints(),
    "masks": fl.Mask(per_object=True, dtype="uint8"),
    "classes": fl.Mask(fill=OUTSIDE),
    "depth": fl.Raster(fill=OUTSIDE),
    "number": fl.Value(),
}


def scene(number, count=None):
    """Rectangles that do not touch. Red is the label of the object there, and blue the sample."""
    rng = np.random.default_rng(number)
    height, width = rng.integers(20, 33, 2) * 2
    count = number % 4 if count is None else count
    classes, boxes = np.zeros((height, width), np.uint8), np.empty((count, 4), np.float32)
    labels = 1 + number % 60 * PER_SAMPLE + np.arange(count)
    for at, quarter in enumerate(rng.permutation(4)[:count]):
        left, top = quarter % 2 * width // 2, quarter // 2 * height // 2
        x1, y1, x2, y2 = rng.integers([0, 0, 14, 14], [5, 5, 20, 20]) + [left, top] * 2
        classes[y1:y2, x1:x2], boxes[at] = labels[at], (x1, y1, x2, y2)
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    return {
        "image": np.dstack([classes, classes * 0, classes * 0 + np.uint8(number % 256)]),
        "boxes": boxes,
        "labels": labels,
        "names": [f"object {label}" for label in labels],
        "keypoints": np.c_[centers, np.full(count, 2)][:, None],
        "masks": (classes == labels[:, None, None]).astype(np.uint8),
        "classes": classes,
        "depth": classes.astype(np.float32),
        "number": number,
    }


def typed(samples, without=()):
    return fl.Typed(samples, **{n: kind for n, kind in KINDS.items() if n not in without})


def scenes(count, objects=None, without=()):
    return typed([scene(number, objects) for number in range(count)], without)


def samples_of(loader):
    """Every row that is no padding, as a dict of arrays."""
    rows = []
    for batch in loader:
        names = [name for name in (*KINDS, "indices") if hasattr(batch, name)]
        for row in range(len(batch.indices) - batch.pad):
            rows.append({name: np.array(getattr(batch, name)[row]) for name in names})
    return rows


def extent(mask):
    rows, columns = mask.nonzero()
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
