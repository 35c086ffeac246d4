"""Renders layers on a back end, and restarts them from the results."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline._backends.base import Backend, Request, SelfRendering
from feedline._backends.cpu import place_of
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.images import EncodedImages, RawImages
from feedline._codecs.planes import Planes
from feedline._errors import BadSamples
from feedline._fields.pictures import blamed, owners_of
from feedline._plan.layer import FinishedPlan, Layer, Role
from feedline._plan.output import PIXELS, DataType, Format
from feedline._plan.plan import Plan
from feedline._runtime.buffers import BufferPool
from feedline._runtime.memory import OutOfMemoryError
from feedline._runtime.workers import Workers
from feedline._types import Floats, Ints


class RenderJob(NamedTuple):
    """A finished layer, with the form and the memory for its results."""

    layer: Layer
    # With one program for each sample.
    plan: FinishedPlan
    format: Format
    buffers: BufferPool
    # For a mask of each object: each one's row, and which of the pictures it has.
    objects: tuple[Ints, Ints] | None


def finish(plan: Plan, layer: Layer, format_: Format, buffers: BufferPool) -> RenderJob:
    """Ends a layer's programs, and returns the job that renders them."""
    objects = None
    if layer.table is not None:
        table = plan._all_tables[layer.table]
        objects = table.owners, table.columns[layer.name]
    return RenderJob(layer, layer.finish(), format_, buffers, objects)


def counts_of(job: RenderJob) -> Ints | None:
    """Returns each sample's number of pictures, or None if each has one."""
    if job.objects is None:
        return job.layer.frames
    return np.bincount(job.objects[0], minlength=job.plan.samples)


def render(jobs: Sequence[RenderJob], backend: Backend, workers: Workers) -> list[OutputBuffer]:
    """Renders jobs, with one decode for those that share their pictures or their files.

    It raises BadSamples with the rows of samples, not of pictures.
    """
    groups: dict[int, list[int]] = {}
    for number, job in enumerate(jobs):
        pictures = job.layer.pictures
        shared = pictures.origin if isinstance(pictures, SelfRendering) else pictures
        groups.setdefault(id(shared if job.objects is None else job), []).append(number)
    results: dict[int, OutputBuffer] = {}
    for numbers in groups.values():
        first = jobs[numbers[0]]
        pictures, owners, layer = first.layer.pictures, None, first.layer
        if first.objects is not None:
            owners, pictures = first.objects[0], _chosen(pictures, first.objects[1])
        elif layer.frames is not None:
            owners = owners_of(layer.frames, first.plan.samples)
        if isinstance(pictures, SelfRendering):
            pictures = pictures.joined([jobs[number].layer.pictures for number in numbers])
        requests = []
        for number in numbers:
            own, plan, format_, buffers, objects = jobs[number]
            if owners is not None:
                plan = plan.repeated(owners if objects else owners_of(own.frames, plan.samples))
            requests.append(Request(plan, format_, buffers))
        try:
            resolve = getattr(pictures, "resolved", None)  # T.Cache reads only what the programs do
            real = resolve(requests, workers) if resolve else pictures
            results.update(zip(numbers, backend.render(real, requests, workers), strict=True))
        except BadSamples as bad:
            place = functools.partial(place_of, getattr(pictures, "original", pictures))
            raise blamed(bad, layer.name, layer.is_main, owners, place) from None
        except OutOfMemoryError as error:
            error.row = error.row if owners is None or error.row is None else int(owners[error.row])
            raise
    return [results[number] for number in range(len(jobs))]


def working_format(layer: Layer) -> Format:
    """The form in which a layer's pictures can go through further ops, or to a function."""
    if layer.role == Role.MASK:
        return Format(layer.dtype, channels_last=True)
    return PIXELS if layer.dtype == DataType.UINT8 else Format(DataType.FLOAT32, channels_last=True)


def arrays_of(buffer: OutputBuffer) -> list[NDArray[Any]]:
    """Returns a view of each picture in a buffer."""
    return [buffer.image(row) for row in range(len(buffer.plan.heights))]


