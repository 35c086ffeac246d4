"""Times a loader of sounds on two threads against one, in alternating runs.

The loader is endless, since the start of an epoch overlaps the end of the one before it on threads
of its own. Threads that only call libsndfile or soxr show what the second core can give.
"""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

import feedline as fl
from harness.environments import WORK
from suites.audio import BATCH
from suites.audio.data import make_data
from suites.audio.with_feedline import RECIPE

ROUNDS = 7
BATCHES_A_THREAD = {"flac": 12, "wav": 12, "mp3": 4}


def loading(folder: Path, threads: int) -> float:
    source, count = fl.AudioFolder(folder), BATCHES_A_THREAD[folder.name] * threads
    with fl.Loader(source, RECIPE, batch_size=BATCH, threads=threads, endless=True) as loader:
        batches = iter(loader)
        next(batches)
        start = time.perf_counter()
        sounds = sum(len(next(batches).audio) for _ in range(count))
        return sounds / (time.perf_counter() - start)


def bare_decoding(folder: Path, threads: int) -> float:
    paths, start = sorted(folder.iterdir())[: 3 * BATCH * threads], time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda path: len(soundfile.read(path, dtype="float32")[0]), paths))
    return len(paths) / (time.perf_counter() - start)


def bare_resampling(threads: int) -> float:
    waves, start = [np.zeros(441_000, np.float32)] * 12 * BATCH * threads, time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda wave: len(soxr.resample(wave, 44_100, 16_000)), waves))
    return len(waves) / (time.perf_counter() - start)


def report(name: str, rate: Callable[[int], float]) -> None:
    ratios = sorted(rate(2) / rate(1) for _ in range(ROUNDS))
    print(f"{name}: {statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})")


if __name__ == "__main__":
    root = make_data(WORK / "data")
    for workload in BATCHES_A_THREAD:
        report(workload, partial(loading, root / workload))
    report("libsndfile alone, mp3", partial(bare_decoding, root / "mp3"))
    report("soxr alone", bare_resampling)
