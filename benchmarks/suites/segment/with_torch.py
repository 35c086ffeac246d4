from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torchvision import io, tv_tensors
from torchvision.transforms import v2

from suites.photos.with_torch import decode
from suites.segment import JITTER, MEAN, SIDE, STD
from suites.segment.peers import epoch_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    steps = [v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip(), v2.ColorJitter(*JITTER)]
    if workload == "segment":
        types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64}
        steps += [v2.ToDtype(types, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    transform = v2.Compose([*steps, v2.ToPureTensor()])

    def load(image: str, mask: str) -> Any:
        return transform(tv_tensors.Image(decode(image)), tv_tensors.Mask(io.decode_image(mask)[0]))

    return epoch_of(folder, load, threads)
