"""How feedline behaves as threads, data and interference grow. docs/performance.md has the results.

usage: scaling.py [--photos FOLDER] [CHECK ...]
"""

import argparse
import contextlib
import os
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import feedline as fl
from feedline import transforms as T
from harness.environments import WORK
from harness.measure import timed
from suites.photos import WORKLOADS
from suites.photos.data import make_data
from suites.photos.with_feedline import STEPS, make_loader

ROUNDS = 15
# The order is computed for 16 batches at once, so a multiple of that is timed.
BATCHES_UNTIMED, BATCHES_TIMED = 8, 32


def rate(loader: fl.Loader) -> float:
    return timed(lambda: sum(len(batch[0]) for batch in loader))[0]


def warm(loader: fl.Loader) -> fl.Loader:
    rate(loader)
    return loader


def ratio(first: Callable[[], float], second: Callable[[], float]) -> str:
    pairs = [(first(), second()) for _ in range(ROUNDS)]
    a, b = (statistics.median(side) for side in zip(*pairs, strict=True))
    return f"{a:,.0f} against {b:,.0f} a second, {statistics.median(x / y for x, y in pairs):.2f}x"


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def long_epochs(workload: str, data: Path, **options: object) -> fl.Loader:
    """Four laps to a pass, so that its start and end weigh as little as on a real data set."""
    count = len(make_loader(workload, data).source)
    return make_loader(workload, data, epoch_size=4 * count, **options)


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


def threads(data: Path) -> None:
    warm(make_loader("train", data))
    one, two = (long_epochs("train", data, threads=count) for count in (1, 2))
    print("two threads against one:", ratio(lambda: rate(two), lambda: rate(one)))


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


def main() -> None:
    checks = [stages, threads, spinner, more_images, start_up, cold_disk, fast_decode]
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
