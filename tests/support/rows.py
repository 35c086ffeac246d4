import numpy as np

import feedline as fl
from feedline._errors import BadSamples
from feedline._sources.base import Samples, Source


class Numbers(Source):
    """A table whose row i holds `first + i`. It notes which rows are read."""

    _unpacked = ("data", "label")
    _has_images = False
    keys = labels = None

    def __init__(self, count, bad=(), instant=True, first=0):
        self._count, self._is_instant, self._first = count, instant, first
        self.bad = set(bad)
        self.read = []

    def __len__(self):
        return self._count

    def _select(self, indices, workers):
        self.read += indices.tolist()
        if bad := {row: "spoilt" for row, i in enumerate(indices.tolist()) if i in self.bad}:
            raise BadSamples(bad)
        data = indices + self._first
        return Samples(None, {"data": data[:, None].astype(np.float32), "label": data % 3})

    def _error(self, index, cause):
        return fl.DataError(cause, record=index, index=index)


def real_rows(batches):
    """The indices delivered, without filler."""
    return [i for b in batches for i in b.indices.tolist()[: len(b.indices) - b.pad]]


def on_ranks(world_size, source, **options):
    return [fl.Loader(source, rank=r, world_size=world_size, **options) for r in range(world_size)]


def interleaved(shares):
    """The one order from which the ranks took turns."""
    merged = [None] * sum(map(len, shares))
    for rank, share in enumerate(shares):
        merged[rank :: len(shares)] = share
    return merged
