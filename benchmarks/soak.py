"""Checks that memory, threads and file descriptors stay flat over a long run. Linux only.

python benchmarks/soak.py [--epochs 200] [--loaders 1000] [--shards 2000]
"""

import argparse
import contextlib
import gc
import io
import itertools
import resource
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import feedline as fl
from feedline import transforms as T

DESCRIPTOR_LIMIT = 256
# The allocator's own drift.
MEMORY_SLACK_MB = 16
BAD_EVERY = 50
RECIPE = [T.RandomResizedCrop(32), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)]


class Usage(NamedTuple):
    megabytes: float
    threads: int
    descriptors: int


def usage() -> Usage:
    gc.collect()  # batches that met a bad file linger in cycles; a leak is what outlives this
    time.sleep(0.3)  # the threads of a pass that was dropped are not waited for
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    threads, descriptors = (len(list(Path("/proc/self", n).iterdir())) for n in ("task", "fd"))
    return Usage(round(pages * resource.getpagesize() / 1e6, 1), threads, descriptors)


def write_shards(folder: Path, count: int) -> list[Path]:
    """One image in each. Some are cut short, so that errors are part of the run."""
    rng = np.random.default_rng(0)
    paths = [folder / f"{number:05}.tar" for number in range(count)]
    for number, path in enumerate(paths):
        file = io.BytesIO()
        pixels = rng.integers(0, 256, (*rng.integers(40, 80, 2), 3), np.uint8)
        Image.fromarray(pixels).save(file, "PNG" if number % 21 == 0 else "JPEG")
        image = file.getvalue()[: 900 if number % BAD_EVERY == 0 else None]
        with tarfile.open(path, "w") as archive:
            for suffix, data in {"jpg": image, "cls": b"%d" % (number % 10)}.items():
                member = tarfile.TarInfo(f"{number}.{suffix}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return paths


def stays_flat(name: str, count: int, step: Callable[[int], None]) -> bool:
    """The first quarter fills the pools and caches, and is not judged."""
    marks = []
    for quarter in np.array_split(np.arange(count), 4):
        for number in quarter.tolist():
            step(number)
        marks.append(usage())
        print(f"{name} {quarter[-1] + 1:>5}: {marks[-1]}")
    warm, last = marks[0], marks[-1]
    return (
        last.megabytes <= warm.megabytes + MEMORY_SLACK_MB
        and last.threads <= warm.threads
        and last.descriptors <= warm.descriptors
    )


def soak(folder: Path, epochs: int, loaders: int, shards: int) -> bool:
    source = fl.WebDataset(write_shards(folder, shards), cache_dir=folder / "cache")

    def make(on_error: str) -> fl.Loader:
        options = {"shuffle": True, "on_error": on_error, "cache_dir": folder / "cache"}
        return fl.Loader(source, RECIPE, batch_size=64, **options)

    lasting = make("skip")

    def run_epoch(_: int) -> None:
        delivered = sum(len(batch.indices) - batch.pad for batch in lasting)
        assert delivered + len(lasting.errors) == shards

    def make_and_drop(number: int) -> None:
        """Leaves mid-epoch: by closing, by forgetting the loader, or by an exception."""
        loader = make("raise" if number % 3 == 2 else "skip")
        loader.set_epoch(number)
        with contextlib.suppress(fl.DataError):
            list(itertools.islice(loader, 2))
        if number % 3 == 0:
            loader.close()

    return stays_flat("epoch", epochs, run_epoch) & stays_flat("loader", loaders, make_and_drop)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"--epochs": 200, "--loaders": 1000, "--shards": 2000}.items():
        parser.add_argument(name, type=int, default=default)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT))
    with tempfile.TemporaryDirectory() as folder:
        flat = soak(Path(folder), **vars(arguments))
    print("flat" if flat else "GROWING")
    sys.exit(not flat)


if __name__ == "__main__":
    main()
