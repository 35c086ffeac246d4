"""The steps of MXNet's default augmenter that move pixels."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from feedline._interface.engine import Proposal, Sampling, WarpKernel, matrices
from feedline._interface.support import Floats, Ints, _checks
from feedline.compat.mxnet import _resizing
from feedline.compat.mxnet._arguments import options
from feedline.transforms import BatchRNG, Plan

_CROP_TRIES = 10
_NO_LIMIT = 1e10
# The warp's kernel for each Method.
_WARP_KERNELS = np.array(
    [
        WarpKernel.NEAREST,
        WarpKernel.LINEAR,
        WarpKernel.CUBIC,
        WarpKernel.LINEAR,
        WarpKernel.LANCZOS4,
    ]
)


def border_colour(plan: Plan, value: int) -> list[int]:
    """Returns the colour of a border, in which alpha is 0."""
    return [value, value, value, 0][: plan.channels]


@options
class GeometryOptions:
    """ImageRecordIter's arguments that move pixels."""

    data_shape: Sequence[int]
    resize: int = -1
    inter_method: Literal[0, 1, 2, 3, 4, 9, 10] = 1
    max_rotate_angle: int = 0
    rotate: int = -1
    rotate_list: Sequence[int] | str = ()
    max_shear_ratio: float = 0.0
    min_random_scale: float = 1.0
    max_random_scale: float = 1.0
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0.0
    min_img_size: float = 0.0
    max_img_size: float = _NO_LIMIT
    pad: int = 0
    fill_value: int = 255
    random_resized_crop: bool = False
    min_random_area: float = 1.0
    max_random_area: float = 1.0
    min_crop_size: int = -1
    max_crop_size: int = -1
    rand_crop: bool = False


