"""Turns samples that are Python objects into fields with a row for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._data.frameworks import is_torch, map_nested
from feedline._data.tensor_batch import TensorBatch


def collate(name: str, values: Sequence[Any], ragged: bool) -> Any:
    """Numbers and arrays become one array, or with `ragged` a TensorBatch. The rest is a list."""
    if not all(map(is_numeric, values)):
        return list(values)
    arrays = list(map(as_array, values))
    joined = np.concatenate([array.ravel() for array in arrays if array.size] or arrays[:1], None)
    if joined.dtype == np.float64 and not any(hasattr(value, "dtype") for value in values):
        joined = joined.astype(np.float32)
    shapes = [array.shape for array in arrays]
    if ragged and shapes[0] and len(set(map(len, shapes))) == 1:
        return TensorBatch._from_packed(joined, np.array(shapes, np.int64))
    for other in set(shapes) - {shapes[0]}:
        raise ValueError(
            f"the field {name!r} has the shape {shapes[0]} in one sample and {other} in another; "
            "give all one shape, or one number of dimensions and pass ragged=True"
        )
    return joined.reshape(len(shapes), *shapes[0])


def detached(value: Any) -> Any:
    """A value that shares no buffer with the original, which its owner may reuse."""
    if isinstance(value, dict | list | tuple):
        return map_nested(detached, value)
    if is_torch(value):
        return value.detach().clone()
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    return np.array(value) if isinstance(value, np.ndarray) else value


def as_array(value: Any) -> NDArray[Any]:
    return np.asarray(value.detach() if is_torch(value) else value)


def is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_numeric, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufc"
    return isinstance(value, int | float | complex) or hasattr(value, "__dlpack__")
