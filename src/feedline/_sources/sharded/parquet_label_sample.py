"""Decides by a few row groups whether a table's labels can wait until their rows are read."""

import numpy as np

from feedline._runtime import files
from feedline._runtime.index_cache import Index, from_json
from feedline._sources import blocks
from feedline._sources.blocks import BlockMap
from feedline._sources.mixing import WELL_MIXED, mixing
from feedline._sources.order import Permutation, rows_by_value
from feedline._sources.sharded.labels_as_read import may_be_read_late
from feedline._sources.sharded.numbering import Numbering
from feedline._sources.sharded.parquet_index import ParquetFiles
from feedline._types import Ints

# A sample has about so many rows, in a number of row groups between these.
_ROWS, _FEWEST_GROUPS, _MOST_GROUPS = 1 << 22, 8, 32
# The labels of local files are quick to read, and only beyond this too large to hold.
_MOST_LOCAL_ROWS = 1 << 26


def label_sample(
    stored: ParquetFiles, groups: BlockMap, homes: Ints, classes: Numbering
) -> tuple[Ints, list[Index]] | None:
    """Returns some row groups with their labels, or None if all labels are needed at the start.

    They are needed to number words, to choose a type for floats, and to shuffle sorted data.

    Args:
        homes: each row group's file.
    """
    filled = groups.counts.nonzero()[0]
    count = int(np.clip(_ROWS * len(filled) // len(groups), _FEWEST_GROUPS, _MOST_GROUPS))
    is_costly = files.is_url(stored.files[0][0]) or len(groups) > _MOST_LOCAL_ROWS
    if not (is_costly and stored.read_columns and len(filled) > 2 * count):
        return None
    chosen = filled[np.linspace(0, len(filled) - 1, count, dtype=np.int64)]
    within = chosen - homes.searchsorted(homes[chosen])
    indexes = stored.labels({n: within[rows].tolist() for n, rows in rows_by_value(homes[chosen])})
    if all("codes" in index for index in indexes):
        words = [from_json(index["labels"]) for index in indexes]
        examples = [word for own in words for word in own]
        numbers = {word: number for number, word in enumerate(examples)}
        values = [
            np.array([numbers[word] for word in own])[index["codes"]]
            for own, index in zip(words, indexes, strict=True)
        ]
    elif all(_holds_integers(index) for index in indexes):
        examples, values = [0], [index["numbers"] for index in indexes]
    else:
        return None
    distinct, codes = np.unique(np.concatenate(values), return_inverse=True)
    if len(distinct) < 2 or not may_be_read_late(examples, classes):
        return None
    fits = groups.sizes.sum() <= blocks.WINDOW_BYTES
    return (chosen, indexes) if fits or _is_mixed(codes, groups.counts[chosen]) else None


def _holds_integers(index: Index) -> bool:
    return "lengths" not in index and "numbers" in index and index["numbers"].dtype.kind in "iu"


def _is_mixed(labels: Ints, counts: Ints) -> bool:
    """Returns whether a batch from one row group after another has the classes of them all."""
    shuffled = Permutation(len(labels), 0, 1)[np.arange(len(labels))]
    groups = np.arange(len(counts)).repeat(counts)[shuffled]
    return mixing(shuffled[groups.argsort(kind="stable")], labels, 1) >= WELL_MIXED
