"""The DataLoader and the transforms that the peers run in."""

import functools
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torchvision.transforms import v2

from suites.video import FRAMES, MEAN, SIDE, SIZES, SPREAD, STD, STRIDE, videos_in

# Gives some frames of an open video as (frames, height, width, channels).
Read = Callable[[Any, list[int]], torch.Tensor]


def chosen(workload: str, length: int) -> list[int]:
    if workload == "kinetics":
        start = random.randrange(length - (FRAMES - 1) * STRIDE)
        return list(range(start, start + FRAMES * STRIDE, STRIDE))
    if workload == "spread":
        return [int((part + random.random()) * length / SPREAD) for part in range(SPREAD)]
    return [random.randrange(length)]


class Videos(torch.utils.data.Dataset):
    def __init__(self, workload: str, folder: Path, open_: Callable[..., Any], read: Read) -> None:
        self._workload, self._paths, self._read = workload, videos_in(folder, workload), read
        self._open = functools.cache(open_) if "robot" in workload else open_
        self._crop = v2.RandomResizedCrop(SIDE)
        self._mean, self._std = (255 * torch.tensor(each)[:, None, None] for each in (MEAN, STD))

    def __len__(self) -> int:
        return SIZES[self._workload][0]

    def __getitem__(self, index: int) -> torch.Tensor:
        video = self._open(self._paths[index % len(self._paths)])
        # torchvision resizes uint8 fastest with the channels last in memory.
        clip = self._crop(self._read(video, chosen(self._workload, len(video))).movedim(3, 1))
        return clip.contiguous().float().sub_(self._mean).div_(self._std)


def epoch_of(
    workload: str, folder: Path, open_: Callable[..., Any], read: Read, threads: int
) -> Callable[[], int]:
    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(
        Videos(workload, folder, open_, read),
        SIZES[workload][1],
        shuffle=True,
        # One thread needs no worker, and so no copy between processes.
        num_workers=threads if threads > 1 else 0,
        persistent_workers=threads > 1,
    )
    return lambda: sum(map(len, loader))
