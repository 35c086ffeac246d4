"""Turns the steps of a Plan into launches. Their arguments are listed in _plan/steps.py."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline._backends.gpu import weights
from feedline._backends.gpu.kernels import color, geometry, hue, output, resample
from feedline._backends.gpu.views import Views
from feedline._backends.gpu.work import MEMORY, Work
from feedline._plan.steps import Op, Quality
from feedline._types import Bytes, Floats, Ints

_LARGEST_FACTOR = 1e6  # as in native/engine/arguments.h


class Canvas:
    """Each row's current image, and the steps that make the next one.

    Launches run in order, so a row's images take turns in two blocks of memory.
    """

    def __init__(self, work: Work, images: Views, constants: Bytes) -> None:
        self.images = images
        self._work = work
        self._constants = constants
        # Offsets and sizes. The first images are not ours to overwrite: other targets read them.
        self._held, self._spare = np.full((2, len(images), 2), 0)

    def apply(self, op: Op, rows: Ints, steps: Floats) -> None:
        """One launch or two, however many rows there are."""
        _METHODS[op](self, rows, steps)

    def store(self, out: Views, stores: Floats, batch: Any, resamples: Floats | None) -> None:
        """Writes all rows into the batch. A last resample step of theirs joins the launch."""
        factors, work = [stores[:, 1:9]], self._work
        if resamples is None:
            work.run_on(output.store, out, self.images, (), factors, [batch])
        else:
            filters = [self._filters(resamples)]
            work.run_on(resample.resample, out, self.images, filters, factors, [batch])

    def _resample(self, rows: Ints, steps: Floats) -> None:
        size = steps[:, 5].astype(np.int64), steps[:, 11].astype(np.int64)
        self._run(resample.resample, rows, [self._filters(steps)], size=size, extra=[MEMORY])

    def _filters(self, steps: Floats) -> Ints:
        filters = np.empty((len(steps), resample.FILTER_WIDTH.value), np.int64)
        self._work.staging.add_filters(np.ascontiguousarray(steps), filters)
        return filters

    def _pad(self, rows: Ints, steps: Floats) -> None:
        left, top, right, bottom, *border_and_fill = _integers(steps, 9)
        images = self.images[rows]
        size = top + images.heights + bottom, left + images.widths + right
        self._run(geometry.pad, rows, [left, top, *border_and_fill], size=size)

    def _warp(self, rows: Ints, steps: Floats) -> None:
        height, width, *sampling = _integers(steps, 6)
        integers = [*sampling, *steps.T[15:19], self._work.stage(weights.lanczos())]
        self._run(geometry.warp, rows, integers, steps.T[7:15], size=(height, width))

    def _color_matrix(self, rows: Ints, steps: Floats) -> None:
        (channels,) = _integers(steps, 1)
        self._run(color.color_matrix, rows, (), _factors(steps.T[2:14]), channels=channels)

    def _look_up(self, rows: Ints, steps: Floats) -> None:
        offsets, counts = _integers(steps, 2)
        self._run(color.look_up, rows, [self._constants_at + offsets, counts])

    def _levels(self, rows: Ints, steps: Floats) -> None:
        images, tables = self.images[rows], self._work.allocate(np.full(len(rows), 3 * 256))
        self._work.run_on(color.measure_levels, images, images, [tables, steps[:, 1]], programs=3)
        self._run(color.apply_levels, rows, [tables, 3])

    def _enhance(self, rows: Ints, steps: Floats) -> None:
        quality, factor, truncates = steps.T[1:4]
        measured = quality == Quality.CONTRAST
        images, means = self.images[rows[measured]], self._work.allocate(measured.astype(int))
        self._work.run_on(color.measure_grey, images, images, [means[measured]], programs=1)
        self._run(color.enhance, rows, [means, quality, truncates], [_factors(factor)])

    def _hue(self, rows: Ints, steps: Floats) -> None:
        colored = self.images[rows].channels >= 3
        space, *amounts = steps[colored].T[1:5]
        self._run(hue.shift_hue, rows[colored], [space], [*map(_factors, amounts)])

    def _blur(self, rows: Ints, steps: Floats) -> None:
        across, down, sigma, border = steps.T[1:5]

        def arguments(radii: Floats) -> list[Any]:
            table, reach = weights.gaussians(radii, sigma)
            return [self._work.stage(table) + np.arange(len(rows)) * table[0].nbytes, reach, border]

        images = self.images[rows]
        shape = images.channels, images.heights, images.widths
        floats = Views.dense(self._work.allocate(4 * np.prod(shape, axis=0)) // 4, *shape)
        self._work.run_on(geometry.blur_down, floats, images, arguments(down))
        self.images[rows] = floats
        self._run(geometry.blur_across, rows, arguments(across))

    def _fill(self, rows: Ints, steps: Floats) -> None:
        self._run(output.fill, rows, [*_integers(steps, 10)])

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


def _integers(steps: Floats, count: int) -> Ints:
    """The first arguments, one to a row."""
    return steps.T[1 : 1 + count].astype(np.int64)


def _factors(values: Floats) -> Floats:
    return values.clip(-_LARGEST_FACTOR, _LARGEST_FACTOR)
