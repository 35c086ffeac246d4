"""Adds random boxes and small arrays to the photos suite's files."""

import json
from pathlib import Path

import numpy as np

import feedline as fl
from feedline import transforms as T
from suites.photos import data

BOXES = 7  # COCO's average
SMALL_IMAGES = 20_000


def make_data(parent: Path, photos: Path | None) -> Path:
    folder = data.make_data(parent, photos)
    if not (folder / "boxes.json").exists():
        source = fl.ImageFolder(folder / "photos")
        crop = [T.RandomResizedCrop(32)]
        loader = fl.Loader(source, crop, batch_size=len(source), layout="NHWC", cache_dir=False)
        np.save(folder / "small.npy", np.resize(loader.peek().image, (SMALL_IMAGES, 32, 32, 3)))
        (folder / "boxes.json").write_text(json.dumps(annotations(source)))
    return folder


def annotations(source: fl.ImageFolder) -> dict[str, list[dict[str, object]]]:
    rng = np.random.default_rng(0)
    images, objects = [], []
    for number, (key, size) in enumerate(zip(source.keys, source.sizes[:, ::-1], strict=True)):
        images.append({"id": number, "file_name": str(Path(key).relative_to(source.root))})
        sides = rng.uniform(0.05, 0.7, (BOXES, 2)) * size
        for box in np.hstack([rng.random((BOXES, 2)) * (size - sides), sides]).tolist():
            objects.append({"id": len(objects), "image_id": number, "category_id": 1, "bbox": box})
    return {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "thing"}]}
