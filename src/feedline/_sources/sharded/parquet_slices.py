"""Cuts row groups that are sorted by label into slices, so that more of them fit in memory."""

from typing import Any

import numpy as np

from feedline._sources import blocks
from feedline._sources.block_order import Segments, shared_segments, shuffle_for
from feedline._sources.blocks import BlockMap
from feedline._sources.mixing import mixes_well

# Each slice costs the reading of its whole group.
_CUTS = (1, 2, 4, 8, 16, 32)
# With fewer, a batch may hold all of a few classes, but not in their shares.
_ENOUGH_SEGMENTS = 16


def mixing_slices(groups: BlockMap, labels: Any) -> BlockMap:
    """The largest slices whose shuffle mixes the labels. That is `groups` itself if it can be."""
    order = shuffle_for(groups, lambda: labels)(0, 0)
    if not (isinstance(order, Segments) and order.is_shared):
        return groups
    for cuts in _CUTS:
        slices = _sliced(groups, cuts) if cuts > 1 else groups
        is_enough = shared_segments(slices, blocks.WINDOW_BYTES) >= _ENOUGH_SEGMENTS
        if is_enough and mixes_well(shuffle_for(slices, lambda: labels)(0, 0), labels):
            break
    return slices


def _sliced(groups: BlockMap, cuts: int) -> BlockMap:
    wanted = np.rint(groups.sizes * cuts / groups.usual_size).astype(np.int64)
    pieces = np.clip(np.minimum(wanted, groups.counts), 1, 2 * cuts)
    owners = np.repeat(np.arange(len(pieces)), pieces)
    numbers = np.arange(len(owners)) - (pieces.cumsum() - pieces)[owners]
    rows, parts = groups.counts[owners], pieces[owners]
    counts = rows * (numbers + 1) // parts - rows * numbers // parts
    return BlockMap(counts, -(-groups.sizes[owners] // parts), np.arange(len(owners)))
