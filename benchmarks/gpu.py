"""Times the GPU back end beside the CPU one, torchvision's GPU decoding and DALI.

Every contestant delivers normalised float32 batches in device memory. It needs no network: a peer
that is not installed is left out, and without --photos the images are synthetic.
"""

import argparse
import functools
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

import feedline as fl
from feedline import transforms as T
from suites.photos import MEAN, STD
from suites.photos.data import photo
from suites.photos.with_feedline import STEPS

# Delivers batches without end, and says how many images each has.
Batches = Iterator[int]
# After the first, a pass goes over the files this often, to be about as long as ImageNet's.
LAPS = 100
ROUNDS, SECONDS = 5, 0.6


def with_feedline(workload: str, files: list[str], options: Any, backend: Any = "gpu") -> Batches:
    loader = functools.partial(
        fl.Loader,
        transforms=[*STEPS[workload], T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)],
        batch_size=options.batch_size,
        shuffle=workload == "train",
        threads=options.threads,
        device="cuda",
        backend=backend,
        cache_dir=tempfile.mkdtemp(dir=options.scratch),
    )
    first, later = loader(fl.ImageList(files)), loader(fl.ImageList(files * LAPS))
    loader(first.source, cache_dir=False).peek()  # compiles the kernels
    passes = itertools.chain([first], itertools.repeat(later))
    return (len(images) for batches in passes for images, _ in batches)


def with_torchvision(workload: str, files: list[str], options: Any) -> Batches:
    from torchvision import io
    from torchvision.transforms import v2

    train = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    crop = v2.Compose(train if workload == "train" else [v2.Resize(256), v2.CenterCrop(224)])
    normalize, size = v2.Normalize(MEAN, STD, inplace=True), options.batch_size

    def deliver(encoded: list[Any]) -> int:
        images = io.decode_jpeg(encoded, io.ImageReadMode.RGB, device="cuda")
        return len(normalize(torch.stack([crop(image) for image in images]).float()))

    def batches() -> Batches:
        with ThreadPoolExecutor(options.threads) as pool:
            reads = (
                pool.map(io.read_file, files[start : start + size])
                for start in itertools.cycle(range(0, len(files), size))
            )
            for current, _ahead in itertools.pairwise(reads):
                yield deliver(list(current))

    deliver([io.read_file(files[0])])
    return batches()


def with_dali(workload: str, files: list[str], options: Any, card: int | None = 0) -> Batches:
    from nvidia.dali import fn, pipeline_def, types

    decoder = "cpu" if card is None else "mixed"

    @pipeline_def(batch_size=options.batch_size, num_threads=options.threads, device_id=card)
    def graph() -> Any:
        jpeg, _ = fn.readers.file(files=files, random_shuffle=workload == "train")
        if workload == "train":
            image = fn.resize(fn.decoders.image_random_crop(jpeg, device=decoder), size=[224, 224])
            extra = {"mirror": fn.random.coin_flip()}
        else:
            image = fn.resize(fn.decoders.image(jpeg, device=decoder), resize_shorter=256)
            extra = {"crop": [224, 224]}
        return fn.crop_mirror_normalize(image, mean=MEAN, std=STD, dtype=types.FLOAT, **extra)

    pipeline = graph()
    pipeline.build()
    return (len(pipeline.run()[0]) for _ in itertools.count())


CONTESTANTS: dict[str, Callable[[str, list[str], Any], Batches]] = {
    "feedline": with_feedline,
    'feedline, backend="cpu"': functools.partial(with_feedline, backend="cpu"),
    "torchvision": with_torchvision,
    "DALI": with_dali,
}


def synthetic_photo(folder: Path, number: int) -> Path:
    """Noise at several scales, in about the size and the bytes of an ImageNet photo."""
    rng = np.random.default_rng(number)
    layers = [
        Image.fromarray(rng.integers(0, 256, (375 // n, 500 // n, 3), np.uint8)).resize((500, 375))
        for n in (1, 3, 9, 27, 81)
    ]
    pixels = np.average(layers, axis=0, weights=[1, 2, 3, 4, 5]).astype(np.uint8)
    Image.fromarray(pixels).save(path := folder / f"noise{number}.jpg", quality=94, subsampling=0)
    return path


def distinct_files(options: Any) -> list[str]:
    """The photos and variants of them, so that no cache sees a file twice in an epoch."""
    folder = Path(options.scratch)

    def write(number: int) -> str:
        (path := folder / f"{number}.jpg").write_bytes(photo(originals, number))
        return str(path)

    with ThreadPoolExecutor(options.threads) as pool:
        if options.photos:
            paths = map(Path, fl.ImageFolder(options.photos).keys)
            originals = [path for path in paths if path.suffix.lower() in (".jpg", ".jpeg")]
        else:
            originals = list(pool.map(functools.partial(synthetic_photo, folder), range(200)))
        return list(pool.map(write, range(options.images)))


def timed(batches: Batches, images: int = 0, seconds: float = 0) -> tuple[float, float]:
    """Images a second and CPU microseconds for each, over at least so many images and seconds."""
    count, cpu, start = 0, time.process_time(), time.perf_counter()
    while count < images or time.perf_counter() - start < seconds:
        count += next(batches)
    torch.cuda.synchronize()
    return count / (time.perf_counter() - start), (time.process_time() - cpu) / count * 1e6


def report(name: str, workload: str, files: list[str], options: Any) -> str:
    try:
        batches = CONTESTANTS[name](workload, files, options)
    except ImportError as error:
        return f"left out: {error}"
    first, _ = timed(batches, images=len(files))
    rounds = [timed(batches, seconds=SECONDS) for _ in range(ROUNDS)]
    rate, cpu = map(statistics.median, zip(*rounds, strict=True))
    return f"{first:12,.0f}{rate:10,.0f}{cpu:18,.0f}"


def main() -> None:
    data = os.environ.get("FEEDLINE_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", default=data and Path(data, "photos"), help="class folders")
    parser.add_argument("--images", type=int, default=10_240, help="files in the first epoch")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--threads", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")

    with tempfile.TemporaryDirectory() as options.scratch:
        files = distinct_files(options)
        size = statistics.mean(map(os.path.getsize, files)) / 1000
        print(
            f"{torch.cuda.get_device_name()}, {options.threads} threads, batches of "
            f"{options.batch_size}, {len(files):,} {'photos' if options.photos else 'noise images'}"
            f" of {size:.0f} KB on average"
        )
        print(f"{'images a second':31}{'first epoch':>12}{'later':>10}{'CPU µs an image':>18}")
        for workload, name in itertools.product(("train", "eval"), CONTESTANTS):
            print(f"{workload:6}{name:25}{report(name, workload, files, options)}", flush=True)


if __name__ == "__main__":
    main()
