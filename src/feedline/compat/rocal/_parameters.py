"""Operator arguments that have a value for each sample."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from feedline._interface.support import Floats
from feedline.transforms import BatchRNG


class Parameter(ABC):
    @abstractmethod
    def values(self, rng: BatchRNG) -> Floats:
        """`rng` are the batch's own, so operators that share a parameter see the same values."""


@dataclass(eq=False)
class Fixed(Parameter):
    """The same for all samples. A script may change it between batches."""

    value: float
    # A value that is changed and changed back may still have reached a batch in the making.
    changes: int = 0

    def update(self, value: float) -> None:
        self.changes += value != self.value
        self.value = value

    def values(self, rng: BatchRNG) -> Floats:
        return np.full(len(rng), self.value, np.float64)


@dataclass(frozen=True)
class Uniform(Parameter):
    place: int
    low: float
    high: float
    # Whole numbers, with both ends included.
    whole: bool = False

    def values(self, rng: BatchRNG) -> Floats:
        values = rng.branch(self.place).uniform(self.low, self.high + self.whole)
        return np.floor(values) if self.whole else values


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
