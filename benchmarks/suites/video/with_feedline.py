from collections.abc import Callable
from pathlib import Path

import feedline as fl
from feedline import transforms as T
from suites.video import FRAMES, MEAN, SIDE, SIZES, SPREAD, STD, STRIDE, videos_in


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    (samples, batch), source = SIZES[workload], fl.VideoFolder(folder / workload)
    steps = [T.RandomResizedCrop(SIDE), T.Normalize(MEAN, STD)]
    if workload == "kinetics":
        steps.insert(0, T.Clip(FRAMES, STRIDE))
    elif workload == "spread":
        steps.insert(0, T.SpreadFrames(SPREAD, random=True))
    loaders = []

    def epoch() -> int:
        # Within the first epoch, which thus pays for the index that VideoFrames makes.
        if not loaders:
            own = fl.VideoFrames(videos_in(folder, workload)) if "robot" in workload else source
            order = {"shuffle": True, "epoch_size": samples}
            loaders.append(fl.Loader(own, steps, batch_size=batch, threads=threads, **order))
        return sum(len(batch.indices) for batch in loaders[0])

    return epoch
