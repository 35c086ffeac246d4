"""Rows of numbers to batches. A unit is a kilobyte of the file, so 1,000 a second is 1 MB/s.

csv           100 floats and a label in each row, in file order
csv-shuffled  the same in a true shuffle, which only feedline does without loading the file
libsvm        about 100 of 100,000 columns in each row, to CSR batches in file order
tensors       100 float32 and a label in each row, in memory, shuffled; 2.5 rows are a unit
"""

from argparse import Namespace
from pathlib import Path

import numpy as np

WORKLOADS = ["csv", "csv-shuffled", "libsvm", "tensors"]
CONTESTANTS = ["feedline", "pyarrow", "pandas", "mxnet", "torch"]
UNIT = "kilobyte"

BATCH = 1024
ROWS = 100 * BATCH
COLUMNS = 100
SPARSE_WIDTH = 100_000
FILES = {"csv": "dense.csv", "csv-shuffled": "dense.csv", "libsvm": "sparse.libsvm"}


def arrays() -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    return random.standard_normal((ROWS, COLUMNS), np.float32), random.integers(0, 10, ROWS)


def kilobytes(workload: str, folder: Path, rows: int) -> int:
    """Of the rows that an epoch has delivered."""
    size = (folder / FILES[workload]).stat().st_size if workload in FILES else ROWS * COLUMNS * 4
    return size * rows // ROWS // 1000


def prepare(folder: Path, options: Namespace) -> Path:
    folder /= "tables"
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        data, labels = arrays()
        formats = ["%d"] + ["%.6f"] * COLUMNS
        np.savetxt(folder / FILES["csv"], np.column_stack([labels, data]), formats, ",")
        _write_libsvm(folder / FILES["libsvm"], data, labels)
        (folder / "done").touch()
    return folder


def _write_libsvm(path: Path, data: np.ndarray, labels: np.ndarray) -> None:
    random = np.random.default_rng(1)
    with path.open("w") as file:
        for values, label in zip(data, labels, strict=True):
            indices = np.unique(random.integers(0, SPARSE_WIDTH, COLUMNS)).tolist()
            print(label, *map("{}:{:.6f}".format, indices, values.tolist()), file=file)
