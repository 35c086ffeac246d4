"""How feedline behaves as threads, data and interference grow. docs/performance.md has the results.

usage: scaling.py [--photos FOLDER] [CHECK ...]
"""

import argparse
import contextlib
import functools
import multiprocessing
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import feedline as fl
from feedline import transforms as T
from harness.environments import WORK
from harness.measure import timed
from suites.photos import BATCH, WORKLOADS
from suites.photos.data import make_data
from suites.photos.with_feedline import STEPS, make_loader

ROUNDS = 15
# One round moves by a fifth on a shared machine, and this ratio matters to a hundredth.
THREAD_ROUNDS = 45
# The order is computed for 16 batches at once, so a multiple of that is timed.
BATCHES_UNTIMED, BATCHES_TIMED = 8, 32


def rate(loader: fl.Loader) -> float:
    return timed(lambda: sum(len(batch[0]) for batch in loader))[0]


def warm(loader: fl.Loader) -> fl.Loader:
    rate(loader)
    return loader


def in_turns(*sides: Callable[[], float], rounds: int = ROUNDS) -> np.ndarray:
    """Each side's rate in each round. They take turns to go first, so that drift cancels."""
    rates = np.empty((len(sides), rounds))
    for turn in range(rounds):
        for side in np.roll(range(len(sides)), turn):
            rates[side, turn] = sides[side]()
    return rates


def compared(first: np.ndarray, second: np.ndarray) -> str:
    """All images over all seconds, with a bootstrap interval.

    A shared core is either fast or slow for seconds on end. The median pass of one thread falls in
    one of those states, while every pass of two threads averages them, so medians compare badly.
    """
    a, b = 1 / first, 1 / second
    drawn = np.random.default_rng(0).integers(len(a), size=(10_000, len(a)))
    low, high = np.percentile(b[drawn].sum(axis=1) / a[drawn].sum(axis=1), [2.5, 97.5])
    return (
        f"{1 / a.mean():,.0f} against {1 / b.mean():,.0f} a second, {b.sum() / a.sum():.3f}x "
        f"(95% interval {low:.2f} to {high:.2f}; median round {np.median(b / a):.2f})"
    )


