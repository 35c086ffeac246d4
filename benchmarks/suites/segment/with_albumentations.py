from collections.abc import Callable
from pathlib import Path
from typing import Any

import albumentations as A
import cv2
from albumentations.pytorch import ToTensorV2

from suites.segment import JITTER, MEAN, SIDE, STD
from suites.segment.peers import epoch_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    cv2.setNumThreads(0)
    in_floats = workload == "segment"
    steps = [A.RandomResizedCrop((SIDE, SIDE)), A.HorizontalFlip(), A.ColorJitter(*JITTER, p=1)]
    transform = A.Compose([*steps, *[A.Normalize(MEAN, STD)] * in_floats, ToTensorV2()])

    def load(image: str, mask: str) -> Any:
        pixels = cv2.imread(image, cv2.IMREAD_COLOR_RGB)
        made = transform(image=pixels, mask=cv2.imread(mask, cv2.IMREAD_UNCHANGED))
        return made["image"], made["mask"].long() if in_floats else made["mask"]

    return epoch_of(folder, load, threads)
