import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from PIL import Image
from torch.utils.data import DataLoader, Dataset, default_collate
from torchvision import tv_tensors
from torchvision.transforms import v2

from suites.augment import BATCH, CLASSES, MEAN, STD, steps_of
from suites.photos.with_torch import decode

# Photos are Pillow images or tensors, whichever torchvision runs the recipe faster on.
ON_PILLOW = {"simclr", "ssd"}


class Small(Dataset):
    def __init__(self, folder: Path, transform: Any) -> None:
        self.images, self.transform = np.load(folder / "small.npy"), transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Any:
        return self.transform(Image.fromarray(self.images[index])), index % 10


class Boxed(Dataset):
    def __init__(self, folder: Path, transform: Any, read: Callable[[Path], Any]) -> None:
        document = json.loads((folder / "boxes.json").read_text())
        self.paths = [folder / "photos" / image["file_name"] for image in document["images"]]
        boxes = torch.tensor([entry["bbox"] for entry in document["annotations"]])
        self.boxes = torchvision.ops.box_convert(boxes, "xywh", "xyxy").view(len(self.paths), -1, 4)
        self.transform, self.read = transform, read

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        image = self.read(self.paths[index])
        size = v2.functional.get_size(image)
        boxes = tv_tensors.BoundingBoxes(self.boxes[index], format="XYXY", canvas_size=size)
        return self.transform(image, {"boxes": boxes, "labels": torch.ones(len(boxes))})


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    torch.set_num_threads(1)
    to_floats = [v2.ToImage(), v2.ToDtype(torch.float32, True), v2.Normalize(MEAN, STD, True)]
    transform = v2.Compose(steps_of(workload, v2, to_floats))
    mixup = v2.MixUp(alpha=0.2, num_classes=CLASSES)

    def read(path: Path) -> Any:
        if workload in ON_PILLOW:
            return Image.open(path).convert("RGB")
        return tv_tensors.Image(decode(path))

    def views(image: Any) -> Any:
        return transform(image), transform(image)

    def collate(samples: list[Any]) -> Any:
        if workload == "ssd":
            images, targets = zip(*samples, strict=True)
            return default_collate(images), targets
        batch = default_collate(samples)
        return mixup(*batch) if workload == "randaugment" else batch

    if workload == "cifar":
        data = Small(folder, transform)
    elif workload == "ssd":
        data = Boxed(folder, transform, read)
    else:
        each = views if workload == "simclr" else transform
        data = torchvision.datasets.ImageFolder(folder / "photos", each, loader=read)
    loader = DataLoader(
        data,
        BATCH[workload],
        shuffle=True,
        num_workers=threads,
        persistent_workers=threads > 0,
        collate_fn=collate,
    )
    return lambda: sum(len(labels) for _, labels in loader)
