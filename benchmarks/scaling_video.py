"""Times the video suite's workloads on one thread and on two, within one long epoch.

The suite's own epochs are so short that the next one, which starts early, adds a thread for much of
the time.
"""

import argparse
import itertools
import statistics
import time
from pathlib import Path

from harness.environments import WORK
from suites.video import SIZES
from suites.video.data import make_data
from suites.video.with_feedline import loader_of

ROUNDS = 3


def rate(workload: str, folder: Path, threads: int) -> float:
    samples, batch = SIZES[workload]
    batches = iter(loader_of(workload, folder, threads, 1000 * samples))
    times = [time.perf_counter() for _ in itertools.islice(batches, 2 * samples // batch + 2)]
    return 2 * samples / (times[-1] - times[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="class folders of JPEG photos")
    folder = make_data(WORK / "data", parser.parse_args().photos, list(SIZES))
    print("| Samples a second | One thread | Two threads | Ratio |\n|---|--:|--:|--:|")
    for workload in SIZES:
        list(loader_of(workload, folder, 2, SIZES[workload][0]))  # indexes the files
        rounds = [[rate(workload, folder, threads) for threads in (1, 2)] for _ in range(ROUNDS)]
        one, two = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {workload} | {one:.1f} | {two:.1f} | {two / one:.2f} |", flush=True)


if __name__ == "__main__":
    main()
