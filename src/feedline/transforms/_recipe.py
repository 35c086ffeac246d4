"""Splits a list of transforms into stages, each of which is one Plan."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._codecs.options import DecodeOptions
from feedline._plan.draws import Draws
from feedline._plan.plan import Plan
from feedline._types import Ints
from feedline.transforms._base import Compose, Decode, Step, Transform


@dataclass(frozen=True)
class Stage:
    """Transforms with their places in the list, and the user's function that follows them, if any.

    A function may return any size, so the steps after it can be planned only once it has run.
    """

    transforms: tuple[tuple[int, Transform], ...]
    function: Callable[..., Any] | None

    def plan(self, heights: Ints, widths: Ints, channels: int, draws: Draws) -> Plan:
        plan = Plan(heights, widths, channels)
        for place, transform in self.transforms:
            transform._edit(plan, draws.branch(place))
        return plan

    def rehearse(self, channels: int) -> Plan:
        """Plans for no images, which shows the faults that do not depend on the data."""
        nothing = np.empty(0, np.int64)
        return self.plan(nothing, nothing, channels, Draws.for_positions(0, 0, nothing))


class Recipe:
    def __init__(self, transforms: Step | Sequence[Step]) -> None:
        steps = list(_flatten(transforms))
        self.needs_images = bool(steps)
        self.decode = DecodeOptions()
        # Taken out before places are counted, so that adding it changes no random draw.
        if steps and isinstance(steps[0], Decode):
            self.decode, steps = steps[0], steps[1:]

        self.stages: list[Stage] = []
        run: list[tuple[int, Transform]] = []
        for place, step in enumerate(steps):
            if isinstance(step, Transform):
                run.append((place, step))
            else:
                self.stages.append(Stage(tuple(run), _as_function(step)))
                run = []
        self.stages.append(Stage(tuple(run), None))


def _flatten(steps: Step | Sequence[Step]) -> Iterator[Step]:
    if isinstance(steps, Compose):
        steps = steps.transforms
    if isinstance(steps, Sequence) and not isinstance(steps, str):
        for step in steps:
            yield from _flatten(step)
    else:
        yield steps


def _as_function(step: object) -> Callable[..., Any]:
    if isinstance(step, Decode):
        raise ValueError("Decode must be the first transform, and there can be only one")
    if isinstance(step, type):
        raise TypeError(f"transforms holds the class {step.__name__}; write {step.__name__}(...)")
    if type(step).__module__.startswith("torchvision."):
        raise TypeError(
            f"{type(step).__name__} is torchvision's; import it from feedline.transforms instead"
        )
    if not callable(step):
        raise TypeError(f"transforms must hold transforms or functions, not {step!r}")
    return step
