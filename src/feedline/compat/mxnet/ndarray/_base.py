"""What dense and sparse arrays share: their place, their comparisons and their truth."""

import math
import operator
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from feedline.compat.mxnet.context import Context, cpu, require_host
from feedline.compat.mxnet.ndarray._arithmetic import Operation

NUMBERS = int | float | np.number | np.bool_


def _method(comparison: Operation) -> Operation:
    def method(self: "BaseArray", other: Any) -> Any:
        if isinstance(other, np.ndarray):  # which MXNet refuses, though the meaning is plain
            return comparison(self._dense(), other)
        if not isinstance(other, BaseArray | NUMBERS):
            raise TypeError(f"an array compares with a number or an array, not with {other!r}")
        return self._compared(comparison, other)

    return method


class BaseArray(ABC):
    """An array in host memory. A comparison gives an array of 0 and 1 in its own type."""

    __slots__ = ()
    # Makes NumPy's scalars leave the operation to the array.
    __array_priority__ = 1000.0

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self.shape)

    @property
    def context(self) -> Context:
        """The device, which is always `cpu(0)`."""
        return cpu()

    ctx = context

    def as_in_context(self, context: Context) -> Self:
        """Returns the array itself, for any context but a GPU."""
        require_host(context)
        return self

    as_in_ctx = as_in_context

    def wait_to_read(self) -> None:  # noqa: B027
        """Returns at once, since nothing is computed in the background."""

    @abstractmethod
    def _dense(self) -> NDArray[Any]: ...

    @abstractmethod
    def _compared(self, comparison: Operation, other: Any) -> "BaseArray": ...

    __eq__, __ne__ = _method(operator.eq), _method(operator.ne)
    __lt__, __le__ = _method(operator.lt), _method(operator.le)
    __gt__, __ge__ = _method(operator.gt), _method(operator.ge)
    __hash__ = object.__hash__

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        if self.size > 1:
            raise ValueError(f"the truth value of an array of shape {self.shape} is ambiguous")
        return bool(self._dense().any())
