from collections.abc import Callable
from pathlib import Path

import numpy as np

import feedline as fl
from feedline.compat.rocal import Pipeline, fn, types
from suites.photos import BATCH, MEAN, STD, images_of
from suites.photos.with_feedline import make_loader

SIDE = 224
CONVERSIONS = 10


def script(folder: Path, threads: int) -> Callable[[], int]:
    from feedline.compat.rocal.plugin.pytorch import ROCALClassificationIterator

    root = images_of("train", folder)
    with Pipeline(BATCH, threads, rocal_cpu=True, prefetch_queue_depth=6) as pipe:
        files, _ = fn.readers.file(file_root=root)
        images = fn.decoders.image_slice(files, file_root=root, random_shuffle=True)
        smooth = types.TRIANGULAR_INTERPOLATION
        images = fn.resize(images, resize_width=SIDE, resize_height=SIDE, interpolation_type=smooth)
        images = fn.crop_mirror_normalize(
            images,
            crop=(SIDE, SIDE),
            mirror=fn.random.coin_flip(),
            mean=MEAN,
            std=STD,
            output_layout=types.NCHW,
            output_dtype=types.FLOAT,
        )
        pipe.set_outputs(images)

    def epoch() -> int:
        # Building and resetting start the work, so both belong inside the time.
        batches = ROCALClassificationIterator(pipe.build())
        batches.reset()
        return sum(len(images) for [images], _ in batches)

    return epoch


def conversion(workload: str) -> Callable[[], int]:
    images = np.random.default_rng(0).integers(0, 256, (BATCH, SIDE, SIDE, 3), np.uint8)
    out = np.empty((BATCH, 3, SIDE, SIDE), np.float32)
    scale = 1 / np.array(STD, np.float32)
    bias = -np.array(MEAN, np.float32) * scale

    def epoch() -> int:
        for _ in range(CONVERSIONS):
            if workload == "to_tensor":
                fl.to_tensor(images, out, multiplier=scale, offset=bias)
            elif workload == "numpy":
                out[...] = (images * scale + bias).transpose(0, 3, 1, 2)
            else:
                np.multiply(images.transpose(0, 3, 1, 2), scale[:, None, None], out=out)
                np.add(out, bias[:, None, None], out=out)
        return CONVERSIONS * BATCH

    return epoch


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    if workload == "script":
        return script(folder, threads)
    if workload == "native":
        loader = make_loader("train", folder, threads=threads, framework="torch")
        return lambda: sum(len(images) for images, _ in loader)
    return conversion(workload)