def ratio(first: Callable[[], float], second: Callable[[], float]) -> str:
    return compared(*in_turns(first, second))


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextlib.contextmanager
def many_files(data: Path, links: int) -> Iterator[str]:
    """A folder with a class for each photo, which holds that many links to it."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        for label, path in enumerate(sorted(data.glob("photos/*/*"))):
            Path(folder, f"n{label}").mkdir()
            first = shutil.copy(path, f"{folder}/n{label}/0.jpg")
            for number in range(1, links):
                os.link(first, f"{folder}/n{label}/{number}.jpg")
        yield folder


def python_seconds() -> float:
    """The CPU time of all Python threads: an upper bound on how long they have held the GIL."""
    clocks = [time.pthread_getcpuclockid(thread.ident) for thread in threading.enumerate()]
    return sum(map(time.clock_gettime, clocks))


def stage_times(loader: fl.Loader) -> list[float]:
    """Microseconds an image in the middle of a pass: reading, decoding, transforming and Python."""
    batches = iter(loader)
    for _ in range(BATCHES_UNTIMED):
        next(batches)
    before, python_before = loader.stats(), python_seconds()
    for _ in range(BATCHES_TIMED):
        next(batches)
    python, after = python_seconds() - python_before, loader.stats()
    loader.close()
    native = [after[name] - before[name] for name in ("reading", "decoding", "transforming")]
    return [1e6 * seconds / (BATCHES_TIMED * loader.batch_size) for seconds in (*native, python)]


def stages(data: Path) -> None:
    """On one thread. The photos are linked until they are shuffled as a large data set is."""
    print("| Workload | Marks | Reading | Decoding | Transforming | Python | Binds at |")
    with many_files(data, links=20) as folder:
        for workload in WORKLOADS:
            source = warm(make_loader(workload, data)).source
            if isinstance(source, fl.ImageFolder):
                source = fl.ImageFolder(folder)
            options = {"source": source, "threads": 1, "batch_size": 256, "epoch_size": 10**6}
            for marks, cache in (("none", False), ("stored", None)):
                parts = stage_times(make_loader(workload, data, cache_dir=cache, **options))
                cells = " | ".join(f"{value:.1f}" for value in parts)
                print(f"| {workload} | {marks} | {cells} | {sum(parts) / parts[-1]:.0f} cores |")


@functools.cache
def long_passes(data: Path, batch_size: int, threads: int) -> fl.Loader:
    """So long that their start and end weigh as little as on a real data set."""
    return warm(make_loader("train", data, batch_size=batch_size, threads=threads, epoch_size=8192))


def train_rate(data: Path, batch_size: int, threads: int) -> float:
    return rate(long_passes(data, batch_size, threads))


def scaling_at(batch_size: int, data: Path) -> None:
    """Two processes share nothing but the machine, so they show how well that scales."""
    one, two = (functools.partial(train_rate, data, batch_size, count) for count in (1, 2))
    pool = functools.partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    with pool() as first, pool() as second:

        def two_processes() -> float:
            passes = first.submit(one), second.submit(one)
            return sum(each.result() for each in passes)

        two_processes()
        alone, together, apart = in_turns(one, two, two_processes, rounds=THREAD_ROUNDS)
    long_passes.cache_clear()
    print(f"batches of {batch_size}, two threads against one:", compared(together, alone))
    print(f"batches of {batch_size}, two processes against one:", compared(apart, alone))


def threads(data: Path) -> None:
    for batch_size in (256, BATCH):
        scaling_at(batch_size, data)


def spinner(data: Path) -> None:
    loader = warm(make_loader("train", data, threads=1))

    def beside_a_busy_thread() -> float:
        running = [True]

        def spin() -> None:
            while running:
                pass

        thread = threading.Thread(target=spin)
        thread.start()
        result = rate(loader)
        running.clear()
        thread.join()
        return result

    print("beside a spinning Python thread:", ratio(beside_a_busy_thread, lambda: rate(loader)))


def more_images(data: Path) -> None:
    """Bytes after a JPEG's end make it a new file to the store, at the same cost to decode."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        for number, path in enumerate(sorted(data.glob("photos/*/*")) * 10):
            Path(folder, f"{number}.jpg").write_bytes(path.read_bytes() + b"%d" % number)
        os.sync()
        few = warm(make_loader("train", data))
        before = resident_megabytes()
        few.close()
        many = warm(make_loader("train", data, source=fl.ImageFolder(folder)))
        print(f"resident memory: {before:.0f} MB, and {resident_megabytes():.0f} MB with ten times")
        few = warm(make_loader("train", data))
        print("ten times the images:", ratio(lambda: rate(many), lambda: rate(few)))


def start_up(data: Path) -> None:
    with many_files(data, links=200) as folder:
        start = time.perf_counter()
        loader = make_loader("train", data, source=fl.ImageFolder(folder), batch_size=256)
        next(iter(loader))
        print(f"first batch of {len(loader.source):,} files: {time.perf_counter() - start:.2f} s")

    before, start = resident_megabytes(), time.perf_counter()
    rows = fl.TensorDataset(np.broadcast_to(np.float32(0), (10**9, 4)))
    next(batches := iter(fl.Loader(rows, batch_size=256, shuffle=True)))
    seconds, growth = time.perf_counter() - start, resident_megabytes() - before
    print(f"first batch of a billion shuffled rows: {seconds:.3f} s, {growth:+.1f} MB")
    del batches


def cold_disk(data: Path) -> None:
    loader = warm(make_loader("train", data))

    def from_disk() -> float:
        for key in loader.source.keys:
            with Path(key).open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return rate(loader)

    print("files out of the page cache:", ratio(from_disk, lambda: rate(loader)))


