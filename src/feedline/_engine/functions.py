"""Calls a user's function on worker threads, and takes what it returns back into the plan."""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._backends.base import Backend
from feedline._data.ragged import ungrouped
from feedline._data.tensor_batch import TensorBatch, as_tensors
from feedline._engine import rendering
from feedline._engine.batches import BatchContext
from feedline._engine.output import column_of
from feedline._fields.collation import collate, detached
from feedline._plan.layer import Layer, Role
from feedline._plan.ops import MAX_CHANNELS
from feedline._plan.output import DataType
from feedline._plan.pending import PendingRows
from feedline._plan.plan import Plan
from feedline._plan.trace import FIELD, has_trace
from feedline._runtime.buffers import BufferPool
from feedline._types import Ints
from feedline.transforms._function import Function
from feedline.transforms._requests import Call


def serve(
    call: Call, context: BatchContext, backend: Backend, buffers: BufferPool, ragged: bool
) -> None:
    """Replaces the values of the plan's rows by the function's results."""
    plan, function, _ = call
    is_confined = plan._chosen is not None
    subjects = [each for each in plan._layers if is_confined or each.role == Role.IMAGE]
    if not subjects and not is_confined:
        raise ValueError(f"there is no image for {function.function!r}; name its field with T.On")
    if not len(plan) and all(layer.dtype == DataType.UINT8 for layer in subjects):
        return
    layers = plan._layers if function.takes_target else subjects
    values = _samples_of(plan, layers, context, backend, buffers)
    tables = {n: t for t in plan._tables for n in t.columns if n not in _names(plan._layers)}
    if is_traced := has_trace(plan._tables):
        del tables[FIELD]
    others = {name: column_of(table, name) for name, table in tables.items()} | plan.fields
    if function.takes_target:
        names = [name for name, field in others.items() if _has_rows(field)]
    else:
        names = [name for name in plan._chosen or () if name in others]
    values |= {name: [detached(others[name][row]) for row in range(plan._count)] for name in names}
    by_name = {layer.name: layer for layer in layers}
    keeps_size = not is_confined and (len(subjects) < len(plan._layers) or bool(tables))

    def with_target(row: int, seed: int) -> None:
        first = subjects[0].name if subjects else (plan._chosen or ())[0]
        target = {name: column[row] for name, column in values.items() if name != first}
        own, changed = function.call(values[first][row], dict(target), seed)
        if set(changed) != set(target):
            raise ValueError(
                f"the target must keep its keys {sorted(target)}, but has {sorted(changed)}"
            )
        for name, value in {first: own, **changed}.items():
            values[name][row] = _checked(value, by_name[name]) if name in by_name else value
        _require_consistent(plan, {name: column[row] for name, column in values.items()})

    def on_each(row: int, seed: int) -> None:
        for name, column in values.items():
            if (layer := by_name.get(name)) is None:
                column[row] = function.call(column[row], None, seed)[0]
            else:
                column[row] = _on_pictures(function, column[row], layer, seed, keeps_size)

    sizes = [plan.heights, plan.widths] if is_traced else []
    _for_rows(with_target if function.takes_target else on_each, call, context)
    _take_back(plan, layers, values, function)
    if is_traced and not np.array_equal(sizes, [plan.heights, plan.widths]):
        raise ValueError(f"TrackGeometry cannot follow {function.function!r}, which resizes")
    for name in values.keys() & plan.fields.keys():
        plan.fields[name] = _like(plan.fields[name], name, values[name], ragged)


def _for_rows(work: Callable[[int, int], None], call: Call, context: BatchContext) -> None:
    def noted(row: int, seed: int) -> None:
        try:
            work(row, seed)
        except Exception as error:
            error.add_note(f"in {call.function.function!r}, on {context.place(row)}")
            raise

    rows = zip(call.plan.rows.tolist(), call.seeds.tolist(), strict=True)
    tasks = collections.deque(context.workers.samples.submit(noted, *row) for row in rows)
    while tasks:
        # A failed task that this frame still held would form a cycle with its error.
        tasks.popleft().result()


def _samples_of(
    plan: Plan, layers: list[Layer], context: BatchContext, backend: Backend, buffers: BufferPool
) -> dict[str, list[Any]]:
    """Renders each layer into a picture for each sample: HWC, or HW for a mask, or a stack."""
    jobs = [
        rendering.finish(plan, each, rendering.working_format(each), buffers) for each in layers
    ]
    values = {}
    for job, buffer in zip(jobs, rendering.render(jobs, backend, context.workers), strict=True):
        counts, sizes = rendering.counts_of(job), job.plan
        bands = () if job.layer.role == Role.MASK else (sizes.channels,)
        shapes = [(*size, *bands) for size in zip(sizes.heights, sizes.widths, strict=True)]
        if counts is not None:
            shapes = [(count, *shape) for count, shape in zip(counts, shapes, strict=True)]
        parts = np.split(buffer.values, np.prod(shapes, axis=1).cumsum()[:-1])
        values[job.layer.name] = list(map(np.reshape, parts, shapes))
    return values


