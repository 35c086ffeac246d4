"""Checks that a loader of videos stays steady: over many files, and beside a busy Python thread.

Over the files, memory and descriptors must stay flat once the indexes in memory have reached their
limit. A busy thread gives up the GIL only every 5 ms, so it shows how often decoding asks for it.
"""

import argparse
import contextlib
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

import feedline as fl
from feedline import transforms as T

# Small, since the number of batches in the loader's pool varies with timing, and would hide a leak.
RECIPE = [T.Clip(16, stride=4), T.RandomResizedCrop(24), T.ToTensor()]
MOST_GROWTH_MB = 4


def write(path: Path, frames: int, height: int, width: int) -> None:
    blocks = np.random.default_rng(0).integers(0, 256, (height // 4, width // 4, 3), np.uint8)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 30, height=height, width=width)
        for at in range(frames):
            pixels = np.roll(blocks.repeat(4, 0).repeat(4, 1), at, axis=1)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())


def copies(folder: Path, count: int, frames: int, height: int, width: int) -> fl.VideoFolder:
    folder.mkdir()
    write(folder / "0.mp4", frames, height, width)
    for number in range(1, count):
        shutil.copy(folder / "0.mp4", folder / f"{number}.mp4")
    return fl.VideoFolder(folder)


def usage() -> tuple[float, int]:
    """Resident megabytes, and open descriptors."""
    (kilobytes,) = re.findall(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6, len(list(Path("/proc/self/fd").iterdir()))


def is_flat(scratch: Path, count: int) -> bool:
    source, samples = copies(scratch / "small", count, 64, 32, 48), []
    loader = fl.Loader(source, RECIPE, batch_size=4, threads=2, cache_dir=scratch / "cache")
    print("| Epoch | Files | Resident MB | Descriptors |\n|--:|--:|--:|--:|")
    for epoch in range(2):
        for step, _ in enumerate(loader, 1):
            if step % (len(loader) // 4) == 0:
                samples.append(usage())
                print(f"| {epoch} | {4 * step:,} | {samples[-1][0]:.0f} | {samples[-1][1]} |")
    megabytes, descriptors = np.array(samples).T
    # Within each epoch: the second has new threads, and the allocator keeps the heaps of the old.
    growth = max(megabytes[3] - megabytes[1], megabytes[7] - megabytes[4])
    # A thread that is amid a file has it open, and FFmpeg has a copy of the descriptor.
    return growth < MOST_GROWTH_MB and np.ptp(descriptors) <= 8


@contextlib.contextmanager
def busy_thread() -> Iterator[None]:
    def spin() -> None:
        while not done.is_set():
            pass

    done, thread = threading.Event(), threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def milliseconds_a_clip(loader: fl.Loader, epochs: int) -> float:
    start = time.perf_counter()
    clips = sum(len(batch.video) for _ in range(epochs) for batch in loader)
    return 1e3 * (time.perf_counter() - start) / clips


def beside_a_busy_thread(scratch: Path) -> None:
    print("\n| Milliseconds a clip | First epoch | Later epochs |\n|---|--:|--:|")
    for name, company in {"Alone": contextlib.nullcontext, "Busy thread": busy_thread}.items():
        source = copies(scratch / name, 48, 300, 256, 340)
        loader = fl.Loader(source, RECIPE, batch_size=8, threads=1, cache_dir=scratch / "cache")
        with company():
            first, later = milliseconds_a_clip(loader, 1), milliseconds_a_clip(loader, 3)
        print(f"| {name} | {first:.1f} | {later:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    count = parser.parse_args().files
    with tempfile.TemporaryDirectory() as scratch:
        stays_flat = is_flat(Path(scratch), count)
        beside_a_busy_thread(Path(scratch))
    sys.exit(None if stays_flat else "memory or descriptors have grown")


if __name__ == "__main__":
    main()
