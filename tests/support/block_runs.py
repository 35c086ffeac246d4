"""Loaders that shuffle by blocks. Run under release 0.1, this prints fixtures/block_runs.json."""

import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import feedline as fl
from feedline._sources import blocks, pages

WINDOW_BYTES, PAGE_BYTES = 16 << 10, 4 << 10
NAMES = ("gzip", "parquet", "split", "concat", "mix", "repeated")
_SHARD = Path(__file__).parents[1] / "fixtures/block_runs.tgz"


def loader(name, folder):
    source = fl.WebDataset(_SHARD)
    if name == "parquet":
        if not (path := folder / "a.parquet").exists():
            rows = np.arange(60 * 100, dtype=np.float32).reshape(60, 100)
            column = pa.FixedSizeListArray.from_arrays(rows.ravel(), 100)
            pq.write_table(pa.table({"x": column}), path, row_group_size=5, use_dictionary=False)
        source = fl.Parquet(path)
    elif name == "split":
        source = fl.split(source, [0.8, 0.2])[0]
    elif name in ("concat", "mix"):
        parts = [source, fl.Subset(source, slice(40))]
        source = fl.Concat(parts) if name == "concat" else fl.Mix(parts, [1, 2])
    order = {"sampler": fl.Repeated(2)} if name == "repeated" else {"shuffle": True}
    return fl.Loader(source, batch_size=7, seed=5, **order)


def indices(batches):
    return [index for batch in batches for index in batch.indices.tolist()]


if __name__ == "__main__":
    blocks.WINDOW_BYTES, pages.PAGE_BYTES = WINDOW_BYTES, PAGE_BYTES
    lines = []
    for name in NAMES:
        with tempfile.TemporaryDirectory() as folder:
            first, second = (loader(name, Path(folder)) for _ in range(2))
            indices(itertools.islice(first, 3))
            second.load_state_dict(state := first.state_dict())
            run = {"state": state, "left": indices(second) + indices(second)}
            lines.append(f'"{name}": {json.dumps(run)}')
    print("{", ",\n".join(lines), "}", sep="\n")
