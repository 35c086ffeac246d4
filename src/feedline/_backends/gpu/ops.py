"""Turns the ops of programs into launches."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline._backends.gpu import weights
from feedline._backends.gpu.kernels import color, geometry, hue, output, resample
from feedline._backends.gpu.views import Views
from feedline._backends.gpu.work import MEMORY, Work
from feedline._plan.ops import Enhancement, Op, arguments_of
from feedline._types import Bytes, Floats, Ints

_LARGEST_FACTOR = 1e6  # as in native/engine/arguments.h


class Canvas:
    """Each row's current image, and the ops that make the next one.

    Launches run in order, so a row's images take turns in two blocks of memory.
    """

    def __init__(self, work: Work, images: Views, constants: Bytes) -> None:
        self.images = images
        self._work = work
        self._constants = constants
        # Offsets and sizes. The first images are not ours to overwrite: other targets read them.
        self._held, self._spare = np.full((2, len(images), 2), 0)

    def apply(self, op: Op, rows: Ints, numbers: Floats) -> None:
        """Queues one op for some rows, in one launch or two however many they are."""
        _METHODS[op](self, rows, numbers)

    def store(self, out: Views, stores: Floats, batch: Any, resamples: Floats | None) -> None:
        """Writes all rows into the batch. A last resample op of theirs joins the launch."""
        factors, work = [np.vstack(arguments_of(Op.STORE, stores, "scale bias")).T], self._work
        if resamples is None:
            work.run_on(output.store, out, self.images, (), factors, [batch])
        else:
            filters = [self._filters(resamples)]
            work.run_on(resample.resample, out, self.images, filters, factors, [batch])

    def _resample(self, rows: Ints, numbers: Floats) -> None:
        height, width = _integers(Op.RESAMPLE, numbers, "y_count x_count")
        size = height, width
        self._run(resample.resample, rows, [self._filters(numbers)], size=size, extra=[MEMORY])

    def _filters(self, numbers: Floats) -> Ints:
        filters = np.empty((len(numbers), resample.FILTER_WIDTH.value), np.int64)
        self._work.staging.add_filters(np.ascontiguousarray(numbers), filters)
        return filters

    def _pad(self, rows: Ints, numbers: Floats) -> None:
        left, top, right, bottom, border, fill = _integers(
            Op.PAD, numbers, "left top right bottom border fill"
        )
        images = self.images[rows]
        size = top + images.heights + bottom, left + images.widths + right
        self._run(geometry.pad, rows, [left, top, border, *fill], size=size)

    def _warp(self, rows: Ints, numbers: Floats) -> None:
        height, width, *sampling, fill = _integers(
            Op.WARP, numbers, "height width kernel soft_edge coarse truncates fill"
        )
        (matrix,) = arguments_of(Op.WARP, numbers, "matrix")
        integers = [*sampling, *fill, self._work.stage(weights.lanczos())]
        self._run(geometry.warp, rows, integers, matrix, size=(height, width))

    def _color_matrix(self, rows: Ints, numbers: Floats) -> None:
        channels, weights_ = arguments_of(Op.COLOR_MATRIX, numbers, "channels rows")
        self._run(
            color.color_matrix, rows, (), _factors(weights_), channels=channels.astype(np.int64)
        )

    def _look_up(self, rows: Ints, numbers: Floats) -> None:
        offsets, counts = _integers(Op.LOOK_UP, numbers, "offset tables")
        self._run(color.look_up, rows, [self._constants_at + offsets, counts])

    def _levels(self, rows: Ints, numbers: Floats) -> None:
        images, tables = self.images[rows], self._work.allocate(np.full(len(rows), 3 * 256))
        self._work.run_on(
            color.measure_levels,
            images,
            images,
            [tables, *arguments_of(Op.LEVELS, numbers, "levels")],
            programs=3,
        )
        self._run(color.apply_levels, rows, [tables, 3])

    def _enhance(self, rows: Ints, numbers: Floats) -> None:
        quality, factor, truncates = arguments_of(
            Op.ENHANCE, numbers, "enhancement factor truncates"
        )
        measured = quality == Enhancement.CONTRAST
        images, means = self.images[rows[measured]], self._work.allocate(measured.astype(int))
        self._work.run_on(color.measure_grey, images, images, [means[measured]], programs=1)
        self._run(color.enhance, rows, [means, quality, truncates], [_factors(factor)])

    def _hue(self, rows: Ints, numbers: Floats) -> None:
        colored = self.images[rows].channels >= 3
        space, *amounts = arguments_of(Op.HUE, numbers[colored], "space hue saturation lightness")
        self._run(hue.shift_hue, rows[colored], [space], [*map(_factors, amounts)])

    def _blur(self, rows: Ints, numbers: Floats) -> None:
        across, down, sigma, border = arguments_of(Op.BLUR, numbers, "across down sigma border")

        def arguments(radii: Floats) -> list[Any]:
            table, reach = weights.gaussians(radii, sigma)
            return [self._work.stage(table) + np.arange(len(rows)) * table[0].nbytes, reach, border]

        images = self.images[rows]
        shape = images.channels, images.heights, images.widths
        floats = Views.dense(self._work.allocate(4 * np.prod(shape, axis=0)) // 4, *shape)
        self._work.run_on(geometry.blur_down, floats, images, arguments(down))
        self.images[rows] = floats
        self._run(geometry.blur_across, rows, arguments(across))

    def _fill(self, rows: Ints, numbers: Floats) -> None:
        *area, color_, noisy, seed = _integers(
            Op.FILL, numbers, "top left height width color noisy seed"
        )
        self._run(output.fill, rows, [*area, *color_, noisy, seed])

    @functools.cached_property
    def _constants_at(self) -> int:
        return self._work.stage(self._constants)

    def _run(
        self,
        kernel: Any,
        rows: Ints,
        integers: Sequence[Any],
        reals: Any = (),
        size: tuple[Ints, Ints] | None = None,
        channels: Ints | None = None,
        extra: Sequence[Any] = (),
    ) -> None:
        """Replaces the rows' images with new ones, by default of the same shape."""
        if not len(rows):
            return
        images = self.images[rows]
        heights, widths = size or (images.heights, images.widths)
        channels = images.channels if channels is None else channels
        sizes, blocks = channels * heights * widths, self._spare[rows]
        small = blocks[:, 1] < sizes
        blocks[small, 0], blocks[small, 1] = self._work.allocate(sizes[small]), sizes[small]
        self._spare[rows], self._held[rows] = self._held[rows], blocks
        self.images[rows] = out = Views.dense(blocks[:, 0], channels, heights, widths)
        self._work.run_on(kernel, out, images, integers, reals, extra)


_METHODS: dict[Op, Callable[[Canvas, Ints, Floats], None]] = {
    Op.RESAMPLE: Canvas._resample,
    Op.PAD: Canvas._pad,
    Op.WARP: Canvas._warp,
    Op.COLOR_MATRIX: Canvas._color_matrix,
    Op.LOOK_UP: Canvas._look_up,
    Op.LEVELS: Canvas._levels,
    Op.ENHANCE: Canvas._enhance,
    Op.HUE: Canvas._hue,
    Op.BLUR: Canvas._blur,
    Op.FILL: Canvas._fill,
}


def _integers(op: Op, numbers: Floats, names: str) -> list[Ints]:
    return [argument.astype(np.int64) for argument in arguments_of(op, numbers, names)]


def _factors(values: Floats) -> Floats:
    return values.clip(-_LARGEST_FACTOR, _LARGEST_FACTOR)
