from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from suites.tables import COLUMNS, FILES, kilobytes


def build(workload: str, folder: Path, threads: int) -> Callable[[], int] | None:
    if workload != "csv":
        return None
    pa.set_cpu_count(threads)
    types = {"label": pa.int64()} | {f"x{column}": pa.float32() for column in range(COLUMNS)}
    reading = csv.ReadOptions(column_names=list(types), block_size=4 << 20)
    converting = csv.ConvertOptions(column_types=types)

    def epoch() -> int:
        # Its quickest way: the whole file at once, on all threads, and left as columns.
        table = csv.read_csv(folder / FILES[workload], reading, convert_options=converting)
        return kilobytes(workload, folder, len(table))

    return epoch
