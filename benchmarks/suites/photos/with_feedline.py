from collections.abc import Callable
from pathlib import Path
from typing import Any

import feedline as fl
from feedline import transforms as T
from suites.photos import BATCH, images_of

STEPS = {
    "train": [T.RandomResizedCrop(224), T.RandomHorizontalFlip()],
    "eval": [T.Resize(256), T.CenterCrop(224)],
    "faces": [T.RandomHorizontalFlip()],
}


def make_loader(workload: str, folder: Path, **options: Any) -> fl.Loader:
    root = images_of(workload, folder)
    source = fl.RecordIO(root.with_suffix(".rec")) if workload == "faces" else fl.ImageFolder(root)
    steps = [*STEPS[workload], T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)]
    defaults = {"source": source, "batch_size": BATCH, "shuffle": workload != "eval"}
    return fl.Loader(transforms=steps, **defaults | options)


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    loader = make_loader(workload, folder, threads=threads)
    return lambda: sum(len(images) for images, _ in loader)