def restart(layer: Layer, arrays: Sequence[NDArray[Any]], heights: Ints, widths: Ints) -> None:
    """Restarts a layer from these HWC arrays. The sizes are those of each sample."""
    dtype, pictures = layer.dtype, Planes.of(arrays)
    if layer.role == Role.IMAGE and arrays[0].dtype == np.uint8:
        return layer.restart(
            RawImages.pack(arrays), heights, widths, pictures.channels, DataType.UINT8
        )
    if layer.role == Role.IMAGE and dtype == DataType.UINT8:
        dtype = DataType.FLOAT32
    return layer.restart(pictures, heights, widths, pictures.channels, dtype)


def flush(
    plan: Plan, layers: Sequence[Layer], backend: Backend, buffers: BufferPool, workers: Workers
) -> None:
    """Renders the layers' ops so far, and restarts them from the results."""
    jobs = [finish(plan, layer, working_format(layer), buffers) for layer in layers]
    for job, buffer in zip(jobs, render(jobs, backend, workers), strict=True):
        layer = job.layer
        go_on_from(layer, buffer, job.plan.heights, job.plan.widths)
        if layer.table is not None:
            plan._all_tables[layer.table].columns[layer.name] = np.arange(len(buffer.plan.heights))


def go_on_from(layer: Layer, buffer: OutputBuffer, heights: Ints, widths: Ints) -> None:
    """Restarts a layer from a buffer in its working format, without a copy."""
    if layer.role == Role.IMAGE and buffer.format == PIXELS:
        layer.restart(_as_images(buffer), heights, widths, layer.channels, layer.dtype)
    else:
        restart(layer, arrays_of(buffer), heights, widths)


def average(
    plan: Plan,
    forks: Sequence[Plan],
    weights: Floats,
    backend: Backend,
    buffers: BufferPool,
    workers: Workers,
) -> None:
    """Replaces the images of the plan's rows by a weighted sum with those of the forks."""
    for number, layer in enumerate(plan._layers):
        format_ = working_format(layer)
        jobs = [finish(each, each._layers[number], format_, buffers) for each in (plan, *forks)]
        results = render(jobs, backend, workers)
        by_row = dict(zip(plan.rows.tolist(), weights.tolist(), strict=True))
        for picture, row in enumerate(owners_of(layer.frames, plan._count).tolist()):
            if row in by_row:
                parts = (result.image(picture) for result in results)
                total = sum(map(np.multiply, parts, np.array(by_row[row], np.float32)))
                results[0].image(picture)[...] = total + (format_ == PIXELS) / 2
        go_on_from(layer, results[0], jobs[0].plan.heights, jobs[0].plan.widths)


def decode(plan: Plan, backend: Backend, buffers: BufferPool, workers: Workers) -> None:
    """Decodes the images now, with their ops so far where that loses nothing."""
    for layer in plan._layers:
        images = layer.pictures
        if not isinstance(images, EncodedImages) or any(i.deep for i in images.others.values()):
            continue
        if layer.dtype == DataType.UINT8:
            flush(plan, [layer], backend, buffers, workers)
            continue
        whole = layer.fork()
        firsts = slice(None) if layer.frames is None else layer.frames.cumsum() - layer.frames
        sizes = images.heights[firsts], images.widths[firsts]
        whole.restart(images, *sizes, images.channels, DataType.UINT8)
        flush(plan, [whole], backend, buffers, workers)
        layer.pictures = whole.pictures


def _as_images(buffer: OutputBuffer) -> RawImages:
    plan = buffer.plan
    return RawImages(buffer.memory, buffer.offsets[:-1], plan.heights, plan.widths, plan.channels)


def _chosen(planes: Planes, rows: Ints) -> Planes:
    chosen = Planes.of([planes.items[row] for row in rows.tolist()])
    return replace(chosen, place=lambda row: planes.place(int(rows[row])))
