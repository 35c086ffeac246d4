"""Runs an Albumentations pipeline in a recipe, with a sample's masks, boxes and keypoints."""

import copy
import importlib
import queue
import random
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline._plan.layer import Role
from feedline._plan.objects import Points, clear_absent
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._plan.trace import has_trace
from feedline.transforms._function import Function
from feedline.transforms._requests import Call, Composite, Planning


def is_albumentations(transform: object) -> bool:
    """Whether it is a pipeline or a transform of the Albumentations library."""
    return any(kind.__module__.startswith("albumentations.") for kind in type(transform).__mro__)


class _Fields(NamedTuple):
    """The names of a sample's fields beside its first image, by how Albumentations takes them."""

    images: tuple[str, ...]
    masks: tuple[str, ...]
    # Those of `masks` that have a picture for each object.
    stacks: tuple[str, ...]
    boxes: str | None
    points: tuple[str, ...]
    # All that have an entry for each box.
    per_box: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Albumentations(Composite):
    """Runs the pipeline on each sample, with random numbers from the loader's seed."""

    pipeline: Any
    # Copies of the pipeline that no thread is using, since each keeps its own generators.
    _idle: "dict[_Fields, queue.SimpleQueue[Any]]" = field(default_factory=dict, repr=False)

    removes_objects = True

    @property
    def moves_pixels(self) -> bool:
        """Whether the pipeline has a geometric transform."""
        return _moves_pixels(self.pipeline)

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        fields, layers = _fields_of(plan), plan._layers
        if not layers or layers[0].role != Role.IMAGE or any(x.frames is not None for x in layers):
            raise ValueError("Albumentations needs a single image as a sample's first picture")
        if layers[0].dtype != DataType.UINT8 and not layers[0].from_floats:
            raise ValueError("put Albumentations before ToTensor, ToDtype and Normalize")
        if self.moves_pixels and (lack := _left_behind(plan)):
            raise ValueError(
                f"Albumentations would not {lack}; use feedline's transforms for the geometry"
            )
        if not self.moves_pixels and not getattr(self.pipeline, "processors", None):
            # It would warn that nothing in it takes them.
            fields = fields._replace(boxes=None, points=())
        yield Call(plan, Function(_OnSample(self, fields), True, True), rng.bits())

    def __reduce__(self) -> tuple[Any, ...]:
        return Albumentations, (self.pipeline,)


