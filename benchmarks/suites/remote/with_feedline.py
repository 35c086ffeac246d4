from collections.abc import Callable
from pathlib import Path

import feedline as fl
from suites.photos.with_feedline import make_loader
from suites.remote import SHARDS, root_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    source = fl.WebDataset(f"{root_of(workload, folder)}/{{00..{SHARDS - 1}}}.tar")
    loader = make_loader("train", folder, source=source, threads=threads)
    return lambda: sum(len(images) for images, _ in loader)
