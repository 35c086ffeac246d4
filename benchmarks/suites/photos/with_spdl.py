import math
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import spdl.io
import torch
from spdl.pipeline import PipelineBuilder

from suites.photos import BATCH, MEAN, STD, images_of


def filters(workload: str) -> str:
    """FFmpeg's filter graph for one image."""
    flip = "hflip," if workload != "eval" and random.random() < 0.5 else ""
    if workload == "train":
        area, ratio = random.uniform(0.08, 1), math.exp(random.uniform(-0.288, 0.288))
        width, height = f"min(iw,sqrt(iw*ih*{area * ratio}))", f"min(ih,sqrt(iw*ih*{area / ratio}))"
        place = f"(iw-ow)*{random.random()}:(ih-oh)*{random.random()}"
        resize = f"crop='{width}':'{height}':{place},scale=224:224:flags=bilinear,"
    elif workload == "eval":
        resize = "scale=256:256:force_original_aspect_ratio=increase:flags=bilinear,crop=224:224,"
    else:
        resize = ""
    return f"{resize}{flip}format=rgb24"


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    torch.set_num_threads(1)
    files = sorted(map(str, images_of(workload, folder).glob("*/*")))
    mean, std = (torch.tensor(values).view(1, 3, 1, 1) for values in (MEAN, STD))

    def decode(path: str) -> Any:
        return spdl.io.decode_packets(spdl.io.demux_image(path), filter_desc=filters(workload))

    def collate(frames: list[Any]) -> torch.Tensor:
        images = spdl.io.to_torch(spdl.io.convert_frames(frames)).permute(0, 3, 1, 2)
        return images.to(torch.float32, memory_format=torch.contiguous_format).sub_(mean).div_(std)

    def epoch() -> int:
        builder = PipelineBuilder().add_source(files).pipe(decode, concurrency=threads)
        pipeline = builder.aggregate(BATCH).pipe(collate).add_sink(3).build(num_threads=threads + 1)
        with pipeline.auto_stop():
            return sum(len(images) for images in pipeline.get_iterator(timeout=60))

    return epoch
