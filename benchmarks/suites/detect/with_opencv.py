import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from suites.detect import BATCH, FILL, HSV, SCALE, SHIFT, SIDE, samples_in

LEVELS = np.arange(256)


class Mosaics(torch.utils.data.Dataset):
    def __init__(self, folder: Path, warps: bool) -> None:
        self._samples, self._warps = samples_in(folder), warps

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Any:
        samples = [self._samples[index], *random.sample(self._samples, 3)]
        if self._warps:
            image, boxes, labels = mosaic(samples, 0.5, 0.25)
            image, boxes = scaled_and_shifted(image, boxes)
        else:
            image, boxes, labels = mosaic(samples, random.uniform(*SCALE), 0)
        image = jittered(image)
        if random.random() < 0.5:
            image, boxes[:, [0, 2]] = cv2.flip(image, 1), SIDE - boxes[:, [2, 0]]
        kept = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 2
        planes = np.empty((3, SIDE, SIDE), np.uint8)
        cv2.split(image, list(planes))
        return torch.from_numpy(planes), boxes[kept], labels[kept]


def mosaic(samples: list[Any], scale: float, margin: float) -> tuple[Any, Any, Any]:
    canvas, all_boxes = np.full((SIDE, SIDE, 3), FILL, np.uint8), []
    center = np.array([random.uniform(margin, 1 - margin) for _ in "xy"]) * SIDE
    center = center.astype(int).clip(1, SIDE - 1)
    for quarter, (path, boxes, _) in enumerate(samples):
        image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        factor = scale * SIDE / max(image.shape)
        size = np.rint(np.array(image.shape[1::-1]) * factor).astype(int)
        corner = center - size * [quarter % 2 == 0, quarter < 2]
        start, end = corner.clip(0), (corner + size).clip(max=SIDE)
        left, top = ((start - corner) / factor).astype(int)
        right, bottom = np.ceil((end - corner) / factor).astype(int)
        place = canvas[start[1] : end[1], start[0] : end[0]]
        cv2.resize(image[top:bottom, left:right], place.shape[1::-1], dst=place)
        all_boxes.append((boxes * factor + np.tile(corner, 2)).clip(0, SIDE))
    return canvas, np.concatenate(all_boxes), np.concatenate([each[2] for each in samples])


def scaled_and_shifted(image: Any, boxes: Any) -> tuple[Any, Any]:
    scale = random.uniform(*SCALE)
    x, y = (SIDE * (random.uniform(-SHIFT, SHIFT) + (1 - scale) / 2) for _ in "xy")
    matrix = np.array([[scale, 0, x], [0, scale, y]])
    image = cv2.warpAffine(image, matrix, (SIDE, SIDE), borderValue=(FILL,) * 3)
    return image, (boxes * scale + [x, y, x, y]).clip(0, SIDE)


def jittered(image: Any) -> Any:
    hue, saturation, value = (random.uniform(-most, most) for most in HSV)
    tables = [(LEVELS + 180 * hue) % 180, LEVELS * (1 + saturation), LEVELS * (1 + value)]
    cv2.cvtColor(image, cv2.COLOR_RGB2HSV, dst=image)
    cv2.LUT(image, np.dstack(tables).clip(0, 255).astype(np.uint8), dst=image)
    return cv2.cvtColor(image, cv2.COLOR_HSV2RGB, dst=image)


def collate(samples: list[Any]) -> Any:
    images, boxes, labels = zip(*samples, strict=True)
    return torch.utils.data.default_collate(images), boxes, labels


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(
        Mosaics(folder, workload == "detect"),
        BATCH,
        shuffle=True,
        num_workers=threads,
        collate_fn=collate,
        persistent_workers=True,
    )
    return lambda: sum(len(images) for images, _, _ in loader)
