"""What transforms edit in place of pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._plan import matrices
from feedline._plan.draft import Draft, NeedsPixels
from feedline._plan.steps import (
    MAX_CHANNELS,
    Border,
    Edge,
    Filter,
    HueSpace,
    Kernel,
    Levels,
    Mix,
    Op,
    Quality,
    Sampling,
    WarpKernel,
)
from feedline._plan.track import FinishedPlan, Track
from feedline._types import Bools, Bytes, Floats, Ints

__all__ = ["FinishedPlan", "Plan"]

_NEAREST = Filter(Kernel.NEAREST, False, Edge.REPEAT)
_BLACK = [0] * MAX_CHANNELS


class Plan(Draft):
    """A short program of primitive steps for each sample of a batch.

    Arguments are numbers, or arrays with one entry for each row. Boxes, keypoints and masks follow
    every step that moves pixels. A `fill` is in the images' current values. A plan of no rows is
    how a recipe is checked before any data is read.
    """

    def crop(self, top: Ints, left: Ints, height: Ints | int, width: Ints | int) -> None:
        """The window must lie within the image."""
        for track in self._tracks():
            track.open.crop(self._rows, top, left, height, width)
        if self.shared.annotations:
            self._move_objects(1, 0, -left, 0, 1, -top)

    def resize(self, height: Ints | int, width: Ints | int, filter_: Filter) -> None:
        images = self._with_pixels().track
        if not (annotations := self.shared.annotations):
            images.open.resize(self._rows, height, width, filter_)
            return
        across, down = width / self.widths, height / self.heights
        images.open.resize(self._rows, height, width, filter_)
        for track, _ in annotations.tracks():
            track.open.resize(self._rows, height, width, _NEAREST)
        self._move_objects(across, 0, 0, 0, down, 0)

    def flip_horizontally(self, chosen: Bools) -> None:
        for track in self._tracks():
            track.open.flip(self._rows, track.open.x, chosen)
        if self.shared.annotations:
            self.where(chosen)._move_objects(-1, 0, self.widths[chosen], 0, 1, 0)

    def flip_vertically(self, chosen: Bools) -> None:
        for track in self._tracks():
            track.open.flip(self._rows, track.open.y, chosen)
        if self.shared.annotations:
            self.where(chosen)._move_objects(1, 0, 0, 0, -1, self.heights[chosen])

    def pad(
        self,
        sides: Sequence[Ints | int],
        border: Border = Border.CONSTANT,
        fill: Sequence[float] = (0,),
        mask_fill: int = 0,
    ) -> None:
        """Adds to the left, top, right and bottom."""
        if border in (Border.REFLECT, Border.SYMMETRIC) and self._has_boxes():
            raise ValueError(
                f'padding_mode="{border.name.lower()}" would put mirrored copies of objects into '
                'the image, without boxes; pass padding_mode="constant"'
            )
        left, top, right, bottom = sides
        colour = self.pixels_for("fill", fill) if border == Border.CONSTANT else _BLACK
        size = (self.heights + top + bottom, self.widths + left + right)
        self.append(Op.PAD, *sides, border, *colour, size=size)
        if annotations := self.shared.annotations:
            for track, value in annotations.tracks(mask_fill):
                track.append(self._rows, Op.PAD, *sides, border, value, 0, 0, 0, size=size)
            self._move_objects(1, 0, left, 0, 1, top)

    def warp(
        self,
        maps: Floats,
        sampling: Sampling,
        fill: Sequence[float] = (0,),
        mask_fill: int = 0,
        size: tuple[Ints | int, Ints | int] | None = None,
    ) -> None:
        """`maps` lead from the output to the input: see `matrices`. By default the size stays."""
        size = size or (self.heights, self.widths)
        maps = maps / maps[:, 2:, 2:]
        entries = maps.reshape(-1, 9).T[:8]
        centres = np.stack([self.widths / 2, self.heights / 2, np.ones(len(self))], axis=1)
        self.append(Op.WARP, *size, *sampling, *entries, *self.pixels_for("fill", fill), size=size)
        if annotations := self.shared.annotations:
            nearest = Sampling(WarpKernel.NEAREST)
            for track, value in annotations.tracks(mask_fill):
                track.append(
                    self._rows, Op.WARP, *size, *nearest, *entries, value, 0, 0, 0, size=size
                )
            forward = matrices.reverse(maps)
            # The sign that puts the image before the horizon.
            forward *= np.sign((forward[:, 2] * centres).sum(axis=1))[:, None, None]
            annotations.move(self._rows, forward, self.heights, self.widths)

    def color_matrix(self, rows: Sequence[Sequence[Any]], channels: int | None = None) -> None:
        """Red, green and blue each become three weights times the old ones, plus an offset.

        The sum is truncated, so add 0.5 to round it. `channels` are the result's, for all rows.
        """
        channels = channels or self.channels
        self._recolor(Op.COLOR_MATRIX, channels, *(entry for row in rows for entry in row))
        stage = self.shared.stage
        if channels > stage.channels:
            stage.values.spread_first_channel()
        stage.channels = channels

    def look_up(self, tables: Bytes, which: Ints | int = 0) -> None:
        """`tables` has the shape (choices, 256), or (choices, 3, 256) for a table to a colour."""
        count = 1 if tables.ndim == 2 else 3
        start = self._with_pixels().track.constants.add(tables)
        self._recolor(Op.LOOK_UP, start + which * count * 256, count)

    def adjust_levels(self, levels: Levels) -> None:
        self._recolor(Op.LEVELS, levels)

    def enhance(
        self, quality: Quality | Ints, factor: Floats | float, truncates: bool = True
    ) -> None:
        self._recolor(Op.ENHANCE, quality, factor, truncates)

    def shift_hue(self, space: HueSpace, hue: Any, saturation: Any = 0, lightness: Any = 0) -> None:
        """HueSpace says what the amounts mean."""
        self._recolor(Op.HUE, space, hue, saturation, lightness)

    def blur(
        self, across: Ints | int, down: Ints | int, sigma: Floats | float, border: Border
    ) -> None:
        """A Gaussian that is cut off at the two radii. With a sigma of 0, a box."""
        self.append(Op.BLUR, across, down, sigma, border)

    def fill(self, area: Sequence[Ints | int], colour: Sequence[float]) -> None:
        """Paints the area: top, left, height and width."""
        self.append(Op.FILL, *area, *self.pixels_for("fill", colour), False, 0)

    def fill_with_noise(self, area: Sequence[Ints | int], seeds: Ints) -> None:
        """Paints uniform random pixels. Seeds are below 2**31."""
        self.append(Op.FILL, *area, *_BLACK, True, seeds)

    def erase(
        self, area: Sequence[Ints | int], mean: Sequence[float], deviation: float, seeds: Ints
    ) -> None:
        """Paints floats with normal noise, whether or not any pixel stands for such values."""
        stage = self._unsealed() if self.shared.stage.mixes else self.shared.stage
        means: list[Floats | int] = [*_BLACK]
        for channel, value in enumerate(self.per_channel("the erasing value", mean)):
            means[channel] = self.pixel_for(channel, value)
        deviations = [deviation / stage.values.scale_of(self._rows, c) for c in range(MAX_CHANNELS)]
        stage.track.append(self._rows, Op.ERASE, *area, *means, *deviations, seeds)
        stage.sealed = True

    def mix(self, mix: Mix) -> None:
        """For all rows, which must agree in size."""
        self.shared.stage.mixes.append(mix)
        self.shared.stage.sealed = True

    def rescale(self, scale: Sequence[float | Floats], bias: Sequence[float | Floats]) -> None:
        """Multiplies and adds, by channel. It takes effect in the store step."""
        stage = self.shared.stage
        for channel in range(stage.channels):
            stage.values.rescale(self._rows, channel, scale[channel], bias[channel])

    def _recolor(self, op: Op, *arguments: object) -> None:
        if self._with_pixels().values.shifted:
            raise NeedsPixels("Normalize")
        self.append(op, *arguments)

    def _has_boxes(self) -> bool:
        annotations = self.shared.annotations
        return "boxes" in annotations.columns if annotations else self.shared.expects_boxes

    def _tracks(self) -> list[Track]:
        """That of the images, and those of any masks."""
        images, annotations = self._unsealed().track, self.shared.annotations
        return [images, *(track for track, _ in annotations.tracks())] if annotations else [images]

    def _move_objects(self, *entries: Any) -> None:
        if annotations := self.shared.annotations:
            maps = matrices.affine(len(self), *entries)
            annotations.move(self._rows, maps, self.heights, self.widths)
