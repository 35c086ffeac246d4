from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from suites.tables import BATCH, FILES, kilobytes


def build(workload: str, folder: Path, threads: int) -> Callable[[], int] | None:
    if workload != "csv":
        return None

    def epoch() -> int:
        # Large chunks are its quickest way to stream. Its own parser has one thread.
        options = {"header": None, "dtype": np.float32, "chunksize": 16 * BATCH}
        with pd.read_csv(folder / FILES[workload], **options) as chunks:
            return kilobytes(workload, folder, sum(len(chunk.to_numpy()) for chunk in chunks))

    return epoch
