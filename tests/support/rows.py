import numpy as np

import feedline as fl


class Numbers(fl.Source):
    """A table whose row i holds `first + i`. It notes which rows are read."""

    schema = fl.Schema({"data": fl.Value(), "label": fl.Label()})
    thread_safe = True

    def __init__(self, count, bad=(), instant=True, first=0):
        self._count, self._in_memory, self._first = count, instant, first
        self.bad = set(bad)
        self.asked = []

    def __len__(self):
        return self._count

    def read(self, indices, workers):
        self.asked += indices.tolist()
        if bad := {row: "spoilt" for row, i in enumerate(indices.tolist()) if i in self.bad}:
            raise fl.BadSamples(bad)
        data = indices + self._first
        return {"data": data[:, None].astype(np.float32), "label": data % 3}


def real_rows(batches):
    """The indices delivered, without padding."""
    return [i for b in batches for i in b.indices.tolist()[: len(b.indices) - b.pad]]


def on_ranks(world_size, source, **options):
    return [fl.Loader(source, rank=r, world_size=world_size, **options) for r in range(world_size)]


def interleaved(shares):
    """The one order from which the ranks took turns."""
    merged = [None] * sum(map(len, shares))
    for rank, share in enumerate(shares):
        merged[rank :: len(shares)] = share
    return merged
