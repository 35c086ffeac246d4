"""What containers share: the `fields` argument, and columns of decoded values."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._containers.batch import Batch
from feedline._containers.tensor_batch import TensorBatch

_TAKEN = ("indices", "original_size", *dir(Batch))


def parse_fields(fields: Any) -> dict[str, list[str]]:
    """Each field's alternatives, the preferred first."""
    if not isinstance(fields, Mapping) or not all(
        isinstance(text, str) for pair in fields.items() for text in pair
    ):
        raise TypeError(f'fields must be like {{"image": "jpg;png"}}, not {fields!r}')
    if not fields:
        raise ValueError("fields is empty")
    for name in filter(_TAKEN.__contains__, fields):
        raise ValueError(f"a field cannot be called {name!r}, which a Batch uses itself")
    return {name: [part.strip() for part in stored.split(";")] for name, stored in fields.items()}


def field_name(stored: str) -> str:
    """The default field for a stored name, which a Batch may use itself."""
    return f"{stored}_" if stored in _TAKEN else stored


def unpacking(names: Collection[str]) -> tuple[str, ...]:
    for pair in (("image", "label"), ("data", "label")):
        if all(name in names for name in pair):
            return pair
    return tuple(names)


def array_column(arrays: Sequence[NDArray[Any]], uniform: bool) -> Any:
    """`uniform` is a property of the whole source, so that all batches have the same type."""
    if uniform and len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    if len({array.ndim for array in arrays}) > 1 or arrays[0].ndim == 0:
        return list(arrays)
    shapes = np.array([array.shape for array in arrays], np.int64)
    return TensorBatch._from_packed(np.concatenate([array.ravel() for array in arrays]), shapes)
