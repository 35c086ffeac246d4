from collections.abc import Callable
from pathlib import Path

import feedline as fl
from feedline import transforms as T
from suites.formats import BATCHES, MEAN, STD, geometry


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    source, steps = (
        fl.ImageFolder(folder / workload),
        [*geometry(workload, T), T.Normalize(MEAN, STD)],
    )
    loader = fl.Loader(source, steps, batch_size=BATCHES[workload], shuffle=True, threads=threads)
    return lambda: sum(len(images) for images, _ in loader)
