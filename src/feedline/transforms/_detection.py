"""Transforms that read or change boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline import _checks
from feedline._plan.objects import BoxFormat, Objects
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline._types import Bools, Floats, Ints
from feedline.transforms._base import Transform

# After so many options without a window, an image stays whole.
_MOST_ROUNDS = 50


@dataclass(frozen=True)
class RandomIoUCrop(Transform):
    """Cuts out a window that holds the centre of some box and overlaps it enough, as SSD does.

    Boxes whose centres lie outside the window become all zeros, so `SanitizeBoundingBoxes` should
    follow.

    Args:
        min_scale: the least share of each side that the window has.
        max_scale: the largest such share.
        min_aspect_ratio: the least width over height of the window.
        max_aspect_ratio: the largest width over height.
        sampler_options: the thresholds for the overlap (IoU), of which each sample gets one at
            random. One of 1 or more leaves the image whole. By default 0, 0.1, 0.3, 0.5, 0.7, 0.9
            and 1.
        trials: how many windows are tried before another threshold is chosen.
    """

    min_scale: float = 0.3
    max_scale: float = 1.0
    min_aspect_ratio: float = 0.5
    max_aspect_ratio: float = 2.0
    sampler_options: Sequence[float] | None = None
    trials: int = 40

    def __post_init__(self) -> None:
        _checks.interval(self._named("scales"), (self.min_scale, self.max_scale), 0, 1)
        ratios = (self.min_aspect_ratio, self.max_aspect_ratio)
        _checks.interval(self._named("aspect ratios"), ratios, 0)
        _checks.integer(self._named("trials"), self.trials, 1, 10_000)
        options = self.sampler_options
        options = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0) if options is None else options
        self._set_arguments(sampler_options=_checks.reals(self._named("sampler_options"), options))
        if not self.sampler_options:
            raise ValueError(f"{self._named('sampler_options')} is empty")

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        table = _with_boxes(self, plan)
        if plan._is_check:
            return
        objects, owners = table.objects_of(plan.rows)
        boxes = table.boxes[objects].T
        windows, cropped = self._windows(np.stack([plan.widths, plan.heights]), boxes, owners, rng)
        missed = cropped[owners] & ~_holds_center(windows[:, owners], boxes)
        left, top, right, bottom = windows[:, cropped].astype(np.int64)
        plan.where(cropped).crop(top, left, bottom - top, right - left)
        table.boxes[objects[missed]] = 0

    def _windows(
        self, sizes: Ints, boxes: Floats, owners: Ints, rng: BatchRNG
    ) -> tuple[Floats, Bools]:
        """Each row's x1, y1, x2, y2 along the first axis, and whether it has found any."""
        count, options = sizes.shape[1], np.array(self.sampler_options)
        windows, cropped = np.zeros((4, count)), np.full(count, False)
        waiting = np.bincount(owners, minlength=count) > 0
        for _ in range(_MOST_ROUNDS):
            least = options[rng.below(len(options))]
            waiting &= least < 1
            rows = waiting.nonzero()[0]
            if not len(rows):
                break
            tried, fits = self._propose(sizes[:, rows, None], rng.where(waiting))
            own = waiting[owners]
            positions = rows.searchsorted(owners[own])
            pairs = tried[:, positions], boxes[:, own, None]
            suits = _holds_center(*pairs) & (_overlap(*pairs) >= least[owners[own], None])
            fits &= np.logical_or.reduceat(suits, positions.searchsorted(np.arange(len(rows))))
            found = np.flatnonzero(fits.any(axis=1))
            windows[:, rows[found]] = tried[:, found, fits[found].argmax(axis=1)]
            cropped[rows[found]], waiting[rows[found]] = True, False
        return windows, cropped

    def _propose(self, sizes: Ints, rng: BatchRNG) -> tuple[Floats, Bools]:
        """Windows of shape (4, rows, trials), and which have an allowed shape."""
        shares = rng.repeated(4 * self.trials).uniform()
        shares = shares.reshape(-1, 4, self.trials).transpose(1, 0, 2)
        sides = np.floor(sizes * (self.min_scale + (self.max_scale - self.min_scale) * shares[:2]))
        corners = np.floor((sizes - sides) * shares[2:])
        ratios = sides[0] / np.maximum(sides[1], 1)
        allowed = (ratios >= self.min_aspect_ratio) & (ratios <= self.max_aspect_ratio)
        return np.concatenate([corners, corners + sides]), allowed