def _on_pictures(function: Function, value: Any, layer: Layer, seed: int, keeps_size: bool) -> Any:
    """Calls the function on a picture, or on each frame of a clip with the same random numbers."""
    if not _is_stack(layer):
        result = _checked(function.call(value, None, seed)[0], layer)
    else:
        results = [np.asarray(function.call(one, None, seed)[0]) for one in value]
        result = _checked(np.stack(results), layer) if results else value
    if keeps_size and (size := _size(result, layer)) != _size(value, layer):
        raise ValueError(
            f"the function changes an annotated image from {_size(value, layer)} to {size}; let it "
            "take `target` and return (image, target), with the annotations moved"
        )
    return result


def _checked(value: Any, layer: Layer) -> NDArray[Any]:
    """Checks a picture that a function has returned, and gives it the layer's type and axes."""
    array, axes = np.asarray(value), 2 + _is_stack(layer)
    if layer.role == Role.MASK:
        with np.errstate(invalid="ignore"):
            classes = array.astype(str(layer.dtype), copy=False)
        if array.ndim != axes or (classes is not array and (classes != array).any()):
            raise ValueError(
                f"{layer.name} must have {axes} axes of whole numbers that fit {layer.dtype}, not "
                f"{array.dtype} of shape {array.shape}"
            )
        return classes
    array = array[..., None] if array.ndim == axes else array
    if layer.role == Role.RASTER or array.dtype.kind == "f":
        array = array.astype(np.float32, copy=False)
    too_deep = layer.role == Role.IMAGE and array.shape[-1:] > (MAX_CHANNELS,)
    if (
        array.dtype not in ("uint8", "float32")
        or array.ndim != axes + 1
        or too_deep
        or not array.size
    ):
        raise TypeError(
            "an image must be a uint8 or float32 array of (height, width, at most "
            f"{MAX_CHANNELS} channels), not {array.dtype} of shape {array.shape}"
        )
    return array


def _require_consistent(plan: Plan, sample: dict[str, Any]) -> None:
    """Checks that a function has moved or removed a sample's fields together."""
    for table in plan._tables:
        counts = {name: len(sample[name]) for name in table.columns if name in sample}
        if len(set(counts.values())) > 1:
            raise ValueError(f"the target's fields differ in their number of objects: {counts}")
    for layer in plan._layers[1:]:
        first, ratio = plan._layers[0], plan._ratio(layer)
        size, own = _size(sample[first.name], first), _size(sample[layer.name], layer)
        if own != tuple(side * ratio for side in size):
            raise ValueError(
                f"the image is {size}, but its {layer.name} {sample[layer.name].shape}"
            )


def _take_back(
    plan: Plan, layers: list[Layer], values: dict[str, list[Any]], function: Function
) -> None:
    """Restarts the layers and refills the tables from the function's results."""
    for table in plan._tables:
        names = [name for name in table.columns if name in values]
        counts: Ints = (
            np.array([len(value) for value in values[names[0]]]) if names else table.counts
        )
        if len(names) < len(table.columns) and not np.array_equal(counts, table.counts):
            raise ValueError(f"{function.function!r} must keep each sample's number of objects")
        table.owners = np.arange(table.count).repeat(counts)
        for name in names:
            before = table.columns[name]
            if name in _names(layers):
                table.columns[name] = np.arange(counts.sum())
                continue
            after = ungrouped(values[name])[0]
            if name == table.boxes_name or name in table.points:
                after = after.reshape(len(after), *before.shape[1:])
            table.columns[name] = after.astype(before.dtype)
    for layer in layers:
        samples = values[layer.name]
        if len({(each.dtype, each.shape[2 + _is_stack(layer) :]) for each in samples}) > 1:
            raise ValueError(
                f"after {function.function!r} all images must have one type and number of channels"
            )
        if layer.frames is not None:
            layer.frames = np.array(list(map(len, samples)))
        pictures = [one for sample in samples for one in sample] if _is_stack(layer) else samples
        heights, widths = np.array([_size(sample, layer) for sample in samples]).T.copy()
        rendering.restart(layer, list(map(np.atleast_3d, pictures)), heights, widths)
    plan._notes["resized apart"] = True


def _like(before: Any, name: str, values: list[Any], ragged: bool) -> Any:
    """Collates a field's new values in the form that it had before."""
    if isinstance(before, PendingRows):
        before.restart(values)
        return before
    if isinstance(before, TensorBatch):
        return as_tensors(map(np.asarray, values))
    if isinstance(before, np.ndarray) and all(np.shape(v) == before.shape[1:] for v in values):
        return collate(name, values, ragged=False)
    return (
        collate(name, values, ragged)
        if isinstance(values[0], np.ndarray) or isinstance(before, np.ndarray)
        else values
    )


def _size(value: NDArray[Any], layer: Layer) -> tuple[int, ...]:
    return value.shape[_is_stack(layer) :][:2]


def _is_stack(layer: Layer) -> bool:
    return layer.frames is not None or layer.table is not None


def _names(layers: list[Layer]) -> list[str]:
    return [layer.name for layer in layers]


def _has_rows(field: Any) -> bool:
    return isinstance(field, np.ndarray | TensorBatch | list | PendingRows)