def fast_decode(data: Path) -> None:
    """A mosaic of photos has their detail at every scale, which an enlarged photo has not."""
    paths = sorted(data.glob("photos/*/*"))[:: len(list(data.glob("photos/*/*"))) // 200]
    tiles = [fl.apply([T.Resize(256), T.CenterCrop(256)], path, layout="NHWC") for path in paths]
    for reduction, side in ((2, 3), (4, 5), (8, 12)):
        with tempfile.TemporaryDirectory(dir=WORK) as folder:
            for number in range(24):
                chosen = np.random.default_rng(number).permutation(tiles)[: side * side]
                rows = chosen.reshape(side, side, 256, 256, 3).swapaxes(1, 2)
                mosaic = Image.fromarray(rows.reshape(side * 256, side * 256, 3))
                mosaic.save(f"{folder}/{number}.jpg", quality=90)
            fast, exact = (
                warm(
                    fl.Loader(
                        fl.ImageFolder(folder), [T.Decode(fast=on), *STEPS["eval"]], batch_size=4
                    )
                )
                for on in (True, False)
            )
            pairs = zip(fast, exact, strict=True)
            levels = np.abs([a.image.astype(int) - b.image for a, b in pairs])
            print(
                f"{side * 256} a side, at 1/{reduction}: mean difference {levels.mean():.2f},",
                f"99th percentile {np.percentile(levels, 99):.0f}, largest {levels.max()};",
                ratio(lambda fast=fast: rate(fast), lambda exact=exact: rate(exact)),
            )


def picture_cache(data: Path) -> None:
    """T.Cache on the photos as WebP. Every pass after the first begins its successor early."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        for path in sorted(data.glob("photos/*/*.jpg"))[::5]:
            with Image.open(path) as image:
                image.save(Path(folder, f"{path.stem}.webp"), quality=90)
        steps = [*STEPS["train"], T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)]
        options = {"batch_size": 25, "shuffle": True, "threads": 2}
        loaders = (
            warm(fl.Loader(fl.ImageFolder(folder), recipe, epoch_size=size, **options))
            for recipe, size in (([T.Cache("disk"), *steps], 4000), (steps, 400))
        )
        rates = in_turns(*(functools.partial(settled_rate, each) for each in loaders), rounds=5)
        print("WebP with T.Cache against without:", compared(*rates))


def settled_rate(loader: fl.Loader) -> float:
    """With the time for the batches that are made for the next pass."""

    def epoch() -> int:
        count = sum(len(batch[0]) for batch in loader)
        for thread in threading.enumerate():
            if thread.name == "feedline-batch":
                thread.join()
        return count

    return timed(epoch)[0]


def epoch_start(data: Path) -> None:
    """The wait for each epoch's first batch, beside a consumer that is slower than the loader."""
    loader, waits = make_loader("train", data, batch_size=128, threads=2), []
    for _ in range(6):
        start = time.perf_counter()
        for step, _ in enumerate(loader):
            waits += [time.perf_counter() - start] * (step == 0)
            time.sleep(0.15)
    later = np.median(waits[1:])
    print(f"first batch: {waits[0] * 1e3:.0f} ms, and {later * 1e3:.1f} ms in later epochs")


def main() -> None:
    checks = [stages, threads, spinner, more_images, start_up, cold_disk, fast_decode]
    checks += [picture_cache, epoch_start]
    by_name = {check.__name__: check for check in checks}
    data = os.environ.get("FEEDLINE_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=by_name, help=", ".join(by_name))
    parser.add_argument("--photos", type=Path, default=data and Path(data, "photos"))
    options = parser.parse_args()
    folder = make_data(WORK / "data", options.photos)
    with tempfile.TemporaryDirectory(dir=WORK) as cache:
        os.environ["FEEDLINE_CACHE"] = cache
        for name in options.checks:
            by_name[name](folder)


if __name__ == "__main__":
    main()
