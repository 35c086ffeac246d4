from collections.abc import Callable
from pathlib import Path

from feedline.torch import DataLoader, Image, transforms
from suites.dataloader.program import epoch_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    return epoch_of(workload, folder, threads, DataLoader, Image, transforms)
