"""Turns a graph into plans for one batch, which the executor renders.

A run of edits is one Plan. All Plans that start from the same images are rendered together, so each
image is decoded once. A NumPy function ends the Plans that lead to it, and starts new ones.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline import BadSamples, Image, Mask, Schema
from feedline._interface.engine import (
    PIXELS,
    DataType,
    Executor,
    Format,
    Images,
    OutputBuffer,
    RawImages,
    Workers,
    matrices,
)
from feedline._interface.support import Ints, Packed, is_torch
from feedline.compat.rocal._anchors import are_fractions
from feedline.compat.rocal._batches import Inputs, Result, Slots
from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._devices import Devices
from feedline.compat.rocal._flow import Flow, Objects
from feedline.compat.rocal._graph import Arrays, BadSample, Graph, Node, generators
from feedline.transforms import BatchRNG, Plan

_MASKS = Executor(Schema({"mask": Mask()}))


class _Need(NamedTuple):
    """A node's samples in memory: as HWC pixels, or else in the node's own layout and type."""

    node: Node
    as_pixels: bool


class _Made(NamedTuple):
    """A node's samples, with their boxes and each one's (height, width)."""

    samples: OutputBuffer | Arrays
    objects: Objects | None
    sizes: Ints | None
    frames: int = 0

    def shapes(self) -> Ints:
        if isinstance(self.samples, list):
            return np.array([array.shape for array in self.samples], np.int64)
        if self.frames:
            return np.insert(self.samples.shapes[:: self.frames], 0, self.frames, axis=1)
        return self.samples.shapes

    def arrays(self) -> Arrays:
        if isinstance(self.samples, list):
            return self.samples
        return Packed(self.samples.values, self.shapes()).split()


class Evaluator:
    """Runs a graph on batches. It keeps no state between them, so several can run at once."""

    def __init__(self, graph: Graph, devices: Devices, batches_alive: int) -> None:
        self._graph = graph
        self._devices = devices
        self._slots = [node.slot_shape for node in graph.outputs]
        self._needs: dict[Node, list[_Need]] = {}
        # The starts of the chains that lead to a NumPy function.
        self._for_numpy: set[Node] = set()
        for node in graph.outputs:
            self._require(_Need(node, False))
        recycled = batches_alive * len(self._needs)
        self._executor = Executor(Schema({"image": Image()}), None, None, devices.backend, recycled)

    def _require(self, need: _Need) -> None:
        start = _chain(need.node)[0]
        if start not in self._needs:
            for node in start.inputs:
                self._require(_Need(node, start.channels > 0))
                self._for_numpy.add(_chain(node)[0])
        if need not in self._needs.setdefault(start, []):
            self._needs[start].append(need)

    def run(self, inputs: Inputs, rng: BatchRNG, workers: Workers) -> Result:
        """Computes the outputs. Raises BadSamples."""
        with self._devices.queuing() as handover:
            finals = self._make(inputs, rng, workers)
            filled = map(_in_slots, finals, self._slots, self._graph.outputs)
            outputs = [Slots(self._devices.place(s), shapes, handover) for s, shapes in filled]
        first = finals[0]
        result = Result(outputs, inputs, _sizes(inputs.data, len(rng)), first.sizes, first.objects)
        if inputs.class_maps is not None and first.objects is not None:
            result.class_maps = _moved_class_maps(inputs.class_maps, first.objects, workers)
        inputs.data, inputs.others, inputs.class_maps = [], {}, None
        self._match_anchors(result)
        return result

    def _make(self, inputs: Inputs, rng: BatchRNG, workers: Workers) -> list[_Made]:
        made: dict[_Need, _Made] = {}
        for start, needs in self._needs.items():
            data = inputs.data if start.key is None else inputs.others[start.key]
            objects, sizes = inputs.objects, _sizes(data, len(rng))
            if start.function:
                sources = [made[_Need(node, start.channels > 0)] for node in start.inputs]
                data = _call(start, [source.arrays() for source in sources], rng, workers)
                if sources:
                    objects, sizes = sources[0].objects, sources[0].sizes
            if isinstance(data, list):
                if not start.channels:
                    made[needs[0]] = _Made(data, objects, sizes)
                    continue
                data = RawImages.pack([f for clip in data for f in clip] if start.frames else data)
            flows = [_plan(need, data, objects, rng) for need in needs]
            plans, formats = list(map(Flow.finish, flows)), list(map(_format, needs))
            # Pixels that a NumPy function will read are made on the CPU.
            buffers = self._executor.render(plans, formats, workers, start in self._for_numpy)
            for need, flow, buffer in zip(needs, flows, buffers, strict=True):
                made[need] = _Made(
                    buffer, flow.objects, _sizes(buffer.plan, len(rng)), start.frames
                )
        return [made[_Need(node, False)] for node in self._graph.outputs]

    def _match_anchors(self, result: Result) -> None:
        objects, encoder, matcher = result.objects, self._graph.encoder, self._graph.matcher
        if objects is not None and encoder is not None:
            labels = objects.by_sample(objects.columns["labels"])
            boxes = result.boxes(are_fractions(encoder.anchors))
            result.encoded = list(map(encoder.encode, boxes, labels))
        if objects is not None and matcher is not None:
            result.matches = list(map(matcher.match, result.boxes(are_fractions(matcher.anchors))))


def _chain(node: Node) -> list[Node]:
    """Returns the node at which a Plan starts, followed by the edits that lead to `node`."""
    return [*_chain(node.inputs[0]), node] if node.edit else [node]


def _plan(need: _Need, images: Images, objects: Objects | None, rng: BatchRNG) -> Flow:
    step = need.node.frames or 1
    plan = Plan._of_images(images.heights[::step], images.widths[::step], images.channels, images)
    if need.node.frames:  # they share their sequence's program
        plan._image.frames = np.full(len(plan), step)
    flow = Flow(plan, copy.deepcopy(objects), rng)
    for node in _chain(need.node)[1:]:
        assert node.edit is not None
        flow.begin(node.place)
        node.edit(flow)
        if node.dtype == np.uint8:
            flow.round_to_pixels()
    if need.as_pixels:
        flow.round_to_pixels()
    return flow


def _format(need: _Need) -> Format:
    node = need.node
    own = Format(DataType.parse("dtype", node.dtype), node.layout == Layout.NHWC)
    return PIXELS if need.as_pixels else own


def _call(node: Node, inputs: Sequence[Arrays], rng: BatchRNG, workers: Workers) -> Arrays:
    assert node.function is not None
    values = [parameter.values(rng).tolist() for parameter in node.parameters]
    rows = zip(*inputs, generators(rng.branch(node.place)), *values, strict=True)
    with workers.shared.timing("transforming"):
        tasks = [workers.samples.submit(node.function, *row) for row in rows]
        errors = [task.exception() for task in tasks]
    if causes := {row: str(e) for row, e in enumerate(errors) if isinstance(e, BadSample)}:
        raise BadSamples(causes)
    return [task.result() for task in tasks]


def _sizes(images: Any, count: int) -> Ints | None:
    """Returns each sample's (height, width), which the frames of a sequence share."""
    if isinstance(images, list):
        return None
    return np.stack([images.heights, images.widths], axis=1)[:: len(images.heights) // count]


def _moved_class_maps(class_maps: Arrays, objects: Objects, workers: Workers) -> Arrays:
    """Gives class maps the geometry that the boxes have had."""
    if not objects.moves:
        return class_maps
    plan = _MASKS.open({"mask": class_maps}, objects.count, workers)
    for rows, maps, heights, widths in objects.moves:
        if len(maps):
            plan._view(_rows=rows).warp(matrices.reverse(maps), size=(heights, widths))
    (buffer,) = _MASKS.render([plan], [Format(DataType.INT64, channels_last=True)], workers)
    return [buffer.image(row)[..., 0].astype(np.int32) for row in range(objects.count)]


def _in_slots(made: _Made, slot: tuple[int, ...], node: Node) -> tuple[Any, Ints]:
    """Returns the padded batch, in the memory where it was made, and each sample's shape."""
    shapes = made.shapes()
    if isinstance(made.samples, OutputBuffer) and (shapes == slot).all():
        return made.samples.values.reshape(-1, *slot), shapes
    arrays = made.arrays()
    if too_large := np.flatnonzero((shapes > slot).any(axis=1)).tolist():
        remedy = "give resample a larger resample_hint" if node.rate else "give resize a max_size"
        advice = f"does not fit the output's slot of {slot}; {remedy}, or crop it"
        raise BadSamples(
            {row: f"its shape {tuple(arrays[row].shape)} {advice}" for row in too_large}
        )
    first: Any = arrays[0]
    shape = len(arrays), *slot
    slots = first.new_zeros(shape) if is_torch(first) else np.zeros(shape, first.dtype)
    for row, array in enumerate(arrays):
        slots[row][tuple(map(slice, array.shape))] = array
    return slots, shapes
