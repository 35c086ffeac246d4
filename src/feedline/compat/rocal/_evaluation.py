"""Turns a graph into plans for one batch, which the executor renders.

A run of edits is one Plan. All Plans that start from the same images are rendered together, so each
image is decoded once. A NumPy function ends the Plans that lead to it, and starts new ones.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline import BadSamples, Image, Schema
from feedline._interface.engine import (
    PIXELS,
    DataType,
    Executor,
    Format,
    Images,
    OutputBuffer,
    RawImages,
    Workers,
)
from feedline._interface.support import Ints, Packed, is_torch
from feedline.compat.rocal._anchors import are_fractions
from feedline.compat.rocal._batches import Inputs, Result, Slots
from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._devices import Devices
from feedline.compat.rocal._flow import Flow, Objects
from feedline.compat.rocal._graph import Arrays, Graph, Node, generators
from feedline.transforms import BatchRNG, Plan


class _Need(NamedTuple):
    """A node's samples in memory: as HWC pixels, or else in the node's own layout and type."""

    node: Node
    as_pixels: bool


class _Made(NamedTuple):
    samples: OutputBuffer | Arrays
    objects: Objects | None
    sizes: Ints | None

    def arrays(self) -> Arrays:
        samples = self.samples
        if isinstance(samples, list):
            return samples
        return Packed(samples.values, samples.shapes).split()


class Evaluator:
    """Keeps nothing of one batch for the next, so several can be made at once."""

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
        """Raises BadSamples."""
        with self._devices.queuing() as handover:
            finals = self._make(inputs, rng, workers)
            filled = map(_in_slots, finals, self._slots)
            outputs = [Slots(self._devices.place(s), shapes, handover) for s, shapes in filled]
        result = Result(outputs, inputs, _sizes(inputs.data), finals[0].sizes, finals[0].objects)
        inputs.data = []
        self._match_anchors(result)
        return result

    def _make(self, inputs: Inputs, rng: BatchRNG, workers: Workers) -> list[_Made]:
        made: dict[_Need, _Made] = {}
        for start, needs in self._needs.items():
            data, objects, sizes = inputs.data, inputs.objects, _sizes(inputs.data)
            if start.inputs:
                sources = [made[_Need(node, start.channels > 0)] for node in start.inputs]
                data = _call(start, [source.arrays() for source in sources], rng, workers)
                _, objects, sizes = sources[0]
            if isinstance(data, list) and not start.channels:
                made[needs[0]] = _Made(data, objects, sizes)
                continue
            images = RawImages.pack(data) if isinstance(data, list) else data
            flows = [_plan(need, images, objects, rng) for need in needs]
            plans, formats = list(map(Flow.finish, flows)), list(map(_format, needs))
            # Pixels that a NumPy function will read are made on the CPU.
            buffers = self._executor.render(plans, formats, workers, start in self._for_numpy)
            for need, flow, buffer in zip(needs, flows, buffers, strict=True):
                made[need] = _Made(buffer, flow.objects, _sizes(buffer.plan))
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
    """The edits that lead to a node, after the node whose images they start from."""
    return [*_chain(node.inputs[0]), node] if node.edit else [node]


def _plan(need: _Need, images: Images, objects: Objects | None, rng: BatchRNG) -> Flow:
    flow = Flow(
        Plan._of_images(images.heights, images.widths, images.channels, images),
        copy.deepcopy(objects),
        rng,
    )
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
        return [task.result() for task in tasks]


def _sizes(images: Any) -> Ints | None:
    return None if isinstance(images, list) else np.stack([images.heights, images.widths], axis=1)


def _in_slots(made: _Made, slot: tuple[int, ...]) -> tuple[Any, Ints]:
    """The batch, in the memory where it was made, and each sample's shape."""
    if isinstance(made.samples, OutputBuffer) and ((shapes := made.samples.shapes) == slot).all():
        return made.samples.values.reshape(-1, *slot), shapes
    arrays = made.arrays()
    shapes = np.array([array.shape for array in arrays], np.int64)
    if too_large := np.flatnonzero((shapes > slot).any(axis=1)).tolist():
        advice = f"does not fit the output's slot of {slot}; give resize a max_size, or crop it"
        raise BadSamples(
            {row: f"its shape {tuple(arrays[row].shape)} {advice}" for row in too_large}
        )
    first: Any = arrays[0]
    shape = len(arrays), *slot
    slots = first.new_zeros(shape) if is_torch(first) else np.zeros(shape, first.dtype)
    for row, array in enumerate(arrays):
        slots[row][tuple(map(slice, array.shape))] = array
    return slots, shapes
