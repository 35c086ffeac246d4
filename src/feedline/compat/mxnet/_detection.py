"""MXNet's default augmenter for detection."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from feedline._interface.engine import Enhancement
from feedline._interface.support import Bools, Ints, _checks
from feedline.compat.mxnet import _resizing
from feedline.compat.mxnet._arguments import extract, options
from feedline.compat.mxnet._colours import shift_hls
from feedline.compat.mxnet._geometry import border_colour
from feedline.compat.mxnet._objects import Objects
from feedline.compat.mxnet._samplers import SamplerOptions, Samplers
from feedline.transforms import BatchRNG, Plan

_LEAST_EXPANSION = 1.05


@options
class DetectionOptions(SamplerOptions):
    """ImageDetRecordIter's arguments for augmentation."""

    data_shape: Sequence[int]
    resize: int = -1
    inter_method: Literal[0, 1, 2, 3, 4, 9, 10] = 1
    max_random_hue: int = 0
    random_hue_prob: float = 0.0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0.0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0.0
    max_random_contrast: float = 0.0
    random_contrast_prob: float = 0.0
    rand_mirror_prob: float = 0.0
    rand_pad_prob: float = 0.0
    max_pad_scale: float = 1.0
    fill_value: int = 127
    rand_crop_prob: float = 0.0
    resize_mode: Literal["force", "fit", "shrink"] = "force"


class Detection(DetectionOptions):
    """Plans colour, mirror, expansion and crop. They act in that order, but the crop runs first.

    That gives the same pixels, and only those that it keeps are decoded and recoloured. Windows
    have the shape (4, rows): left, top, right and bottom, in pixels of the mirrored image.
    """

    def check(self) -> None:
        _checks.integer("fill_value", self.fill_value, 0, 255)
        self._samplers = extract(Samplers, self)
        self._samplers.check()

    def edit(self, plan: Plan, objects: Objects, rng: BatchRNG) -> None:
        objects.drop_empty()
        _resizing.resize_shorter_side(plan, rng.branch(0), self.resize, self.inter_method)
        mirrored = rng.chance(self.rand_mirror_prob)
        objects.mirror(mirrored)
        sizes = np.array([plan.widths, plan.heights])
        windows = np.concatenate([np.zeros_like(sizes), sizes])
        if self.rand_pad_prob > 0:
            self._expand(windows, objects, rng.branch(1))
        if self.rand_crop_prob > 0:
            self._crop(windows, objects, rng.branch(2))

        # A window beside the image keeps one pixel of it, which is painted over.
        starts = windows[:2].clip(0, sizes - 1)
        lengths = windows[2:].clip(starts + 1, sizes) - starts
        beside = _in_any((windows[:2] >= sizes) | (windows[2:] <= 0))
        lengths[:, beside] = 1
        before = np.where(beside, 0, starts - windows[:2])
        after = windows[2:] - windows[:2] - before - lengths

        plan.flip_horizontally(mirrored)
        plan.crop(starts[1], starts[0], lengths[1], lengths[0])
        self._recolour(plan, rng.branch(3))
        self._add_borders(plan, np.concatenate([before, after]), beside)
        self._fit(plan, rng.branch(4))

    def _expand(self, windows: Ints, objects: Objects, rng: BatchRNG) -> None:
        scale = rng.uniform(1, self.max_pad_scale)
        chosen = rng.chance(self.rand_pad_prob) & (scale >= _LEAST_EXPANSION)
        before = np.array([rng.uniform(0, scale - 1) for _ in "xy"])[:, chosen]
        scale, sizes = scale[chosen], windows[2:, chosen]
        windows[:2, chosen] -= (before * sizes).astype(np.int64)
        windows[2:, chosen] += ((scale - 1 - before) * sizes).astype(np.int64)
        objects.project(chosen, np.array([*-before, scale, scale]))

    def _crop(self, windows: Ints, objects: Objects, rng: BatchRNG) -> None:
        chosen = rng.chance(self.rand_crop_prob)
        sizes = (windows[2:] - windows[:2])[:, chosen]
        found, crops = self._samplers.sample(
            objects.boxes[:, chosen], objects.real[chosen], sizes[1], sizes[0], rng.where(chosen)
        )
        chosen[chosen.nonzero()[0]] = found
        crops, sizes = crops[:, found], sizes[:, found]
        objects.real[chosen] &= self._samplers.emitted(objects.boxes[:, chosen], crops)
        objects.project(chosen, crops)
        windows[:2, chosen] += (crops[:2] * sizes).astype(np.int64)
        windows[2:, chosen] = windows[:2, chosen] + (crops[2:] * sizes).astype(np.int64)

    def _recolour(self, plan: Plan, rng: BatchRNG) -> None:
        limits = {
            "hue": (self.max_random_hue, self.random_hue_prob),
            "saturation": (self.max_random_saturation, self.random_saturation_prob),
            "lightness": (self.max_random_illumination, self.random_illumination_prob),
        }
        shifts = np.trunc([rng.uniform(-v, v) * rng.chance(p) for v, p in limits.values()])
        if (shifted := _in_any(shifts != 0)).any():
            shift_hls(plan.where(shifted), *shifts[:, shifted])
        change = rng.uniform(-1, 1) * self.max_random_contrast
        if (changed := rng.chance(self.random_contrast_prob) & (change != 0)).any():
            plan.where(changed).enhance(
                Enhancement.BRIGHTNESS, 1 + change[changed], truncates=False
            )

    def _add_borders(self, plan: Plan, sides: Ints, beside: Bools) -> None:
        colour = border_colour(plan, self.fill_value)
        if beside.any():
            plan.where(beside).fill((0, 0, 1, 1), colour)
        if (padded := _in_any(sides != 0)).any():
            plan.where(padded).pad(list(sides[:, padded]), fill=colour)

    def _fit(self, plan: Plan, rng: BatchRNG) -> None:
        _, height, width = self.data_shape
        heights, widths = plan.heights, plan.widths
        if self.resize_mode == "force":
            _resizing.resize(plan, rng, height, width, self.inter_method)
            return
        factor = np.minimum(height / heights.astype(np.float32), width / widths.astype(np.float32))
        if self.resize_mode == "shrink":
            factor = np.minimum(factor, 1)
        down, across = _resizing.scaled(heights, factor), _resizing.scaled(widths, factor)
        _resizing.resize(plan, rng, down, across, self.inter_method)


def _in_any(conditions: Bools) -> Bools:
    return np.asarray(conditions.any(axis=0))
