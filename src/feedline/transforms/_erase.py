"""Paints over a part of the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline import _checks
from feedline._plan.layer import Layer
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG, Proposal
from feedline._types import Ints
from feedline.transforms._base import RandomTransform
from feedline.transforms._sizes import rounded


@dataclass(frozen=True)
class RandomErasing(RandomTransform):
    """With probability `p`, paints over a rectangle. Annotations stay as they are.

    Args:
        p: the probability that it applies to a sample.
        scale: the range of the rectangle's share of the area.
        ratio: the range of its height over its width.
        value: a number, one for each channel, or "random": standard normal noise on floats, and
            uniform noise on uint8.
        inplace: makes no difference to the result: no copy is made either way.
    """

    acts_on = "colors"

    scale: tuple[float, float] = (0.02, 0.33)
    ratio: tuple[float, float] = (0.3, 3.3)
    value: float | Sequence[float] | str = 0.0
    inplace: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.boolean(self._named("inplace"), self.inplace)
        self._set_arguments(
            scale=_checks.interval(self._named("scale"), self.scale, 0, 1),
            ratio=_checks.interval(self._named("ratio"), self.ratio, 1e-6, 1e6),
        )
        if isinstance(self.value, str):
            _checks.choice(self._named("value"), self.value, ["random"])
        else:
            self._set_arguments(value=_checks.reals(self._named("value"), self.value, -1e9, 1e9))

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        chosen = rng.chance(self.p)
        plan, rng = plan.where(chosen), rng.where(chosen)
        area, seeds = self._area(plan.heights, plan.widths, rng), rng.below(2**31)
        noisy = self.value == "random"
        color = (0,) if noisy else _checks.reals("value", self.value)
        if plan.dtype != DataType.UINT8:
            plan._erase(area, color, float(noisy), seeds)
        elif noisy:
            plan.fill_with_noise(area, seeds)
        else:
            plan.fill(area, color)

    def _needs_flush(self, layer: Layer) -> bool:
        return bool(layer.blends)

    def _area(self, heights: Ints, widths: Ints, rng: BatchRNG) -> list[Ints]:
        """Returns each row's top, left, height and width. If ten tries do not fit, it is empty."""

        def propose(rows: Ints, rng: BatchRNG) -> Proposal:
            area = heights[rows] * widths[rows] * rng.uniform(*self.scale)
            ratio = np.exp(rng.uniform(*map(math.log, self.ratio)))
            height, width = rounded(np.sqrt(area * ratio)), rounded(np.sqrt(area / ratio))
            return (height < heights[rows]) & (width < widths[rows]), [height, width]

        height, width = np.zeros_like(heights), np.zeros_like(widths)
        rng.first_fit(10, propose, [height, width])
        return [rng.below(heights - height + 1), rng.below(widths - width + 1), height, width]
