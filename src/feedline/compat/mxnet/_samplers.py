"""The crop samplers of MXNet's detection augmenter, which are those of SSD."""

import functools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import Bools, Floats, Ints, _checks
from feedline.compat.mxnet._arguments import options
from feedline.transforms import BatchRNG

_BOUNDED = ("scales", "aspect_ratios", "overlaps", "sample_coverages", "object_coverages")


@options
class SamplerOptions:
    """ImageDetRecordIter's arguments for random crops."""

    num_crop_sampler: int = 1
    min_crop_scales: Sequence[float] | float = (0.0,)
    max_crop_scales: Sequence[float] | float = (1.0,)
    min_crop_aspect_ratios: Sequence[float] | float = (1.0,)
    max_crop_aspect_ratios: Sequence[float] | float = (1.0,)
    min_crop_overlaps: Sequence[float] | float = (0.0,)
    max_crop_overlaps: Sequence[float] | float = (1.0,)
    min_crop_sample_coverages: Sequence[float] | float = (0.0,)
    max_crop_sample_coverages: Sequence[float] | float = (1.0,)
    min_crop_object_coverages: Sequence[float] | float = (0.0,)
    max_crop_object_coverages: Sequence[float] | float = (1.0,)
    max_crop_trials: Sequence[int] | int = (25,)
    crop_emit_mode: Literal["center", "overlap"] = "center"
    emit_overlap_thresh: float = 0.3


class Samplers(SamplerOptions):
    """Chooses crops. Boxes are xmin, ymin, xmax and ymax in fractions, as (4, rows, objects).

    Windows have the shape (4, rows): left, top, width and height, in fractions too.
    """

    def check(self) -> None:
        _checks.integer("num_crop_sampler", self.num_crop_sampler, 0)
        self._trials = self._for_each("max_crop_trials")
        self._bounds = {
            name: np.stack([self._for_each(f"{end}_crop_{name}") for end in ("min", "max")], axis=1)
            for name in _BOUNDED
        }
        for low, high in self._bounds["scales"]:
            if not 0 <= low < high <= 1:
                raise ValueError(
                    "min_crop_scales and max_crop_scales must have 0 <= min < max <= 1, "
                    f"not {low} and {high}"
                )
        for name in _BOUNDED[2:]:
            if (self._bounds[name][:, 0] > self._bounds[name][:, 1]).any():
                raise ValueError(f"min_crop_{name} must not exceed max_crop_{name}")
        if (self._bounds["aspect_ratios"] < 0).any():
            raise ValueError("min_crop_aspect_ratios and max_crop_aspect_ratios must be above 0")

    def sample(
        self, boxes: Floats, real: Bools, heights: Ints, widths: Ints, rng: BatchRNG
    ) -> tuple[Bools, Floats]:
        """Returns which rows have found a window, and those windows."""
        count = self.num_crop_sampler
        windows, winning_turn = np.zeros((4, len(rng))), np.full(len(rng), count)
        for sampler, turn in enumerate(rng.permutation(count) if count else []):
            # A sampler whose turn comes after a successful one need not be tried.
            tried = turn < winning_turn
            rows, found = tried.nonzero()[0], np.zeros((4, tried.sum()))
            images = boxes[:, rows], real[rows], heights[rows], widths[rows]
            propose = functools.partial(self._propose, sampler, *images)
            rng.where(tried).first_fit(int(self._trials[sampler]), propose, list(found))
            won = found[2] > 0
            windows[:, rows[won]], winning_turn[rows[won]] = found[:, won], turn[rows[won]]
        return winning_turn < count, windows

    def emitted(self, boxes: Floats, windows: Floats) -> Bools:
        """Returns which objects a window keeps."""
        if self.crop_emit_mode == "overlap":
            return _intersection(boxes, windows) > self.emit_overlap_thresh * _area(boxes)
        offsets = (boxes[:2] + boxes[2:]) / 2 - windows[:2, :, None]
        across, down = (offsets >= 0) & (offsets < windows[2:, :, None])
        inside: Bools = across & down
        return inside

    def _propose(
        self,
        sampler: int,
        boxes: Floats,
        real: Bools,
        heights: Ints,
        widths: Ints,
        rows: Ints,
        rng: BatchRNG,
    ) -> tuple[Bools, list[NDArray[Any]]]:
        boxes, real, heights, widths = boxes[:, rows], real[rows], heights[rows], widths[rows]
        scale = rng.uniform(*self._bounds["scales"][sampler])
        narrowest, widest = self._bounds["aspect_ratios"][sampler, :, None] * heights / widths
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = rng.uniform(np.maximum(narrowest, scale**2), np.minimum(widest, scale**-2))
            width, height = np.minimum([scale * np.sqrt(ratio), scale / np.sqrt(ratio)], 1)
            left, top = rng.uniform(0, 1 - width), rng.uniform(0, 1 - height)
            windows = np.array([left, top, width, height])
            satisfied = self._satisfied(sampler, boxes, windows) & real
        fits = satisfied.any(axis=1) & (self.emitted(boxes, windows) & real).any(axis=1)
        visible = (width * widths >= 1) & (height * heights >= 1)
        return (fits | ~real.any(axis=1)) & visible, list(windows)

    def _satisfied(self, sampler: int, boxes: Floats, windows: Floats) -> Bools:
        shared, own = _intersection(boxes, windows), _area(boxes)
        window = (windows[2] * windows[3])[:, None]
        satisfied = np.full(shared.shape, True)
        for name, whole in zip(_BOUNDED[2:], (own + window - shared, window, own), strict=True):
            low, high = self._bounds[name][sampler]
            # The ends of the range always hold, whatever the rounding.
            if low > 0:
                satisfied &= shared >= low * whole
            if high < 1:
                satisfied &= shared <= high * whole
        return satisfied

    def _for_each(self, name: str) -> Floats:
        values, count = np.atleast_1d(getattr(self, name)), max(self.num_crop_sampler, 1)
        if len(values) not in (1, count) and (self.num_crop_sampler or not len(values)):
            raise ValueError(f"{name} has {len(values)} entries, but num_crop_sampler is {count}")
        return np.resize(values, count)


def _area(boxes: Floats) -> Floats:
    area: Floats = (boxes[2] - boxes[0]) * (boxes[3] - boxes[1])
    return area


def _intersection(boxes: Floats, windows: Floats) -> Floats:
    starts, ends = windows[:2, :, None], (windows[:2] + windows[2:])[:, :, None]
    width, height = np.maximum(np.minimum(boxes[2:], ends) - np.maximum(boxes[:2], starts), 0)
    area: Floats = width * height
    return area