class Geometry(GeometryOptions):
    """Plans the resize, the warp, the border and the crop."""

    def check(self) -> None:
        _checks.integer("fill_value", self.fill_value, 0, 255)
        for name in ("min_random_scale", "max_random_scale", "max_img_size", "max_random_area"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}")
        _checks.real("min_random_area", self.min_random_area, 0)
        low, high = self._aspects
        if min(low, high) < 0 or max(low, high) == 0:
            raise ValueError(
                f"min_aspect_ratio and max_aspect_ratio give ratios from {low} to {high}, which "
                "must be above 0; without min_aspect_ratio, the range is 1 - max to 1 + max"
            )
        if self._crops_squares and not 1 <= self.min_crop_size <= self.max_crop_size:
            raise ValueError(
                "min_crop_size and max_crop_size must both be given, with 1 <= min <= max, not "
                f"{self.min_crop_size} and {self.max_crop_size}"
            )
        if self.random_resized_crop and (self.rand_crop or self._crops_squares or self._scales):
            raise ValueError(
                "random_resized_crop cannot be combined with rand_crop, min_crop_size, "
                "max_crop_size, min_random_scale or max_random_scale"
            )

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        _resizing.resize_shorter_side(plan, rng.branch(0), self.resize, self.inter_method)
        if self._warps:
            self._warp(plan, rng.branch(1))
        if self.pad > 0:
            plan.pad([self.pad] * 4, fill=border_colour(plan, self.fill_value))
        areas = self.min_random_area, self.max_random_area
        if self.random_resized_crop and {*areas, *self._aspects} != {1}:
            self._crop_and_resize(plan, rng.branch(2))
        elif self._crops_squares:
            self._crop_square(plan, rng.branch(2))
        else:
            self._crop_plainly(plan, rng.branch(2))

    @property
    def _aspects(self) -> tuple[float, float]:
        if self.min_aspect_ratio is None:
            return 1 - self.max_aspect_ratio, 1 + self.max_aspect_ratio
        return self.min_aspect_ratio, self.max_aspect_ratio

    @property
    def _crops_squares(self) -> bool:
        return (self.min_crop_size, self.max_crop_size) != (-1, -1)

    @property
    def _scales(self) -> bool:
        return (self.min_random_scale, self.max_random_scale) != (1, 1)

    @property
    def _warps(self) -> bool:
        return (
            max(self.max_rotate_angle, self.rotate, len(self.rotate_list), self.max_shear_ratio) > 0
            or self._scales
            or (self._aspects != (1, 1) and not self.random_resized_crop)
            or (self.min_img_size, self.max_img_size) != (0, _NO_LIMIT)
        )

    def _degrees(self, rng: BatchRNG) -> Ints:
        if self.rotate_list:
            angles: Ints = np.array(self.rotate_list)[rng.below(len(self.rotate_list))]
            return angles
        if self.rotate > 0:
            return np.full(len(rng), self.rotate)
        most = max(self.max_rotate_angle, 0)
        return rng.below(2 * most + 1) - most

    def _warp(self, plan: Plan, rng: BatchRNG) -> None:
        angle = np.radians(self._degrees(rng.branch(0)))
        shear = rng.uniform(-self.max_shear_ratio, self.max_shear_ratio)
        scale = rng.uniform(self.min_random_scale, self.max_random_scale)
        ratio = rng.uniform(*((1, 1) if self.random_resized_crop else self._aspects))
        across = 2 * scale / (1 + ratio)
        down = ratio * across
        c, d = -down * np.sin(angle), down * np.cos(angle)
        a, b = across * np.cos(angle) + shear * c, across * np.sin(angle) + shear * d

        heights, widths = plan.heights, plan.widths
        new_heights, new_widths = self._canvas(heights, scale), self._canvas(widths, scale)
        # MXNet's pixel centres are whole numbers, and a Plan's lie half a pixel on.
        x = (new_widths + 1 - a * (widths + 1) - b * (heights + 1)) / 2
        y = (new_heights + 1 - c * (widths + 1) - d * (heights + 1)) / 2
        maps = matrices.reverse(matrices.affine(len(plan), a, b, x, c, d, y))

        height, width = (np.maximum(side.astype(np.int64), 1) for side in (new_heights, new_widths))
        methods = _resizing.choose_methods(plan, rng, height, width, self.inter_method)
        sampling = Sampling(_WARP_KERNELS[methods], soft_edge=True, coarse=True, truncates=False)
        plan.warp(maps, sampling, border_colour(plan, self.fill_value), size=(height, width))

    def _canvas(self, lengths: Ints, scale: Floats) -> Floats:
        sides = scale.astype(np.float32) * lengths.astype(np.float32)
        return np.maximum(np.minimum(sides, self.max_img_size), self.min_img_size).astype(float)

    def _crop_and_resize(self, plan: Plan, rng: BatchRNG) -> None:
        heights, widths = plan.heights, plan.widths

        def propose(rows: Ints, rng: BatchRNG) -> Proposal:
            height, width = heights[rows], widths[rows]
            area = height * width * rng.uniform(self.min_random_area, self.max_random_area)
            ratio = rng.uniform(*self._aspects)
            ratio = np.where(rng.chance(0.5), ratio, 1 / ratio)
            down, across = np.rint(np.sqrt(area / ratio)), np.rint(np.sqrt(area * ratio))
            return (down <= height) & (across <= width) & (down * across > 0), [down, across]

        down, across = np.full((2, len(plan)), 0)
        rng.first_fit(_CROP_TRIES, propose, [down, across])
        found = down > 0
        top, left = rng.below(heights - down + 1), rng.below(widths - across + 1)
        fitted, fitted_rng = plan.where(found), rng.where(found)
        fitted.crop(top[found], left[found], down[found], across[found])
        self._resize_to_shape(fitted, fitted_rng)
        if not found.all():
            self._crop_plainly(plan.where(~found), rng.where(~found))

    def _crop_square(self, plan: Plan, rng: BatchRNG) -> None:
        heights, widths = plan.heights, plan.widths
        plan.refuse(
            np.minimum(heights, widths) < self.max_crop_size,
            lambda row: (
                f"it is {heights[row]} high and {widths[row]} wide before the crop, "
                f"less than max_crop_size={self.max_crop_size}; set resize"
            ),
        )
        side = self.min_crop_size + rng.below(self.max_crop_size - self.min_crop_size + 1)
        self._cut(plan, rng, side, side)
        self._resize_to_shape(plan, rng)

    def _crop_plainly(self, plan: Plan, rng: BatchRNG) -> None:
        _, height, width = self.data_shape
        methods = _resizing.choose_methods(plan, rng, height, width, self.inter_method)
        if (low := plan.heights < height).any():
            rows = plan.where(low)
            across = _resizing.scaled(rows.widths, height / rows.heights.astype(np.float32))
            _resizing.resize_with(rows, height, across, methods[low])
        if (narrow := plan.widths < width).any():
            rows = plan.where(narrow)
            down = _resizing.scaled(rows.heights, width / rows.widths.astype(np.float32))
            _resizing.resize_with(rows, down, width, methods[narrow])
        self._cut(plan, rng, height, width)

    def _cut(self, plan: Plan, rng: BatchRNG, height: Ints | int, width: Ints | int) -> None:
        spare = plan.heights - height, plan.widths - width
        top, left = (rng.below(room + 1) if self.rand_crop else room // 2 for room in spare)
        plan.crop(top, left, height, width)

    def _resize_to_shape(self, plan: Plan, rng: BatchRNG) -> None:
        _resizing.resize(plan, rng, self.data_shape[1], self.data_shape[2], self.inter_method)
