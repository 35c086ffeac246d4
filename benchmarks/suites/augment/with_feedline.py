from collections.abc import Callable
from pathlib import Path

import numpy as np

import feedline as fl
from feedline import transforms as T
from suites.augment import BATCH, CLASSES, MEAN, STD, steps_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    steps = steps_of(workload, T, [T.Normalize(MEAN, STD)])
    if workload == "cifar":
        images = np.load(folder / "small.npy")
        source = fl.TensorDataset(images, np.arange(len(images)) % 10)
    elif workload == "ssd":
        source = fl.Coco(folder / "photos", folder / "boxes.json")
    else:
        source = fl.ImageFolder(folder / "photos")
        mixup = T.MixUp(alpha=0.2, num_classes=CLASSES)
        steps = [T.Views(steps, steps)] if workload == "simclr" else [*steps, mixup]
    loader = fl.Loader(source, steps, batch_size=BATCH[workload], shuffle=True, threads=threads)
    return lambda: sum(len(batch.indices) for batch in loader)
