"""Cheaper forms of some NumPy functions, for code that runs once for each batch.

Such code holds the GIL and finds the CPU's caches cold, so it pays for every call, and for every
layer of Python in NumPy's wrappers, whatever the length of the arrays.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._types import Ints

# NumPy gives up the GIL for longer arrays, and a busy Python thread then keeps it for 5 ms.
LONGEST_WITH_GIL = 500

_COUNTING = np.arange(1 << 12)


def filled(count: int, value: Any, dtype: type = np.int64) -> NDArray[Any]:
    """`np.full(count, value, dtype)`."""
    array: NDArray[Any] = np.empty(count, dtype)
    array[:] = value
    return array


@functools.lru_cache(64)
def constant(count: int, value: int) -> Ints:
    """`np.full(count, value)`, read-only."""
    array = filled(count, value)
    array.flags.writeable = False
    return array


def counting(count: int) -> Ints:
    """`np.arange(count)`, which would give up the GIL however small the count."""
    return _COUNTING[:count].copy() if count <= len(_COUNTING) else np.arange(count)


def pairs(first: Ints, second: Ints) -> Ints:
    """`np.stack([first, second], axis=1)`."""
    both = np.empty((len(first), 2), np.int64)
    both[:, 0], both[:, 1] = first, second
    return both
