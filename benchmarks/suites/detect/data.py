"""Gives some of the photo suite's files random boxes, about as many as COCO's have."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from suites.photos.data import make_data as make_photos

SAMPLES, OBJECTS, CLASSES = 400, 7, 80


def make_data(parent: Path, photos: Path | None) -> Path:
    folder, rng, rows = make_photos(parent, photos), np.random.default_rng(0), []
    for path in sorted(folder.glob("photos/*/*.jpg"), key=lambda path: path.name)[:SAMPLES]:
        with Image.open(path) as image:
            corners = np.sort(rng.random((OBJECTS, 2, 2)), axis=1) * image.size
        labels = rng.integers(CLASSES, size=OBJECTS).tolist()
        rows.append([str(path.relative_to(folder)), corners.reshape(-1, 4).tolist(), labels])
    (folder / "objects.json").write_text(json.dumps(rows))
    return folder
