"""MXNet's rules for arithmetic and shapes, on NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline.compat.mxnet.base import MXNetError

Operation: TypeAlias = Callable[[Any, Any], Any]

# The sizes in a new shape that stand for something else.
_SAME, _ALL_OTHERS, _MERGED, _SPLIT = 0, -2, -3, -4


def combine(operation: Operation, left: Any, right: Any) -> NDArray[Any]:
    """Applies an operation to two arrays of one type, or to an array and a number.

    The number is cast to the array's type first, and the result has that type too.
    """
    dtypes = [side.dtype for side in (left, right) if isinstance(side, np.ndarray)]
    if dtypes[0] != dtypes[-1]:
        raise MXNetError(f"arrays of {dtypes[0]} and {dtypes[1]} do not go together; use astype")
    with np.errstate(all="ignore"):
        left, right = (np.asarray(side).astype(dtypes[0], copy=False) for side in (left, right))
        try:
            return np.asarray(operation(left, right), dtypes[0])
        except ValueError as error:
            raise MXNetError(str(error)) from None


def divide(left: NDArray[Any], right: NDArray[Any]) -> Any:
    """Divides as C does, so that integers round towards zero."""
    return left / right if left.dtype.kind == "f" else (left - np.fmod(left, right)) // right


def modulo(left: NDArray[Any], right: NDArray[Any]) -> Any:
    """Returns the remainder, which is 0 for a divisor of 0."""
    return np.where(right == 0, 0, left % right)


def round_half_away(values: NDArray[Any]) -> Any:
    whole = np.trunc(values)
    return whole + np.trunc(2 * (values - whole))


def new_shape(old: Sequence[int], wanted: Sequence[int], reverse: bool) -> list[int]:
    """Resolves the special sizes of MXNet's `reshape`. NumPy resolves the -1."""
    if reverse:
        return new_shape(old[::-1], wanted[::-1], False)[::-1]
    shape: list[int] = []
    sizes, at = iter(wanted), 0
    for size in sizes:
        if size == _ALL_OTHERS:
            shape, at = [*shape, *old[at:]], len(old) - 1
        elif size == _MERGED:
            shape.append(old[at] * old[at + 1])
            at += 1
        elif size == _SPLIT:
            first, second = next(sizes), next(sizes)
            shape.append(old[at] // second if first == -1 else first)
            shape.append(old[at] // first if second == -1 else second)
        else:
            shape.append(old[at] if size == _SAME else size)
        at += 1
    return shape
