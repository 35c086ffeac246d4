"""One script with MXNet's iterators, run on MXNet and on feedline.compat.mxnet.

train   ImageRecordIter: random resized crop to 224, flip, normalise
eval    ImageRecordIter: shorter side to 256, central 224, normalise
faces   ImageRecordIter: records of 112 x 112, flip, normalise
ssd     ImageDetRecordIter: SSD's colour jitter, expansion and five crop samplers, to 300 x 300
csv     CSVIter: 100 floats to a row, and a file of labels
libsvm  LibSVMIter: 40 of a million columns to a row
mnist   MNISTIter: 60,000 images of 28 x 28
arrays  NDArrayIter: 60,000 shuffled arrays of 784 floats, with labels
list    ImageIter: as train, with MXNet's list of augmenters
"""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from suites import photos

WORKLOADS = ["train", "eval", "faces", "ssd", "csv", "libsvm", "mnist", "arrays", "list"]
CONTESTANTS = ["feedline", "mxnet"]
UNIT = "sample"

CSV_COLUMNS, LIBSVM_COLUMNS = 100, 1_000_000

_NORMALIZE = {
    f"{name}_{colour}": value
    for name, values in {"mean": photos.MEAN, "std": photos.STD}.items()
    for colour, value in zip("rgb", values, strict=True)
}
_IMAGES = {
    "train": {
        "data_shape": (3, 224, 224),
        "random_resized_crop": True,
        "min_random_area": 0.08,
        "min_aspect_ratio": 0.75,
        "max_aspect_ratio": 4 / 3,
        "rand_mirror": True,
        "shuffle": True,
    },
    "eval": {"data_shape": (3, 224, 224), "resize": 256},
    "faces": {"data_shape": (3, 112, 112), "rand_mirror": True, "shuffle": True},
    "ssd": {
        "data_shape": (3, 300, 300),
        "shuffle": True,
        "inter_method": 10,
        "max_random_hue": 18,
        "max_random_saturation": 32,
        "max_random_illumination": 32,
        "max_random_contrast": 0.5,
        **{
            f"random_{name}_prob": 0.5 for name in ("hue", "saturation", "illumination", "contrast")
        },
        "rand_mirror_prob": 0.5,
        "rand_pad_prob": 0.5,
        "max_pad_scale": 4,
        "rand_crop_prob": 0.833333,
        "num_crop_sampler": 5,
        "min_crop_scales": (0.3,),
        "min_crop_aspect_ratios": (0.5,),
        "max_crop_aspect_ratios": (2.0,),
        "min_crop_overlaps": (0.1, 0.3, 0.5, 0.7, 0.9),
    },
}


def prepare(folder: Path, options: Namespace) -> Path:
    # Imported here because MXNet's environment, which imports this module too, lacks feedline.
    from suites.mxnet.data import add_data

    return add_data(photos.prepare(folder, options))


def call_of(mx: Any, workload: str, folder: Path, threads: int) -> tuple[Any, dict[str, Any]]:
    """Returns the iterator's class and its arguments."""
    own = folder / "mxnet"
    if workload == "csv":
        files = {"data_csv": f"{own}/data.csv", "label_csv": f"{own}/labels.csv"}
        return mx.io.CSVIter, {**files, "data_shape": (CSV_COLUMNS,), "batch_size": 1000}
    if workload == "libsvm":
        files = {"data_libsvm": f"{own}/data.libsvm"}
        return mx.io.LibSVMIter, {**files, "data_shape": (LIBSVM_COLUMNS,), "batch_size": 1000}
    if workload == "mnist":
        files = {"image": f"{own}/images-ubyte", "label": f"{own}/labels-ubyte"}
        return mx.io.MNISTIter, {**files, "batch_size": 100, "silent": True}
    if workload == "arrays":
        data = np.random.default_rng(0).random((60_000, 784), np.float32)
        arrays = {"data": data, "label": np.arange(len(data))}
        return mx.io.NDArrayIter, {**arrays, "batch_size": 100, "shuffle": True}
    if workload == "list":
        root = photos.images_of("train", folder)
        files = {"path_imgrec": f"{root}.rec", "path_imgidx": f"{root}.idx"}
        steps = dict.fromkeys(["shuffle", "rand_crop", "rand_resize", "rand_mirror"], True)
        steps |= {"mean": True, "std": True}
        shapes = {"batch_size": photos.BATCH, "data_shape": (3, 224, 224)}
        return mx.image.ImageIter, {**files, **shapes, **steps, "inter_method": 1}

    root = photos.images_of(workload, folder)
    arguments = {
        "path_imgrec": f"{root}.rec",
        "batch_size": photos.BATCH,
        "preprocess_threads": threads,
        "verbose": False,
        **_NORMALIZE,
        **_IMAGES[workload],
    }
    if workload == "ssd":
        return mx.io.ImageDetRecordIter, arguments | {"path_imglist": f"{own}/objects.lst"}
    return mx.io.ImageRecordIter, arguments | {"path_imgidx": f"{root}.idx"}


def run_epoch(iterators: list[Any]) -> int:
    """Takes batches from each in turn, until all have ended."""
    count, running = 0, list(iterators)
    while running:
        for iterator in list(running):
            if (batch := next(iterator, None)) is None:
                iterator.reset()
                running.remove(iterator)
            else:
                batch.data[0].wait_to_read()
                count += iterator.batch_size
    return count
