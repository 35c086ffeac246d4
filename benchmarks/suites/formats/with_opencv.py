"""As OpenCV's users write it: its resize does not antialias, which is less work."""

import random
from collections.abc import Callable
from pathlib import Path

import cv2
import torch
from torchvision.transforms import RandomResizedCrop

from suites.formats import MEAN, PATCH, SIDE, STD
from suites.formats.peers import epoch_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    cv2.setNumThreads(0)
    mean, std = (255 * torch.tensor(each).view(3, 1, 1) for each in (MEAN, STD))

    def load(path: str) -> torch.Tensor:
        pixels = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        if workload == "png2k":
            top, left = (random.randint(0, side - PATCH) for side in pixels.shape[:2])
            pixels = pixels[top : top + PATCH, left : left + PATCH]
        elif workload != "png32":
            planes = torch.from_numpy(pixels).permute(2, 0, 1)
            top, left, high, wide = RandomResizedCrop.get_params(planes, (0.08, 1), (3 / 4, 4 / 3))
            pixels = cv2.resize(pixels[top : top + high, left : left + wide], (SIDE, SIDE))
        planes = torch.from_numpy(pixels).permute(2, 0, 1)
        return planes.to(torch.float32, memory_format=torch.contiguous_format).sub_(mean).div_(std)

    return epoch_of(workload, folder, load, threads)
