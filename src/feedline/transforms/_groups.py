"""A resize to a size that suits the whole batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from feedline import _checks
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._types import Ints
from feedline.transforms._base import Transform
from feedline.transforms._sizes import scaled_sizes


@dataclass(frozen=True)
class ResizeToGroup(Transform):
    """Resizes a batch of `fl.AspectGroups` to the size of its group.

    Put it before other geometry. The group is that of the batch's first sample.

    Args:
        sizes: the (height, width) of each group, as the sampler has them.
        fit: "crop" covers the size and cuts off the rest, "pad" fits into it and fills the rest at
            the right and the bottom, and "stretch" changes the aspect ratio.
        fill: the level of the padding.
    """

    sizes: Sequence[Sequence[int]]
    fit: Literal["crop", "pad", "stretch"] = "crop"
    fill: int = 0

    def __post_init__(self) -> None:
        _checks.choice(self._named("fit"), self.fit, ("crop", "pad", "stretch"))
        if _checks.integer(self._named("fill"), self.fill, 0, 255) and self.fit != "pad":
            raise ValueError(f'{self._named("fill")} needs fit="pad"')
        self._set_arguments(sizes=checked_sizes(self.sizes))

    @property
    def _whole_batch(self) -> bool:
        return True

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        heights, widths = plan.heights, plan.widths
        (group,) = groups_of(heights[:1], widths[:1], self.sizes) if len(plan) else (0,)
        height, width = self.sizes[group]
        if self.fit == "stretch":
            plan.resize(height, width)
            return
        scale = (np.maximum if self.fit == "crop" else np.minimum)(height / heights, width / widths)
        heights, widths = scaled_sizes(plan, scale)
        plan.resize(heights, widths)
        if self.fit == "crop":
            plan.crop((heights - height) // 2, (widths - width) // 2, height, width)
        else:
            plan.pad([0, 0, width - widths, height - heights], fill=[self.fill])


def checked_sizes(sizes: Any) -> tuple[tuple[int, ...], ...]:
    """Checks a list of (height, width), whose aspect ratios must all differ."""
    if np.ndim(sizes) != 2 or np.shape(sizes)[1] != 2 or not len(sizes):
        raise TypeError(f"sizes must be a list of (height, width), not {sizes!r}")
    checked = tuple(tuple(_checks.integer("sizes", side, 1) for side in size) for size in sizes)
    if len({height / width for height, width in checked}) < len(checked):
        raise ValueError("two of the sizes have one aspect ratio, so one would never be used")
    return checked


def groups_of(heights: Ints, widths: Ints, sizes: Sequence[Sequence[int]]) -> Ints:
    """Returns each picture's group: the size whose aspect ratio is the nearest to its own."""
    ratios = np.log([height / width for height, width in sizes])
    groups: Ints = np.abs(np.log(heights / widths)[:, None] - ratios).argmin(axis=1)
    return groups
