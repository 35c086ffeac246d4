"""Wraps a user's own function as a transform."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._plan.trace import has_trace
from feedline.transforms._requests import Call, Composite, Planning


@dataclass(frozen=True)
class Function(Composite):
    """Calls a function on each picture, or under T.On on each value of the named fields."""

    function: Callable[..., Any]
    takes_rng: bool
    takes_target: bool

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Function":
        """Wraps a function, and finds out whether it takes `rng` and `target`."""
        try:
            # A torch module's own signature is (*args, **kwargs).
            names = set(inspect.signature(getattr(function, "forward", function)).parameters)
        except (TypeError, ValueError):  # some built-in functions have no signature
            names = set()
        return cls(function, "rng" in names, "target" in names)

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        if self.takes_target and has_trace(plan._tables):
            raise ValueError(f"TrackGeometry cannot follow {self.function!r}, which takes `target`")
        for table in plan._tables:
            if self.takes_target or table.boxes_name in (plan._chosen or ()):
                table.require_unconverted(repr(self.function))
        yield Call(plan, self, rng.bits())

    def call(self, image: Any, target: dict[str, Any] | None, seed: int) -> tuple[Any, Any]:
        """Calls the function on one sample, and returns the image and the target."""
        keywords: dict[str, Any] = {"rng": np.random.default_rng(seed)} if self.takes_rng else {}
        if not self.takes_target:
            return self.function(image, **keywords), None
        result = self.function(image, target=target, **keywords)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise TypeError("a function that takes `target` must return (image, target)")
        return result
