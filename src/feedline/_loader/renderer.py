"""Takes a batch of samples through a recipe."""

import contextlib
import copy
from typing import Any

import numpy as np

from feedline._arrays import pairs
from feedline._backends.target import Target
from feedline._codecs.images import HeaderReader
from feedline._containers.views import as_views
from feedline._loader.annotated import annotation_fields, take_annotations
from feedline._loader.canvas import Canvas, paint
from feedline._loader.delivery import Delivery
from feedline._loader.job import Job, Place
from feedline._plan.draws import Draws
from feedline._plan.plan import FinishedPlan, Plan
from feedline._runtime.buffers import BufferPool
from feedline._sources.base import Samples, Source
from feedline.transforms._function import Function
from feedline.transforms._recipe import Phase, Recipe

# Views draw from places that no list of transforms reaches.
_FIRST_VIEW = 1 << 32


class Renderer:
    def __init__(self, recipe: Recipe, delivery: Delivery, buffers: BufferPool) -> None:
        self._headers = HeaderReader(recipe.decode)
        self._recipe = recipe
        self._delivery = delivery
        # A pool keeps as many blocks as there are batches in flight, so each output needs its own.
        outputs = max(len(phase.views) for phase in recipe.phases)
        self._buffers = [buffers, *(copy.copy(buffers) for _ in range(outputs - 1))]
        self._between_stages = copy.copy(buffers)

    def rehearse(self, source: Source) -> None:
        """Finds faults in the recipe before any data is read, by planning for no images."""
        if not source._has_images:
            if self._recipe.needs_images:
                raise ValueError(f"{source!r} has no images for the transforms to work on")
            return
        if (gpu := self._delivery.gpu) and gpu.use_kernels:
            gpu.check_kernels()
        if self._recipe.decode.background is not None and source._channels in (2, 4):
            raise ValueError(f"{source!r} gives its channels as they are; remove background=")
        nothing = np.empty(0, np.int64)
        draws = Draws.for_positions(0, 0, nothing)
        for phase in self._recipe.phases:
            trunk = Plan(nothing, nothing, source._channels or self._recipe.decode.channels)
            trunk.shared.expects_boxes = "boxes" in source._unpacked
            with contextlib.suppress(_Unforeseeable):
                phase.trunk._edit(_Rehearsal(trunk).plan, draws)
                if not phase.views:
                    self._delivery.format_for(trunk.dtype)
                for view in phase.views:
                    with contextlib.suppress(_Unforeseeable):
                        view._edit(plan := _Rehearsal(trunk.fork()).plan, draws)
                        self._delivery.format_for(plan.dtype)

    def run(self, samples: Samples, job: Job) -> dict[str, Any]:
        """The batch's fields, as the user gets them. Raises BadSamples for rows that fail."""
        phase, fields = self._recipe.phase_of(job.epoch), dict(samples.fields)
        if samples.images is None:
            for step in phase.maps:
                step._change(fields)
            return self._deliver(fields)

        images = samples.open_images(self._headers, job.workers)
        plan = Plan(images.heights, images.widths, images.channels)
        plan.shared.annotations = take_annotations(fields, images)
        plan.shared.fields = fields
        canvases = _edit(phase, Canvas(images, plan, job, self._between_stages), job.draws)
        # Before painting, which leaves the CPU's caches cold.
        sizes = pairs(images.heights, images.widths)
        own = canvases[0].plan.shared.fields or {}
        common = self._deliver(own if "original_size" in own else own | {"original_size": sizes})
        targets = self._paint(canvases, job)
        if not phase.views:
            return self._output(canvases[0], targets[0], job) | common
        views = [self._output(*pair, job) for pair in zip(canvases, targets, strict=True)]
        return {
            name: as_views(phase.names, (view[name] for view in views)) for name in views[0]
        } | common

    def _paint(self, canvases: list[Canvas], job: Job) -> list[Target]:
        delivery, gpu = self._delivery, self._delivery.gpu
        plans, formats = [], []
        for canvas in canvases:
            plans.append(plan := canvas.plan.finish())
            if plan.size is None and not delivery.ragged:
                raise _sizes_differ(plan, job.place)
            formats.append(delivery.format_for(canvas.plan.dtype))
        if gpu is None:
            targets, kernels = list(map(Target, plans, formats, self._buffers)), None
        else:
            images = [canvas.images for canvas in canvases]
            targets, kernels = gpu.prepare(list(zip(images, plans, formats, strict=True)))
        paint(canvases, targets, job.workers, kernels)
        return targets

    def _output(self, canvas: Canvas, target: Target, job: Job) -> dict[str, Any]:
        """The fields that differ from view to view."""
        output = {"image": self._delivery.images(target)}
        if annotations := canvas.plan.shared.annotations:
            fields = annotation_fields(annotations, job.workers)
            if "segmentation" in fields and not self._delivery.ragged:
                size = target.plan.heights[0], target.plan.widths[0]
                fields["segmentation"] = fields["segmentation"].packed.reshape(-1, *size)
            output |= self._deliver(fields)
        return output

    def _deliver(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self._delivery.field(value) for name, value in fields.items()}


def _edit(phase: Phase, canvas: Canvas, draws: Draws) -> list[Canvas]:
    """Returns a canvas for each output."""
    phase.trunk._edit(canvas.plan, draws)
    if not phase.views:
        return [canvas]
    # A view with a function is rendered on its own, and would decode the images again.
    if any(isinstance(step, Function) for view in phase.views for step in view.leaves()):
        canvas.decode()
    canvases = [canvas.fork() for _ in phase.views]
    for number, (view, fork) in enumerate(zip(phase.views, canvases, strict=True)):
        view._edit(fork.plan, draws.branch(_FIRST_VIEW + number))
    return canvases


class _Unforeseeable(Exception):
    """A function may return any type and any number of channels."""


class _Rehearsal:
    """A runner without images."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        plan.shared.runner = self

    def settle(self) -> None:
        plan = self.plan
        plan.restart(plan.heights, plan.widths, plan.channels, plan.dtype)

    def call(self, function: Any, rows: Any, seeds: Any) -> None:
        raise _Unforeseeable


def _sizes_differ(plan: FinishedPlan, place: Place) -> ValueError:
    heights, widths = plan.heights, plan.widths
    row = int(((heights != heights[0]) | (widths != widths[0])).argmax())
    return ValueError(
        f"the images of a batch differ in size: {place(0)} is {heights[0]} high and "
        f"{widths[0]} wide, {place(row)} is {heights[row]} high and {widths[row]} wide; add "
        "Resize((height, width)), CenterCrop or RandomResizedCrop, or pass ragged=True"
    )
