from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from decord import VideoReader

from suites.video.peers import epoch_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int] | None:
    if "robot" in workload:  # it has no AV1, and reads ahead for as long as a file is open
        return None

    def read(video: VideoReader, frames: list[int]) -> torch.Tensor:
        return torch.from_numpy(video.get_batch(frames).asnumpy())

    return epoch_of(workload, folder, partial(VideoReader, num_threads=1), read, threads)
