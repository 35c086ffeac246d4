"""Turns samples that are Python objects into fields with a row for each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._containers.frameworks import is_torch
from feedline._containers.tensor_batch import TensorBatch


def named(sample: Any, images: bool) -> dict[str, Any]:
    """A sample's values by field name."""
    if isinstance(sample, Mapping):
        return {str(name): value for name, value in sample.items()}
    if hasattr(sample, "_asdict"):
        return dict(sample._asdict())
    values = sample if isinstance(sample, tuple | list) else [sample]
    names = ["image" if images else "data", "label", *(f"field{i}" for i in range(2, len(values)))]
    return dict(zip(names, values, strict=False))


def collate(name: str, values: Sequence[Any], ragged: bool) -> Any:
    """Numbers and arrays become one array, or with `ragged` a TensorBatch. The rest is a list."""
    if not all(map(_is_numeric, values)):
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


def detached(sample: dict[str, Any]) -> dict[str, Any]:
    """The sample with its own copy of each array beside the image, since buffers may be reused."""
    return {
        name: as_array(value).copy() if name != "image" and hasattr(value, "__dlpack__") else value
        for name, value in sample.items()
    }


def as_array(value: Any) -> NDArray[Any]:
    return np.asarray(value.detach() if is_torch(value) else value)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufc"
    return isinstance(value, int | float | complex) or hasattr(value, "__dlpack__")
