"""Joins tensors of one rank into a single array."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._data.frameworks import is_torch


def join(arrays: Sequence[Any], fill: float) -> tuple[Any, list[tuple[Any, ...]]]:
    """Pads tensors into one array, and returns it with the place of each tensor."""
    shape = (len(arrays), *map(max, zip(*(array.shape for array in arrays), strict=True)))
    first = arrays[0]
    if is_torch(first):
        joined = first.new_full(shape, fill)
        arrays = [sys.modules["torch"].as_tensor(array) for array in arrays]
    else:
        joined = np.full(shape, fill, first.dtype)
    places = [(row, *map(slice, array.shape)) for row, array in enumerate(arrays)]
    for place, array in zip(places, arrays, strict=True):
        joined[place] = array
    return joined, places


def mask_of(joined: Any, places: list[tuple[Any, ...]]) -> Any:
    """Returns an array of the same shape that is true where `join` put the tensors."""
    if is_torch(joined):
        mask = joined.new_zeros(joined.shape, dtype=sys.modules["torch"].bool)
    else:
        mask = np.zeros(joined.shape, bool)
    for place in places:
        mask[place] = True
    return mask
