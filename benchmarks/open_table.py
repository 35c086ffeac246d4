"""Times `fl.Table` on growing tables, beside pyarrow's reading of the same file.

Each figure is the best of a few runs, each in a new process with one thread for Arrow.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

RUN = """
import json, re, sys, time
import pyarrow as pa, pyarrow.csv, pyarrow.json, pyarrow.parquet, pyarrow.compute
import feedline as fl
pa.set_cpu_count(1)
def read(path, who):
    if who == "feedline":
        image = fl.Image("train/{id}.jpg")
        return fl.Table(path, image=image, label=fl.Label("breed"), age=fl.Value())
    readers = {"csv": pa.csv.read_csv, "jsonl": pa.json.read_json, "parquet": pa.parquet.read_table}
    return readers[path.rpartition(".")[2]](path)
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
read(sys.argv[1], sys.argv[3])  # imports
before, objects, start = peak(), sys.getallocatedblocks(), time.process_time()
kept = read(sys.argv[2], sys.argv[3])
seconds = time.process_time() - start
print(json.dumps([seconds, peak() - before, sys.getallocatedblocks() - objects]))
"""


def write(path: Path, rows: int) -> Path:
    generator = np.random.default_rng(0)
    table = pa.table(
        {
            "id": np.char.zfill(np.arange(rows).astype(str), 9),
            "breed": np.char.add("breed_", generator.integers(120, size=rows).astype(str)),
            "age": generator.uniform(0, 20, rows).round(1),
            "fold": np.arange(rows) % 5,
        }
    )
    if path.suffix == ".parquet":
        pa.parquet.write_table(table, path)
    elif path.suffix == ".csv":
        table.to_pandas().to_csv(path, index=False)
    else:
        table.to_pandas().to_json(path, orient="records", lines=True)
    return path


def measured(small: Path, path: Path, who: str, runs: int) -> list[float]:
    command = [sys.executable, "-c", RUN, str(small), str(path), who]
    return min(json.loads(subprocess.check_output(command)) for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", default=["csv", "jsonl", "parquet"])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("format        rows  pyarrow s  feedline s  ratio  peak MiB  objects")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "train").mkdir()
        (root / "train/000000000.jpg").touch()
        for format_ in arguments.formats:
            small = write(root / f"small.{format_}", 10)
            for rows in arguments.rows:
                path = write(root / f"table.{format_}", rows)
                theirs, *_ = measured(small, path, "pyarrow", arguments.runs)
                ours, memory, objects = measured(small, path, "feedline", arguments.runs)
                print(
                    f"{format_:8}{rows:10,}{theirs:11.3f}{ours:12.3f}{ours / theirs:7.1f}"
                    f"{memory:10.0f}{objects:9,}"
                )


if __name__ == "__main__":
    main()
