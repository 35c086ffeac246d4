from collections.abc import Callable
from pathlib import Path

import mxnet as mx
from suites.photos import BATCH, MEAN, STD, images_of

RANDOM = {"rand_mirror": True, "shuffle": True}
ARGUMENTS = {
    "train": {
        "data_shape": (3, 224, 224),
        "random_resized_crop": True,
        "min_random_area": 0.08,
        "max_random_area": 1.0,
        "min_aspect_ratio": 0.75,
        "max_aspect_ratio": 4 / 3,
        **RANDOM,
    },
    "eval": {"data_shape": (3, 224, 224), "resize": 256},
    "faces": {"data_shape": (3, 112, 112), **RANDOM},
}


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    root = images_of(workload, folder)
    batches = mx.io.ImageRecordIter(
        path_imgrec=f"{root}.rec",
        path_imgidx=f"{root}.idx",
        batch_size=BATCH,
        preprocess_threads=threads,
        verbose=False,
        ctx="cpu",  # otherwise MXNet caps its threads at half the cores
        **dict(zip(("mean_r", "mean_g", "mean_b"), MEAN, strict=True)),
        **dict(zip(("std_r", "std_g", "std_b"), STD, strict=True)),
        **ARGUMENTS[workload],
    )

    def epoch() -> int:
        batches.reset()
        count = 0
        for batch in batches:
            batch.data[0].wait_to_read()
            count += BATCH
        return count

    return epoch
