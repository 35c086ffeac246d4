"""Times the GPU back end beside the CPU one, torchvision's GPU decoding and DALI.

Every contestant delivers normalised float32 batches in device memory. It needs no network: a peer
that is not installed is left out, and without --photos the images are synthetic.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

import feedline as fl
from feedline import transforms as T
from suites.photos import MEAN, STD
from suites.photos.with_feedline import STEPS

# Runs one epoch, and says how many images it delivered.
Epoch = Callable[[], int]
SECONDS = 5


def with_feedline(workload: str, files: list[str], options: Any, backend: Any = "auto") -> Epoch:
    loader = fl.Loader(
        fl.ImageList(files),
        [*STEPS[workload], T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)],
        batch_size=options.batch_size,
        shuffle=workload == "train",
        threads=options.threads,
        device="cuda",
        backend=backend,
        cache_dir=tempfile.mkdtemp(dir=options.scratch),
    )
    return lambda: sum(len(batch.image) for batch in loader)


def with_cpu_back_end(workload: str, files: list[str], options: Any) -> Epoch:
    return with_feedline(workload, files, options, "cpu")


def with_torchvision(workload: str, files: list[str], options: Any) -> Epoch:
    from torchvision import io
    from torchvision.transforms import v2

    train = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    crop = v2.Compose(train if workload == "train" else [v2.Resize(256), v2.CenterCrop(224)])
    normalize, size = v2.Normalize(MEAN, STD, inplace=True), options.batch_size

    def deliver(encoded: list[Any]) -> int:
        images = io.decode_jpeg(encoded, io.ImageReadMode.RGB, device="cuda")
        return len(normalize(torch.stack([crop(image) for image in images]).float()))

    def epoch() -> int:
        batches = [files[start : start + size] for start in range(0, len(files), size)]
        with ThreadPoolExecutor(options.threads) as pool:
            return sum(map(deliver, pool.map(lambda names: [*map(io.read_file, names)], batches)))

    return epoch


def with_dali(workload: str, files: list[str], options: Any) -> Epoch:
    from nvidia.dali import fn, pipeline_def, types

    @pipeline_def(batch_size=options.batch_size, num_threads=options.threads, device_id=0, seed=1)
    def graph() -> Any:
        jpeg, _ = fn.readers.file(files=files, random_shuffle=workload == "train")
        if workload == "train":
            image = fn.resize(fn.decoders.image_random_crop(jpeg, device="mixed"), size=[224, 224])
            extra = {"mirror": fn.random.coin_flip()}
        else:
            image = fn.resize(fn.decoders.image(jpeg, device="mixed"), resize_shorter=256)
            extra = {"crop": [224, 224]}
        return fn.crop_mirror_normalize(image, mean=MEAN, std=STD, dtype=types.FLOAT, **extra)

    pipeline = graph()
    pipeline.build()
    return lambda: sum(len(pipeline.run()[0]) for _ in range(len(files) // options.batch_size))


CONTESTANTS = {
    "feedline": with_feedline,
    'feedline, backend="cpu"': with_cpu_back_end,
    "torchvision": with_torchvision,
    "DALI": with_dali,
}


def synthetic_photos(folder: Path, count: int) -> list[str]:
    """Noise at several scales, in about the size and the bytes of an ImageNet photo."""
    for number in range(count):
        rng = np.random.default_rng(number)
        layers = [
            Image.fromarray(rng.integers(0, 256, (375 // n, 500 // n, 3), np.uint8)).resize(
                (500, 375)
            )
            for n in (1, 3, 9, 27, 81)
        ]
        pixels = np.average(layers, axis=0, weights=[1, 2, 3, 4, 5]).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=94, subsampling=0)
    return [str(folder / f"{number}.jpg") for number in range(count)]


def timed(epoch: Epoch) -> tuple[float, float]:
    """Images a second, and CPU microseconds for each."""
    cpu, start = time.process_time(), time.perf_counter()
    count = epoch()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return count / (time.perf_counter() - start), (time.process_time() - cpu) / count * 1e6


def report(name: str, workload: str, files: list[str], options: Any) -> str:
    try:
        epoch = CONTESTANTS[name](workload, files, options)
        timed(epoch)  # compiles kernels, and leaves the seek marks
    except (ImportError, RuntimeError) as error:
        if name.startswith("feedline"):
            raise
        return f"left out: {str(error).splitlines()[0]}"
    runs, start = [], time.perf_counter()
    while not runs or time.perf_counter() - start < SECONDS:
        runs.append(timed(epoch))
    rate, cpu = map(statistics.median, zip(*runs, strict=True))
    return f"{rate:10,.0f} images a second {cpu:8,.0f} CPU µs an image"


def main() -> None:
    data = os.environ.get("FEEDLINE_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", default=data and Path(data, "photos"), help="class folders")
    parser.add_argument("--images", type=int, default=10_240, help="in an epoch; files may repeat")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--threads", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    options = parser.parse_args()
    try:
        fl.Loader(fl.TensorDataset(np.zeros(1)), batch_size=1, device="cuda")
    except RuntimeError as error:
        sys.exit(str(error))

    with tempfile.TemporaryDirectory() as options.scratch:
        if options.photos:
            keys = fl.ImageFolder(options.photos).keys
            photos = [key for key in keys if key.lower().endswith((".jpg", ".jpeg"))]
        else:
            photos = synthetic_photos(Path(options.scratch), min(options.images, 200))
        files = [photos[i % len(photos)] for i in range(options.images)]
        card = torch.cuda.get_device_name() if torch.cuda.is_available() else "the interpreter"
        kind = "photos" if options.photos else "synthetic images"
        print(f"{card}, {options.threads} threads, {len(photos)} {kind}; epochs after the first")
        for workload in ("train", "eval"):
            for name in CONTESTANTS:
                print(f"{workload:6}{name:25}{report(name, workload, files, options)}", flush=True)


if __name__ == "__main__":
    main()
