"""Times one contestant on one workload, in its own process, and prints one line of JSON.

usage: python -m harness.measure SUITE CONTESTANT WORKLOAD FOLDER THREADS
"""

import importlib
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

FEWEST_EPOCHS = 3
FEWEST_SECONDS = 1.5


def read(file: Path) -> str:
    """Threads and processes may end while they are looked at."""
    try:
        return file.read_text()
    except OSError:
        return ""


def children() -> list[Path]:
    lists = Path("/proc/self/task").glob("*/children")
    return [Path("/proc", child) for file in lists for child in read(file).split()]


def cpu_seconds() -> float:
    """Of this process and its worker processes."""
    fields = [read(child / "stat").rpartition(")")[2].split() for child in children()]
    ticks = sum(int(own[11]) + int(own[12]) for own in fields if own)
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


def peak_megabytes() -> float:
    """This process's highest resident size, and what its workers hold that is theirs alone."""

    def kilobytes(file: Path, field: str) -> int:
        return sum(map(int, re.findall(rf"^{field}\w*:\s+(\d+)", read(file), re.MULTILINE)))

    private = sum(kilobytes(child / "smaps_rollup", "Private_") for child in children())
    return (kilobytes(Path("/proc/self/status"), "VmHWM") + private) * 1024 / 1e6


def timed(epoch: Callable[[], int]) -> tuple[float, float]:
    """Units a second, and CPU seconds for each."""
    cpu, start = cpu_seconds(), time.perf_counter()
    count = epoch()
    return count / (time.perf_counter() - start), (cpu_seconds() - cpu) / count


def measure(epoch: Callable[[], int]) -> dict[str, float]:
    def later_epochs() -> int:
        counts, start = [], time.perf_counter()
        while len(counts) < FEWEST_EPOCHS or time.perf_counter() - start < FEWEST_SECONDS:
            counts.append(epoch())
        return sum(counts)

    first, _ = timed(epoch)
    # In one stretch, which thus pays for as much prefetching at its end as it gains at its start.
    rate, cpu = timed(later_epochs)
    return {"first": first, "later": rate, "cpu": cpu, "memory": peak_megabytes()}


def main() -> None:
    suite, contestant, workload, folder, threads = sys.argv[1:]
    module = importlib.import_module(f"suites.{suite}.with_{contestant}")
    epoch = module.build(workload, Path(folder), int(threads))
    print(f"\n{json.dumps(epoch and measure(epoch))}", flush=True)


if __name__ == "__main__":
    main()
