from collections.abc import Callable
from pathlib import Path

import mxnet as mx
from suites.tables import BATCH, COLUMNS, FILES, SPARSE_WIDTH, kilobytes


def build(workload: str, folder: Path, threads: int) -> Callable[[], int] | None:
    if workload not in ("csv", "libsvm"):
        return None
    path = str(folder / FILES[workload])
    if workload == "csv":
        batches = mx.io.CSVIter(data_csv=path, data_shape=(1 + COLUMNS,), batch_size=BATCH)
    else:
        batches = mx.io.LibSVMIter(data_libsvm=path, data_shape=(SPARSE_WIDTH,), batch_size=BATCH)

    def epoch() -> int:
        batches.reset()
        rows = 0
        for batch in batches:
            batch.data[0].wait_to_read()
            rows += BATCH
        return kilobytes(workload, folder, rows)

    return epoch