@dataclass(frozen=True)
class _OnSample:
    """Calls the pipeline on one sample, and converts its fields both ways."""

    transform: Albumentations
    fields: _Fields

    def __call__(self, image: Any, target: dict[str, Any], rng: np.random.Generator) -> Any:
        idle = self.transform._idle.setdefault(self.fields, queue.SimpleQueue())
        try:
            pipeline = idle.get_nowait()
        except queue.Empty:
            pipeline = _configured(self.transform.pipeline, self.fields)
        pipeline.set_random_state(rng, random.Random(int(rng.integers(2**63))))
        made = pipeline(image=image, **self._arguments(pipeline, target))
        idle.put(pipeline)
        pixels = _pixels(made["image"])
        return pixels, self._target(target, made, pixels.shape[:2])

    def _arguments(self, pipeline: Any, target: dict[str, Any]) -> dict[str, Any]:
        fields = self.fields
        images = {f"image {name}": target[name] for name in fields.images}
        masks = {
            f"mask {name} {number}": _for_opencv(plane)
            for name in fields.masks
            for number, plane in enumerate(
                target[name] if name in fields.stacks else [target[name]]
            )
        }
        pipeline.add_targets(dict.fromkeys(images, "image") | dict.fromkeys(masks, "mask"))
        given = images | masks
        if fields.boxes:
            boxes = target[fields.boxes]
            # A fifth column comes through, and tells which boxes were kept.
            numbered = np.column_stack([boxes, np.arange(len(boxes))])
            given["bboxes"] = numbered[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
        if fields.points:
            places = [target[name][..., :2].reshape(-1, 2) for name in fields.points]
            given["keypoints"] = np.concatenate(places)
        return given

    def _target(self, target: dict[str, Any], made: dict[str, Any], size: Any) -> dict[str, Any]:
        fields, target = self.fields, dict(target)
        target |= {name: _pixels(made[f"image {name}"]) for name in fields.images}
        for name in fields.masks:
            count = len(target[name]) if name in fields.stacks else 1
            planes = np.array([np.asarray(made[f"mask {name} {at}"]) for at in range(count)])
            target[name] = planes.reshape(count, *size) if name in fields.stacks else planes[0]
        if fields.points:
            target |= _moved_points(target, fields.points, np.asarray(made["keypoints"]), size)
        if fields.boxes:
            boxes = np.asarray(made["bboxes"]).reshape(-1, 5)
            kept = boxes[:, 4].round().astype(np.int64)
            for name in fields.per_box:
                column = target[name]
                target[name] = [column[at] for at in kept] if type(column) is list else column[kept]
            target[fields.boxes] = boxes[:, :4]
        return target

    def __repr__(self) -> str:
        return repr(self.transform.pipeline)


def _fields_of(plan: Plan) -> _Fields:
    others, table = plan._layers[1:], plan.objects
    return _Fields(
        images=tuple(layer.name for layer in others if layer.role == Role.IMAGE),
        masks=tuple(layer.name for layer in others if layer.role != Role.IMAGE),
        stacks=tuple(layer.name for layer in others if layer.table is not None),
        boxes=table.boxes_name if table else None,
        points=tuple(_points_of(plan)),
        per_box=tuple(table.columns) if table else (),
    )


def _left_behind(plan: Plan) -> str:
    """Says what a pipeline that moves pixels would fail to do for these samples, if anything."""
    if any(points.flip_pairs or points.doubt for points in _points_of(plan).values()):
        return "swap left and right keypoints in a mirror image"
    if has_trace(plan._tables):
        return "tell TrackGeometry how it has moved the pixels"
    boxes = [table.boxes_name for table in plan._tables if table.boxes_name]
    return f"move {boxes[1]}, since it takes one field of boxes" if boxes[1:] else ""


def _points_of(plan: Plan) -> dict[str, Points]:
    return {name: points for table in plan._tables for name, points in table.points.items()}


def _configured(pipeline: Any, fields: _Fields) -> Any:
    """Copies a pipeline so that it takes feedline's boxes and keypoints, and keeps its filters."""
    library, own = importlib.import_module("albumentations"), copy.deepcopy(pipeline)
    if not isinstance(own, library.Compose):
        own = library.Compose([own])
    boxes = points = None
    if fields.boxes:
        given = own.processors.get("bboxes")
        boxes = given.params if given else library.BboxParams("pascal_voc", clip=True)
        boxes.format, boxes.label_fields = "pascal_voc", None
    if fields.points:
        points = library.KeypointParams("xy", remove_invisible=False)
    return library.Compose(
        own.transforms, boxes, points, p=own.p, mask_interpolation=own.mask_interpolation
    )


def _moves_pixels(transform: Any) -> bool:
    if hasattr(transform, "transforms"):
        return any(map(_moves_pixels, transform.transforms))
    return isinstance(transform, importlib.import_module("albumentations").DualTransform)


def _moved_points(
    target: dict[str, Any], names: tuple[str, ...], places: NDArray[Any], size: Any
) -> dict[str, Any]:
    moved = {name: np.array(target[name]) for name in names}
    counts = [points[..., 0].size for points in moved.values()]
    if len(places) != sum(counts):
        raise ValueError("the pipeline adds or drops keypoints, as a mirrored border does")
    parts = np.split(places.reshape(-1, 2), np.cumsum(counts)[:-1])
    for points, part in zip(moved.values(), parts, strict=True):
        points[..., :2] = part.reshape(points[..., :2].shape)
        clear_absent(points, size[::-1])
    return moved


def _for_opencv(plane: NDArray[Any]) -> NDArray[Any]:
    """Narrows a mask to 32 bits, since OpenCV has no 64-bit integers."""
    if plane.dtype != np.int64:
        return plane
    if not np.array_equal(narrow := plane.astype(np.int32), plane):
        raise ValueError("Albumentations cannot take a mask whose classes need more than 32 bits")
    return narrow


def _pixels(image: Any) -> NDArray[Any]:
    """Returns an image as an HWC array, even after ToTensorV2 has put its channels first."""
    return image if isinstance(image, np.ndarray) else np.asarray(image).transpose(1, 2, 0)
