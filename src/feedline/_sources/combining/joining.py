"""Joins samples of several sources into one batch."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._codecs.images import RawImages
from feedline._codecs.stored import Pictures
from feedline._data.ragged import shapes_of, spans, values_of
from feedline._data.tensor_batch import TensorBatch
from feedline._runtime.ranges import Ranges
from feedline._types import Ints


def join_field(name: str, parts: Sequence[Any], order: Ints, dtype: Any) -> Any:
    """Row i of the result is row `order[i]` of the parts laid end to end."""
    if dtype is not None:
        parts = [np.asarray(part, dtype) for part in parts]
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, Ranges | RawImages | Pictures):
        return Pictures.concatenate(list(map(_as_pictures, parts))).take(order)
    if all(isinstance(part, np.ndarray) and part.shape[1:] == first.shape[1:] for part in parts):
        return np.concatenate(parts)[order]
    if any(isinstance(part, list | np.ndarray) for part in parts):
        rows = list(itertools.chain(*parts))
        return [rows[row] for row in order.tolist()]
    if isinstance(first, TensorBatch):
        values = np.concatenate([values_of(part) for part in parts])
        shapes = np.concatenate([shapes_of(part) for part in parts])
        sizes = shapes.prod(axis=1)
        chosen = spans((sizes.cumsum() - sizes)[order], sizes[order])
        return TensorBatch._from_packed(values[chosen], shapes[order], first.layout)
    if hasattr(first, "concatenate"):  # a container of feedline's, such as sparse rows
        return first.concatenate(parts).take(order)
    raise TypeError(f"the field {name!r} is a {type(first).__name__}, which cannot be joined")


def _as_pictures(column: Ranges | RawImages | Pictures) -> Pictures:
    if isinstance(column, RawImages):
        return Pictures.of(column.arrays())
    return Pictures(column, {}) if isinstance(column, Ranges) else column
