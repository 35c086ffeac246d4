"""Matches boxes to a detector's anchors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import Floats
from feedline.compat.rocal._flow import areas

_BELOW, _BETWEEN = -1, -2
_TINY = 1e-30


def intersections(first: Floats, second: Floats) -> Floats:
    """Returns the areas that pairs of boxes share, as (len(first), len(second))."""
    width, height = (
        np.minimum(first[:, None, axis + 2], second[:, axis + 2])
        - np.maximum(first[:, None, axis], second[:, axis])
        for axis in (0, 1)
    )
    shared: Floats = width.clip(0) * height.clip(0)
    return shared


def ious(first: Floats, second: Floats) -> Floats:
    shared = intersections(first, second)
    ratios: Floats = shared / (areas(first)[:, None] + areas(second) - shared).clip(_TINY)
    return ratios


@dataclass(frozen=True)
class BoxEncoder:
    """Makes SSD's training targets from boxes and anchors."""

    anchors: Floats
    criteria: float
    offset: bool
    scale: float
    means: Floats
    deviations: Floats

    def encode(self, boxes: Floats, labels: NDArray[Any]) -> tuple[NDArray[np.int32], Floats]:
        """Returns each anchor's label, and its box's centre and size or their offsets."""
        anchors = self.anchors
        chosen, classes = anchors.copy(), np.zeros(len(anchors), np.int32)
        matched = np.full(len(anchors), False)
        if len(boxes):
            overlaps = ious(boxes, anchors)
            overlaps[np.arange(len(boxes)), overlaps.argmax(axis=1)] = 2
            # Of equally good boxes the last wins, as in rocAL and DALI.
            best = len(boxes) - 1 - overlaps[::-1].argmax(axis=0)
            matched = overlaps.max(axis=0) > self.criteria
            chosen[matched], classes[matched] = boxes[best[matched]], labels[best[matched]]
        if not self.offset:
            return classes, _centred(chosen)
        box, anchor = _centred(chosen * self.scale), _centred(anchors * self.scale)
        shifts = (box[:, :2] - anchor[:, :2]) / anchor[:, 2:]
        growth = np.log((box[:, 2:] / anchor[:, 2:]).clip(_TINY))
        offsets = (np.hstack([shifts, growth]) - self.means) / self.deviations
        return classes, np.where(matched[:, None], offsets, 0)


@dataclass(frozen=True)
class BoxMatcher:
    """Matches each anchor to the box that overlaps it most."""

    anchors: Floats
    high: float
    low: float
    allow_low_quality: bool

    def match(self, boxes: Floats) -> NDArray[np.int32]:
        if not len(boxes):
            return np.full(len(self.anchors), _BELOW, np.int32)
        overlaps = ious(boxes, self.anchors)
        quality = overlaps.max(axis=0)
        kept = quality >= self.high
        if self.allow_low_quality:
            kept |= ((overlaps == overlaps.max(axis=1, keepdims=True)) & (overlaps > 0)).any(axis=0)
        rejected = np.where(quality < self.low, _BELOW, _BETWEEN)
        return np.where(kept, overlaps.argmax(axis=0), rejected).astype(np.int32)


def are_fractions(anchors: Floats) -> bool:
    # Anchors may reach past the image, but none that are measured in pixels are all this small.
    return bool(anchors.max() <= 2)


def _centred(boxes: Floats) -> Floats:
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
