"""Runs feedline beside its peers, in alternating runs, and prints the medians.

Peers are installed into environments of their own under .bench/. Linux only.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.environments import WORK, interpreter_for
from harness.report import Run, print_table

HERE = Path(__file__).resolve().parent
# MXNet's iterators sometimes deadlock.
MOST_SECONDS = 300


def parse_options() -> argparse.Namespace:
    suites = sorted(path.parent.name for path in HERE.glob("suites/*/__init__.py"))
    data = os.environ.get("FEEDLINE_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default="photos", choices=suites)
    parser.add_argument(
        "--photos",
        type=Path,
        default=data and Path(data, "photos"),
        help="class folders of JPEG photos; by default $FEEDLINE_TEST_DATA/photos",
    )
    parser.add_argument("--workloads", nargs="+", help="by default all of the suite's")
    parser.add_argument("--contestants", nargs="+", help="by default all of the suite's")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def run_once(python: Path, arguments: list[str], threads: int) -> Run | None:
    with tempfile.TemporaryDirectory(dir=WORK) as empty_cache:
        settings = {"OMP_NUM_THREADS": str(threads), "FEEDLINE_CACHE": empty_cache}
        settings["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or it asks a server for its latest version
        try:
            result = subprocess.run(
                [python, "-m", "harness.measure", *arguments, str(threads)],
                cwd=HERE,
                env=os.environ | settings,
                capture_output=True,
                text=True,
                timeout=MOST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            print(f"{' '.join(arguments[:3])} was ended after {MOST_SECONDS} s", file=sys.stderr)
            return None
    last_line = result.stdout.strip().rpartition("\n")[2]
    if last_line == "null" or last_line.startswith('{"first"'):
        return json.loads(last_line)
    print(f"{' '.join(arguments[:3])} failed:\n{result.stderr[-1500:]}", file=sys.stderr)
    return None


def main() -> None:
    options = parse_options()
    suite = importlib.import_module(f"suites.{options.suite}")
    folder = suite.prepare(WORK / "data", options)
    pythons = {name: interpreter_for(name) for name in options.contestants or suite.CONTESTANTS}
    pythons = {name: python for name, python in pythons.items() if python}
    print(f"{options.threads} threads; the median of {options.rounds} alternating runs")
    for workload in options.workloads or suite.WORKLOADS:
        runs: dict[str, list[Run]] = {name: [] for name in pythons}
        for _ in range(options.rounds):
            for name, python in pythons.items():
                arguments = [options.suite, name, workload, str(folder)]
                if run := run_once(python, arguments, options.threads):
                    runs[name].append(run)
        print_table(workload, suite.UNIT, runs)


if __name__ == "__main__":
    main()
