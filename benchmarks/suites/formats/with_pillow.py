from collections.abc import Callable
from pathlib import Path

import torch
from torchvision.datasets.folder import pil_loader
from torchvision.transforms import v2

from suites.formats import MEAN, STD, geometry
from suites.formats.peers import epoch_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    to_floats = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    transform = v2.Compose([*geometry(workload, v2), *to_floats, v2.Normalize(MEAN, STD, True)])
    return epoch_of(workload, folder, lambda path: transform(pil_loader(path)), threads)
