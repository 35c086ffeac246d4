from collections.abc import Callable
from functools import partial
from pathlib import Path

from torchcodec.decoders import VideoDecoder

from suites.video.peers import epoch_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    open_ = partial(VideoDecoder, dimension_order="NHWC", seek_mode="approximate")
    return epoch_of(workload, folder, open_, lambda own, at: own.get_frames_at(at).data, threads)
