"""Measures how well an order mixes the labels in a batch."""

from typing import Any

import numpy as np

from feedline._sources.order import Order, Permutation
from feedline._types import Ints

WELL_MIXED = 0.9
_BATCH_SIZE = 256
_BATCHES = 16
# Labels that are not whole numbers count as so many classes of equal size.
_QUANTILES = 16
_SAMPLED = 4096


def mixes_well(order: Order, labels: Any) -> bool:
    """Whether batches are much like those of a full shuffle, on few ranks and on many."""
    return all(mixing(order, labels, world_size) >= WELL_MIXED for world_size in (1, 8, 64))


def mixing(order: Order, labels: Any, world_size: int) -> float:
    """The classes in a rank's batch of 256, as a share of those under a full shuffle.

    It is 1 where the labels are not known, or are not one number for each sample.
    """
    if not isinstance(labels, np.ndarray) or labels.ndim != 1 or labels.dtype.kind not in "biuf":
        return 1.0
    count = len(labels)
    rows = max(min(_BATCH_SIZE, count // world_size), 1)
    firsts = np.arange(_BATCHES) * (count - (rows - 1) * world_size) // _BATCHES
    positions = (firsts[:, None] + world_size * np.arange(rows)).ravel()
    found, full = (
        _distinct(_classes(labels, of[positions]).reshape(_BATCHES, rows))
        for of in (order, Permutation(count, 0, 0))
    )
    return found / full


def _classes(labels: Any, indices: Ints) -> Any:
    if labels.dtype.kind != "f":
        return labels[indices]
    sampled = np.sort(labels[:: max(len(labels) // _SAMPLED, 1)])
    return sampled[:: max(len(sampled) // _QUANTILES, 1)].searchsorted(labels[indices], "right")


def _distinct(batches: Any) -> int:
    return len(batches) + int(np.count_nonzero(np.diff(np.sort(batches), axis=1)))
