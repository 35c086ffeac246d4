from collections.abc import Callable
from pathlib import Path

import feedline as fl
from suites.tables import BATCH, FILES, SPARSE_WIDTH, arrays, kilobytes


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    if workload == "tensors":
        source = fl.TensorDataset(*arrays())
    elif workload == "libsvm":
        source = fl.LibSVM(folder / FILES[workload], width=SPARSE_WIDTH, base=0)
    else:
        source = fl.CSV(folder / FILES[workload], label=0)
    shuffle = workload in ("csv-shuffled", "tensors")
    loader = fl.Loader(source, batch_size=BATCH, shuffle=shuffle, threads=threads)
    return lambda: kilobytes(workload, folder, sum(data.shape[0] for data, _ in loader))
