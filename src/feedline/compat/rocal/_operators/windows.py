"""Chooses the windows that crops take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._interface.engine import Proposal
from feedline._interface.support import Floats, Ints
from feedline.compat.rocal._anchors import intersections, ious
from feedline.compat.rocal._flow import Flow, areas, centres_within
from feedline.compat.rocal._graph import generators
from feedline.compat.rocal._parameters import Parameter
from feedline.transforms import BatchRNG


def rounded(lengths: Any) -> Ints:
    whole: Ints = np.floor(np.add(lengths, 0.5)).clip(1).astype(np.int64)
    return whole


def crop_at(flow: Flow, height: Any, width: Any, down: Any, across: Any) -> None:
    """Crops at a position from 0 to 1. A side that is 0 or too long is kept whole."""
    heights, widths = flow.plan.heights, flow.plan.widths
    height = np.where(height, np.minimum(height, heights), heights)
    width = np.where(width, np.minimum(width, widths), widths)
    top, left = (
        np.rint(np.clip(position, 0, 1) * spare).astype(np.int64)
        for position, spare in ((down, heights - height), (across, widths - width))
    )
    flow.crop(top, left, height, width)


@dataclass(frozen=True)
class RandomWindow:
    """A window of a random share of the area, with a log-uniform ratio of width to height."""

    area: tuple[float, float]
    ratio: tuple[float, float]
    attempts: int

    def __call__(self, flow: Flow) -> None:
        heights, widths = flow.plan.heights, flow.plan.widths
        least, most = self.ratio

        def propose(rows: Ints, rng: BatchRNG) -> Proposal:
            area = rng.uniform(*self.area) * heights[rows] * widths[rows]
            ratio = np.exp(rng.uniform(np.log(least), np.log(most)))
            height, width = rounded(np.sqrt(area / ratio)), rounded(np.sqrt(area * ratio))
            fits = (height <= heights[rows]) & (width <= widths[rows])
            return fits & (width >= least * height) & (width <= most * height), [height, width]

        height, width = np.minimum(heights, widths / least), np.minimum(widths, heights * most)
        shrink = np.sqrt(self.area[1] * heights * widths / (height * width)).clip(max=1)
        size = [rounded(height * shrink), rounded(width * shrink)]
        flow.rng.first_fit(self.attempts, propose, size)
        top, left = flow.rng.below(heights - size[0] + 1), flow.rng.below(widths - size[1] + 1)
        flow.crop(top, left, size[0], size[1])


@dataclass(frozen=True)
class ParameterWindow:
    """A window whose area, ratio and position are parameters. If none fits, it is the centre."""

    area: Parameter
    ratio: Parameter
    across: Parameter
    down: Parameter
    attempts: int

    def __call__(self, flow: Flow) -> None:
        heights, widths = flow.plan.heights, flow.plan.widths
        height = width = np.minimum(heights, widths)
        found = np.full(len(heights), False)
        for attempt in range(self.attempts):
            share, ratio = (
                (p.values(flow.rng.branch(attempt)) if attempt else flow[p]).clip(1e-9)
                for p in (self.area, self.ratio)
            )
            area = share * heights * widths
            tall, wide = rounded(np.sqrt(area / ratio)), rounded(np.sqrt(area * ratio))
            fits = ~found & (tall <= heights) & (wide <= widths)
            height, width = np.where(fits, tall, height), np.where(fits, wide, width)
            if (found := found | fits).all():
                break
        down, across = (np.where(found, flow[p], 0.5) for p in (self.down, self.across))
        crop_at(flow, height, width, down, across)


@dataclass(frozen=True)
class BoxWindow:
    """SSD's crop: a window that overlaps the boxes enough, and holds the centre of one."""

    # One is chosen for each round of attempts. None stands for no crop.
    thresholds: Sequence[float | None] = (None, -1, 0.1, 0.3, 0.5, 0.7, 0.9)
    sides: tuple[float, float] = (0.3, 1.0)
    ratio: tuple[float, float] = (0.5, 2.0)
    attempts: int = 1
    rounds: int = 100
    all_boxes: bool = True
    # Whether overlap is a share of the box, rather than of the union.
    by_box: bool = False
    # Width and height in pixels, in place of `sides` and `ratio`.
    size: tuple[int, int] | None = None
    # Where given, these replace the random choices.
    threshold: Parameter | None = None
    area: Parameter | None = None
    shape: Parameter | None = None
    across: Parameter | None = None
    down: Parameter | None = None

    def __call__(self, flow: Flow) -> None:
        objects, plan = flow.objects, flow.plan
        assert objects is not None
        given = [
            [None] * len(plan) if parameter is None else flow[parameter].tolist()
            for parameter in (self.threshold, self.area, self.shape, self.across, self.down)
        ]
        sizes = np.stack([plan.widths, plan.heights], axis=1)
        rows = zip(
            objects.by_sample(objects.boxes), sizes, generators(flow.rng), *given, strict=True
        )
        left, top, right, bottom = np.array([self._choose(*row) for row in rows], np.int64).T
        flow.crop(top, left, bottom - top, right - left, centres=True)

    def _choose(
        self, boxes: Floats, size: Ints, rng: np.random.Generator, fixed: float | None, *given: Any
    ) -> Floats:
        for _ in range(self.rounds):
            least = self.thresholds[int(rng.integers(len(self.thresholds)))]
            least = least if fixed is None else fixed
            if least is None:
                break
            windows = self._propose(size, rng, *given)
            if len(boxes):
                overlaps = ious(windows, boxes)
                if self.by_box:
                    overlaps = intersections(windows, boxes) / areas(boxes).clip(1e-30)
                enough = (np.all if self.all_boxes else np.any)(overlaps >= least, axis=1)
                windows = windows[enough & centres_within(boxes, windows[:, None]).any(axis=1)]
            if len(windows):
                first: Floats = windows[0]
                return first
        return np.array([0, 0, *size], np.float64)

    def _propose(self, size: Ints, rng: np.random.Generator, *given: float | None) -> Floats:
        area, shape, *position = given
        shares = rng.uniform(*self.sides, (self.attempts, 2))
        if area is not None or shape is not None:
            product = shares.prod(axis=1) if area is None else np.full(self.attempts, area)
            ratio = shares[:, 0] / shares[:, 1] if shape is None else max(shape, 1e-9)
            shares = np.sqrt(np.stack([product * ratio, product / ratio], axis=1).clip(0))
        ratios = shares[:, 0] / shares[:, 1].clip(1e-9)
        if shape is None and self.size is None:
            shares = shares[(ratios >= self.ratio[0]) & (ratios <= self.ratio[1])]
        sides = np.minimum(
            rounded(shares * size if self.size is None else shares * 0 + self.size), size
        )
        places = rng.uniform(size=sides.shape)
        for axis, value in enumerate(position):
            places[:, axis] = places[:, axis] if value is None else np.clip(value, 0, 1)
        corners = np.rint(places * (size - sides))
        return np.hstack([corners, corners + sides])