@dataclass(frozen=True)
class SanitizeBoundingBoxes(Transform):
    """Removes objects whose boxes are too small, with their labels, masks and all other fields.

    Boxes are first clipped to the image.

    Args:
        min_size: the least width and height of a box, in pixels.
        min_area: the least area of a box, in pixels.
        labels_getter: must be "default", since the source's schema says which fields have an entry
            for each object.
    """

    acts_on = "fields"
    removes_objects = True

    min_size: float = 1.0
    min_area: float = 1.0
    labels_getter: str = "default"

    def __post_init__(self) -> None:
        _checks.real(self._named("min_size"), self.min_size, 1)
        _checks.real(self._named("min_area"), self.min_area, 1)
        _checks.choice(self._named("labels_getter"), self.labels_getter, ["default"])

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        table = _with_boxes(self, plan)
        if plan._is_check:
            return
        objects = _clip(table, plan)
        own = table.boxes[objects]
        sides = own[:, 2:] - own[:, :2]
        kept = (sides.min(axis=1) >= self.min_size) & (sides.prod(axis=1) >= self.min_area)
        table.remove(objects[~kept])


@dataclass(frozen=True)
class ClampBoundingBoxes(Transform):
    """Clips boxes to the picture, as every geometric transform also does.

    Args:
        clamping_mode: "auto", "soft" or "hard", which are the same for upright boxes.
    """

    acts_on = "fields"

    clamping_mode: str = "auto"

    def __post_init__(self) -> None:
        _checks.choice(self._named("clamping_mode"), self.clamping_mode, ("auto", "soft", "hard"))

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        _with_boxes(self, plan)
        for table in _tables_with_boxes(plan):
            _clip(table, plan)


@dataclass(frozen=True)
class ConvertBoundingBoxFormat(Transform):
    """Sets the format in which boxes are delivered.

    Other transforms, before or after it, work as they do without it.

    Args:
        format: "xyxy", "xywh" (corner and size) or "cxcywh" (centre and size), in either case, or
            torchvision's BoundingBoxFormat.
        relative: whether to give fractions of the delivered picture's width and height.
    """

    acts_on = "fields"

    format: Any
    relative: bool = False

    def __post_init__(self) -> None:
        name = str(getattr(self.format, "name", self.format)).lower()
        self._set_arguments(
            format=_checks.choice(self._named("format"), name, ("xyxy", "xywh", "cxcywh")),
            relative=_checks.boolean(self._named("relative"), self.relative),
        )

    @property
    def _takes_place(self) -> bool:
        return False

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        if not (tables := _tables_with_boxes(plan)):
            raise MissingField("ConvertBoundingBoxFormat needs a source with boxes")
        is_usual = self.format == "xyxy" and not self.relative
        for table in tables:
            table.box_format = None if is_usual else BoxFormat(self.format, self.relative)


def _clip(table: Objects, plan: Plan) -> Ints:
    """Clips the boxes of the plan's rows to their pictures, and returns those objects."""
    objects, owners = table.objects_of(plan.rows)
    limits = np.stack([plan.widths, plan.heights] * 2, axis=1)[owners]
    table.boxes[objects] = table.boxes[objects].clip(0, limits)
    return objects


def _tables_with_boxes(plan: Plan) -> list[Objects]:
    return [t for t in plan._tables if t.boxes_name and t.boxes_name in (plan._chosen or t.columns)]


def _with_boxes(transform: Transform, plan: Plan) -> Objects:
    if plan.objects is None or not plan._layers:
        raise MissingField(f"{type(transform).__name__} needs a source with boxes, such as fl.Coco")
    return plan.objects


def _holds_center(windows: Floats, boxes: Floats) -> Bools:
    centers = (boxes[:2] + boxes[2:]) / 2
    inside = (windows[:2] < centers) & (centers < windows[2:])
    holds: Bools = inside[0] & inside[1]
    return holds


def _overlap(windows: Floats, boxes: Floats) -> Floats:
    """Intersection over union."""
    shared = (np.minimum(windows[2:], boxes[2:]) - np.maximum(windows[:2], boxes[:2])).clip(0)
    both, window, box = (
        sides[0] * sides[1] for sides in (shared, windows[2:] - windows[:2], boxes[2:] - boxes[:2])
    )
    overlap: Floats = both / np.maximum(window + box - both, 1e-30)
    return overlap
