"""A batch's images together with the Plan of what is yet to be done to them."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._backends.cpu import render
from feedline._backends.floats import FloatImages, render_floats
from feedline._backends.mixing import mix
from feedline._backends.target import Target
from feedline._codecs.images import EncodedImages, Images, RawImages
from feedline._loader.annotated import replace_targets, targets_of
from feedline._loader.functions import call_on_rows
from feedline._loader.job import Job
from feedline._plan.output import PIXELS, DataType, Format
from feedline._plan.plan import Plan
from feedline._runtime.buffers import BufferPool
from feedline._runtime.workers import Workers
from feedline._types import Ints
from feedline.transforms._function import Function

_FLOATS = Format(DataType.FLOAT32, channels_last=True)


class Canvas:
    """The Plan's runner."""

    def __init__(
        self, images: Images | FloatImages, plan: Plan, job: Job, buffers: BufferPool
    ) -> None:
        self.images = images
        self.plan = plan
        self._job = job
        self._buffers = buffers
        # A cycle would keep the batch's bytes until the next garbage collection.
        plan.shared.runner = weakref.proxy(self)

    def fork(self) -> "Canvas":
        return Canvas(self.images, self.plan.fork(), self._job, self._buffers)

    def decode(self) -> None:
        """Decodes the images now, if that is yet to be done, with the steps so far if it can."""
        images = self.images
        if not isinstance(images, EncodedImages):
            return
        if self.plan.dtype == DataType.UINT8:
            self.settle()
        else:
            whole = Plan(images.heights, images.widths, images.channels).finish()
            render(images, [target := Target(whole, PIXELS, self._buffers)], self._job.workers)
            self.images = _as_input(target)

    def settle(self) -> None:
        self._restart(_as_input(self._render()))

    def call(self, function: Function, rows: Ints, seeds: Any) -> None:
        shared, workers = self.plan.shared, self._job.workers
        if not len(rows) and self.plan.dtype == DataType.UINT8:
            return
        rendered = self._render()
        arrays = [rendered.image(row) for row in range(len(self.plan))]
        targets = targets_of(shared, len(arrays), workers) if function.takes_target else None
        keeps_size = shared.annotations is not None and targets is None
        call_on_rows(function, arrays, targets, rows, seeds, keeps_size, self._job)
        self._restart(_pack(arrays))
        if targets is not None:
            replace_targets(shared, targets, self.plan.heights, self.plan.widths)

    def _render(self) -> Target:
        format_ = PIXELS if self.plan.dtype == DataType.UINT8 else _FLOATS
        target = Target(self.plan.finish(), format_, self._buffers)
        paint([self], [target], self._job.workers)
        return target

    def _restart(self, images: RawImages | FloatImages) -> None:
        dtype = self.plan.dtype
        if isinstance(images, RawImages):
            dtype = DataType.UINT8
        elif dtype == DataType.UINT8:
            dtype = DataType.FLOAT32
        self.images = images
        self.plan.restart(images.heights, images.widths, images.channels, dtype)


def paint(
    canvases: Sequence[Canvas], targets: Sequence[Target], workers: Workers, gpu: Any = None
) -> None:
    """Fills each canvas's target. Canvases with the same images share one decode.

    For targets in device memory, `gpu` has the `render` and `mix` that take the place of the CPU's.
    """
    readers: dict[int, tuple[Images | FloatImages, list[Target]]] = {}
    for canvas, target in zip(canvases, targets, strict=True):
        readers.setdefault(id(canvas.images), (canvas.images, []))[1].append(target)
    for images, own in readers.values():
        if isinstance(images, FloatImages):
            render_floats(images, own, workers)
        else:
            (gpu.render if gpu else render)(images, own, workers)
    for target in targets:
        if target.plan.mixes:
            (gpu.mix if gpu else mix)(target, workers)


def _as_input(target: Target) -> RawImages | FloatImages:
    plan = target.plan
    if target.format != PIXELS:
        return FloatImages([target.image(row) for row in range(len(plan.heights))])
    return RawImages(target.memory, target.offsets[:-1], plan.heights, plan.widths, plan.channels)


def _pack(arrays: list[NDArray[Any]]) -> RawImages | FloatImages:
    return RawImages.pack(arrays) if arrays[0].dtype == np.uint8 else FloatImages(arrays)
