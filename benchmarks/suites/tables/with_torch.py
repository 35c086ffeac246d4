from collections.abc import Callable
from pathlib import Path

import torch
from torch.utils.data import DataLoader, TensorDataset

from suites.tables import BATCH, arrays, kilobytes


def build(workload: str, folder: Path, threads: int) -> Callable[[], int] | None:
    if workload != "tensors":
        return None
    dataset = TensorDataset(*map(torch.from_numpy, arrays()))
    loader = DataLoader(dataset, BATCH, shuffle=True, num_workers=threads, persistent_workers=True)
    return lambda: kilobytes(workload, folder, sum(len(data) for data, _ in loader))
