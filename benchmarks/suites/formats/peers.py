"""The DataLoader that both peers run in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision

from suites.formats import BATCHES


def epoch_of(
    workload: str, folder: Path, load: Callable[[str], Any], threads: int
) -> Callable[[], int]:
    torch.set_num_threads(1)
    data = torchvision.datasets.ImageFolder(folder / workload, loader=load)
    loader = torch.utils.data.DataLoader(
        data, BATCHES[workload], shuffle=True, num_workers=threads, persistent_workers=True
    )
    return lambda: sum(len(images) for images, _ in loader)
