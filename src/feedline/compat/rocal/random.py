"""Random parameters, with a value for each sample. Operators that share one see the same value."""

from collections.abc import Sequence
from typing import Any

from feedline._interface.support import _checks
from feedline.compat.rocal._graph import current_graph
from feedline.compat.rocal._parameters import Coin, Normal, Parameter, Uniform

__all__ = ["coin_flip", "normal", "uniform"]


def coin_flip(*inputs: Any, probability: float = 0.5, device: Any = None) -> Parameter:
    """Returns a parameter that is 1 with this probability, and else 0."""
    return Coin(current_graph().next_place(), _checks.real("probability", probability, 0, 1))


def uniform(*inputs: Any, range: Sequence[float] = (-1.0, 1.0), device: Any = None) -> Parameter:
    """Returns a parameter that is uniformly distributed over `range`."""
    return Uniform(current_graph().next_place(), *_checks.interval("range", range))


def normal(*inputs: Any, mean: float = 0.0, stddev: float = 1.0, device: Any = None) -> Parameter:
    """Returns a parameter that is normally distributed."""
    moments = _checks.real("mean", mean), _checks.real("stddev", stddev, 0)
    return Normal(current_graph().next_place(), *moments)
