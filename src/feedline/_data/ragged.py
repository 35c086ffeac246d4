"""Columns that have any number of entries for each sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._data.tensor_batch import TensorBatch
from feedline._types import Ints


def spans(starts: Ints, counts: Ints) -> Ints:
    """Returns `counts[i]` consecutive positions from each `starts[i]`, all in one array."""
    positions: Ints = np.repeat(starts - (counts.cumsum() - counts), counts)
    return positions + np.arange(len(positions))


def grouped(column: NDArray[Any], counts: Ints) -> TensorBatch:
    """Splits a column into a TensorBatch, in which sample i has the next `counts[i]` entries."""
    shapes = np.empty((len(counts), column.ndim), np.int64)
    shapes[:, 0], shapes[:, 1:] = counts, column.shape[1:]
    return TensorBatch._from_packed(column.reshape(-1), shapes)


def shapes_of(field: Any) -> Ints:
    """Returns the shape of each sample in a TensorBatch, a list or an array."""
    if isinstance(field, TensorBatch) and field._members.packed:
        return field._members.packed.shapes
    return np.array([np.shape(member) for member in field], np.int64)


def values_of(field: Any) -> NDArray[Any]:
    """Returns all samples' values in one flat array."""
    if isinstance(field, TensorBatch) and field.packed is not None:
        return np.asarray(field.packed)
    return np.concatenate([np.ravel(member) for member in field])


def ungrouped(field: Any) -> tuple[NDArray[Any], Ints]:
    """Joins all samples' entries into one column, and returns it with their counts."""
    if isinstance(field, TensorBatch) and field.packed is not None:
        shapes = shapes_of(field)
        counts = shapes[:, 0]
        return values_of(field).reshape(counts.sum(), *shapes[counts.argmax(), 1:]), counts
    members = [np.atleast_1d(member) for member in field]
    # An empty list has lost its type and its other axes.
    column = np.concatenate([member for member in members if len(member)] or members[:1])
    return column, np.array([len(member) for member in members])
