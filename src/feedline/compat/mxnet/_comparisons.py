"""How MXNet's arrays compare, and when they are true."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline.compat.mxnet.base import MXNetError

Comparison: TypeAlias = Callable[[Any, Any], Any]


def _method(comparison: Comparison) -> Comparison:
    def method(self: "Comparable", other: Any) -> Any:
        if isinstance(other, np.ndarray):  # which MXNet refuses, though the meaning is plain
            return comparison(self._dense(), other)
        if not isinstance(other, Comparable | int | float | np.number | np.bool_):
            raise TypeError(f"an array compares with a number or an array, not with {other!r}")
        return self._compared(comparison, other)

    return method


class Comparable(ABC):
    """A comparison gives an array of 0 and 1 in the operand's own type."""

    __slots__ = ()
    # Makes NumPy's scalars leave the comparison to the array.
    __array_priority__ = 1000.0

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def _dense(self) -> NDArray[Any]: ...

    @abstractmethod
    def _compared(self, comparison: Comparison, other: Any) -> "Comparable": ...

    __eq__, __ne__ = _method(operator.eq), _method(operator.ne)
    __lt__, __le__ = _method(operator.lt), _method(operator.le)
    __gt__, __ge__ = _method(operator.gt), _method(operator.ge)
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        if math.prod(self.shape) > 1:
            raise ValueError(f"the truth value of an array of shape {self.shape} is ambiguous")
        return bool(self._dense().any())


def compare(comparison: Comparison, values: NDArray[Any], other: Any) -> NDArray[Any]:
    """A number is cast to the type of the values first. An array must have it, and broadcasts."""
    if not isinstance(other, Comparable):
        with np.errstate(all="ignore"):
            others = np.asarray(other).astype(values.dtype)
    elif (others := other._dense()).dtype != values.dtype:
        raise MXNetError(f"arrays of {values.dtype} and {others.dtype} do not compare; use astype")
    try:
        return np.asarray(comparison(values, others), values.dtype)
    except ValueError:
        raise MXNetError(f"the shapes {values.shape} and {others.shape} do not broadcast") from None
