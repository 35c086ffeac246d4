"""Operator arguments that have a value for each sample."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from feedline._interface.support import Floats, _checks
from feedline.transforms import BatchRNG

_UNBOUNDED = -math.inf, math.inf


class Parameter(ABC):
    """A number for each sample. Adding or multiplying gives another parameter."""

    @abstractmethod
    def values(self, rng: BatchRNG) -> Floats:
        """Returns each row's value. Operators that share a parameter see the same values."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest possible value."""
        return _UNBOUNDED

    def constants(self) -> list["Fixed"]:
        """Returns the constants that it depends on."""
        return []

    def __add__(self, other: Any) -> "Parameter":
        return self._combined(operator.add, other)

    def __mul__(self, other: Any) -> "Parameter":
        return self._combined(operator.mul, other)

    __radd__, __rmul__ = __add__, __mul__

    def _combined(self, operation: Callable[[Any, Any], Any], other: Any) -> "Parameter":
        if isinstance(other, Real):
            other = Fixed(_checks.real("the operand", other))
        if not isinstance(other, Parameter):
            return NotImplemented  # type: ignore[no-any-return]  # a node has its own operators
        return Combined(operation, self, other)


@dataclass(eq=False)
class Fixed(Parameter):
    """A constant for all samples. A script may change it between batches."""

    value: float
    # A value that is changed and changed back may still have reached a prefetched batch.
    changes: int = 0

    def update(self, value: float) -> None:
        self.changes += value != self.value
        self.value = value

    def values(self, rng: BatchRNG) -> Floats:
        return np.full(len(rng), self.value, np.float64)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.value, self.value

    def constants(self) -> list["Fixed"]:
        return [self]


@dataclass(frozen=True)
class Uniform(Parameter):
    place: int
    low: float
    high: float
    # Whether the values are integers, with both ends included.
    whole: bool = False

    def values(self, rng: BatchRNG) -> Floats:
        values = rng.branch(self.place).uniform(self.low, self.high + self.whole)
        return np.floor(values) if self.whole else values

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class Normal(Parameter):
    place: int
    mean: float
    deviation: float

    def values(self, rng: BatchRNG) -> Floats:
        return rng.branch(self.place).normal() * self.deviation + self.mean


@dataclass(frozen=True)
class Coin(Parameter):
    place: int
    probability: float

    def values(self, rng: BatchRNG) -> Floats:
        return rng.branch(self.place).chance(self.probability).astype(np.float64)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, 1


@dataclass(frozen=True)
class Combined(Parameter):
    """The sum or the product of two parameters."""

    operation: Callable[[Any, Any], Any]
    first: Parameter
    second: Parameter

    def values(self, rng: BatchRNG) -> Floats:
        values: Floats = self.operation(self.first.values(rng), self.second.values(rng))
        return values

    @property
    def bounds(self) -> tuple[float, float]:
        ends = [self.operation(a, b) for a in self.first.bounds for b in self.second.bounds]
        return (min(ends), max(ends)) if all(map(math.isfinite, ends)) else _UNBOUNDED

    def constants(self) -> list[Fixed]:
        return self.first.constants() + self.second.constants()
