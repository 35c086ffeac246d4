"""The program that both contestants run, each with its own three imports."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import PIL.Image
import torch
import torchvision

from suites.photos import BATCH


def recipe(transforms: ModuleType) -> Any:
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(224),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )


class Photos(torch.utils.data.Dataset):
    def __init__(self, root: Path, image: ModuleType, transforms: ModuleType) -> None:
        self.samples = torchvision.datasets.ImageFolder(root).samples
        self.open, self.transform = image.open, recipe(transforms)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, label = self.samples[index]
        return self.transform(self.open(path).convert("RGB")), label


def epoch_of(
    workload: str, folder: Path, workers: int, loader: type, *modules: ModuleType
) -> Callable[[], int]:
    torch.set_num_threads(1)
    root = folder / "photos"
    if workload == "folder":
        data = torchvision.datasets.ImageFolder(root, recipe(torchvision.transforms))
    else:
        data = Photos(root, *modules if workload == "own" else (PIL.Image, torchvision.transforms))
    batches = loader(data, BATCH, shuffle=True, num_workers=workers, persistent_workers=True)
    return lambda: sum(len(images) for images, _ in batches)
