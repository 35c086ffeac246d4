from collections.abc import Callable
from pathlib import Path

import feedline as fl
from feedline import transforms as T
from suites.segment import BATCH, JITTER, MEAN, SIDE, STD, pairs_in


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    in_floats = workload == "segment"
    mask = fl.Mask(1, dtype="int64" if in_floats else "uint8")
    source = fl.Typed(pairs_in(folder), image=fl.Image(0), mask=mask)
    steps = [T.RandomResizedCrop(SIDE), T.RandomHorizontalFlip(), T.ColorJitter(*JITTER)]
    steps += [T.Normalize(MEAN, STD)] * in_floats
    loader = fl.Loader(source, steps, batch_size=BATCH, shuffle=True, threads=threads)
    return lambda: sum(len(images) for images, _ in loader)
