from collections.abc import Callable
from pathlib import Path

import feedline as fl
from suites.photos.with_feedline import make_loader

SOURCES = {
    "folder": (fl.ImageFolder, "photos"),
    "tar": (fl.WebDataset, "photos.tar"),
    "recordio": (fl.RecordIO, "photos.rec"),
    "tfrecord": (fl.TFRecord, "photos.tfrecord"),
}


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    kind, name = SOURCES[workload]
    loader = make_loader("train", folder, source=kind(folder / name), threads=threads)
    return lambda: sum(len(images) for images, _ in loader)
