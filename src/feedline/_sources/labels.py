"""Reads all labels of a source, and chooses the type of numeric ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._errors import BadSamples, DataError
from feedline._fields.kind import Kind
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._types import Ints

_AT_ONCE = 256


def read_labels(source: Source, name: str, kind: Kind, read: Callable[[Ints, Workers], Any]) -> Any:
    """The labels of all samples, which `read` gives as they are stored. Raises DataError."""
    parts, workers = [], Workers()
    for indices in np.array_split(np.arange(len(source)), -(-len(source) // _AT_ONCE)):
        try:
            parts.append(kind._prepared(name, read(indices, workers)))
        except BadSamples as bad:
            raise source._first_error(indices, bad) from None
    return read_only(np.concatenate(parts))


def typed_labels(values: NDArray[Any]) -> NDArray[Any]:
    """The labels as int64 if they are integers or whole-number scalars, and otherwise as float32.

    Where float32 would change a whole number, they are int64 if all are whole, and else float64.
    """
    if values.dtype.kind in "biu":
        if values.dtype == np.uint64 and values.size and values.max() >= 2**63:
            raise DataError(f"the label {values.max()} is too large for int64; number them from 0")
        return values.astype(np.int64)
    whole = (values == np.trunc(values)) & (np.abs(values) < np.float64(2**63))
    if values.ndim == 1 and whole.all():
        return values.astype(np.int64)
    narrow = values.astype(np.float32)
    if (whole & (narrow != values)).any():
        return values.astype(np.int64 if whole.all() else np.float64)
    return narrow
