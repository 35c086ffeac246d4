import functools
from collections.abc import Callable
from pathlib import Path

import feedline as fl
from feedline import transforms as T
from suites.video import FRAMES, MEAN, SIDE, SIZES, SPREAD, STD, STRIDE, videos_in


def loader_of(workload: str, folder: Path, threads: int, samples: int) -> fl.Loader:
    steps = [T.RandomResizedCrop(SIDE), T.Normalize(MEAN, STD)]
    if "robot" in workload:
        source = fl.VideoFrames(videos_in(folder, workload))
    else:
        source, is_spread = fl.VideoFolder(folder / workload), workload == "spread"
        steps.insert(
            0, T.SpreadFrames(SPREAD, random=True) if is_spread else T.Clip(FRAMES, STRIDE)
        )
    order = {"shuffle": True, "epoch_size": samples}
    return fl.Loader(source, steps, batch_size=SIZES[workload][1], threads=threads, **order)


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    # Made within the first epoch, which thus pays for the index that VideoFrames makes.
    loader = functools.cache(lambda: loader_of(workload, folder, threads, SIZES[workload][0]))
    return lambda: sum(len(batch.indices) for batch in loader())
