"""Turns a batch's fields into the Annotations that a Plan carries, and back.

A sample is annotated if it has the field "boxes" or "segmentation".
"""

import dataclasses
from typing import Any, TypeAlias

import numpy as np

from feedline._arrays import pairs
from feedline._backends import target as backend
from feedline._backends.cpu import render
from feedline._codecs.images import Images, RawImages
from feedline._containers.ragged import grouped, shapes_of, ungrouped, values_of
from feedline._containers.tensor_batch import TensorBatch, as_tensors
from feedline._errors import BadSamples
from feedline._plan.annotations import (
    ANNOTATED_SIZE,
    MASK_FIELDS,
    MASK_OFFSETS,
    MIRRORED_KEYPOINTS,
    OBJECT_FIELDS,
    RELATIVE_BOXES,
    Annotations,
    Masks,
)
from feedline._plan.draft import Shared
from feedline._plan.output import PIXELS
from feedline._plan.values import Values
from feedline._runtime.buffers import BufferPool
from feedline._runtime.workers import Workers
from feedline._sources.annotated.framing import require_aligned
from feedline._sources.annotated.sides import UNCLEAR_SIDES, SidedAnnotations
from feedline._types import Bytes, Ints

# One sample's fields, as a user's function gets them.
Target: TypeAlias = dict[str, Any]

_PER_OBJECT = (*OBJECT_FIELDS, "masks")
_MASK_AXES = {"masks": ("objects", "height", "width"), "segmentation": ("height", "width")}


def take_annotations(fields: dict[str, Any], images: Images) -> Annotations | None:
    """Removes the annotations from `fields`."""
    if "boxes" not in fields and "segmentation" not in fields:
        return None
    sizes = pairs(images.heights, images.widths)
    for name in (name for name in MASK_FIELDS if name in fields):
        if shapes_of(fields[name]).shape[1] != len(_MASK_AXES[name]):
            raise ValueError(
                f"a sample's {name} must be an array of ({', '.join(_MASK_AXES[name])}); "
                "give the field another name if it is not to follow the image"
            )
    require_aligned(fields, images)
    fields.pop(ANNOTATED_SIZE, None)
    relative = fields.pop(RELATIVE_BOXES, None)
    annotations = _from_fields(fields, images.heights, images.widths)
    if relative is not None:
        scales = np.where(relative[:, None], np.tile(sizes[:, ::-1], 2), 1)
        annotations.columns["boxes"] *= scales[annotations.owners]
    return annotations


def annotation_fields(annotations: Annotations | None, workers: Workers) -> dict[str, Any]:
    """Runs the masks' steps."""
    if annotations is None:
        return {}
    counts = annotations.counts
    fields = {
        name: grouped(annotations.delivered(name), counts)
        for name in annotations.columns
        if name in OBJECT_FIELDS
    }
    if masks := annotations.masks:
        offsets = annotations.columns[MASK_OFFSETS]
        values, sizes = _render(masks, annotations.owners, offsets, workers)
        fields["masks"] = TensorBatch._from_packed(values, np.column_stack([counts, sizes]))
    if masks := annotations.segmentation:
        areas = masks.heights * masks.widths
        rows = np.arange(annotations.count)
        fields["segmentation"] = TensorBatch._from_packed(
            *_render(masks, rows, areas.cumsum() - areas, workers)
        )
    return fields


def targets_of(shared: Shared, count: int, workers: Workers) -> list[Target]:
    fields = {**(shared.fields or {}), **annotation_fields(shared.annotations, workers)}
    rowwise = {name: field for name, field in fields.items() if _has_rows(field)}
    return [{name: field[row] for name, field in rowwise.items()} for row in range(count)]


def check_target(target: Target, names: set[str], size: tuple[int, ...]) -> Target:
    if set(target) != names:
        raise ValueError(f"the target must keep its keys {sorted(names)}, but has {sorted(target)}")
    if "boxes" in target:
        target = target | {"boxes": np.reshape(target["boxes"], (len(target["boxes"]), 4))}
        counts = {name: len(target[name]) for name in _PER_OBJECT if name in target}
        if len(set(counts.values())) > 1:
            raise ValueError(f"the target's fields differ in their number of objects: {counts}")
    for name, axes in _MASK_AXES.items():
        if name in target and np.shape(target[name])[len(axes) - 2 :] != size:
            raise ValueError(f"the image is {size}, but its {name} {np.shape(target[name])}")
    return target


def replace_targets(shared: Shared, targets: list[Target], heights: Ints, widths: Ints) -> None:
    assert shared.fields is not None
    fields = {name: [target[name] for target in targets] for name in targets[0]}
    if before := shared.annotations:
        after = _from_fields(fields, heights, widths)
        for name in after.columns.keys() & before.columns.keys():
            after.columns[name] = after.columns[name].astype(before.columns[name].dtype)
        shared.annotations = dataclasses.replace(
            before,
            owners=after.owners,
            columns=after.columns,
            masks=after.masks,
            segmentation=after.segmentation,
        )
    for name, values in fields.items():
        kind = shared.fields[name]
        if isinstance(kind, TensorBatch):
            shared.fields[name] = as_tensors(map(np.asarray, values))
        else:
            shared.fields[name] = np.array(values) if isinstance(kind, np.ndarray) else values


def _from_fields(fields: dict[str, Any], heights: Ints, widths: Ints) -> Annotations:
    count = len(heights)
    annotations = Annotations(count, np.empty(0, np.int64), {}, None, None)
    if "boxes" in fields:
        annotations.columns, counts = _object_columns(fields)
        annotations.owners = np.repeat(np.arange(count), counts)
        if "masks" in fields:
            areas = (heights * widths)[annotations.owners]
            annotations.columns[MASK_OFFSETS] = areas.cumsum() - areas
            annotations.masks = Masks.of_size(_bytes_of(fields.pop("masks")), heights, widths)
    if "segmentation" in fields:
        annotations.segmentation = Masks.of_size(
            _bytes_of(fields.pop("segmentation")), heights, widths
        )
    if MIRRORED_KEYPOINTS in fields:
        annotations.mirrored_keypoints = fields.pop(MIRRORED_KEYPOINTS)
    if any(doubts := fields.pop(UNCLEAR_SIDES, ())):
        return SidedAnnotations(**vars(annotations), doubts=doubts)
    return annotations


def _object_columns(fields: dict[str, Any]) -> tuple[dict[str, Any], Ints]:
    """Also returns each sample's number of objects."""
    ragged = {name: ungrouped(fields.pop(name)) for name in OBJECT_FIELDS if name in fields}
    columns = {name: column for name, (column, _) in ragged.items()}
    boxes, counts = ragged["boxes"]
    if len(boxes) and boxes.shape[1:] != (4,):
        raise ValueError("a sample's boxes must have the shape (objects, 4), as x1, y1, x2, y2")
    columns["boxes"] = boxes.astype(np.float64).reshape(-1, 4)
    if "keypoints" in columns:
        columns["keypoints"] = keypoints = columns["keypoints"].astype(np.float64)
        if len(keypoints) and keypoints.shape[2:] != (3,):
            raise ValueError("a sample's keypoints must have the shape (objects, points, 3)")
    lengths = {name: own for name, (_, own) in ragged.items()}
    if "masks" in fields:
        lengths["masks"] = shapes_of(fields["masks"])[:, 0]
    for name, own in lengths.items():
        if wrong := (own != counts).nonzero()[0].tolist():
            raise BadSamples(
                {row: f"it has {counts[row]} boxes but {own[row]} {name}" for row in wrong}
            )
    return columns, counts


def _bytes_of(masks: Any) -> Bytes:
    values = values_of(masks)
    narrowed = values.astype(np.uint8, copy=False)
    if narrowed is not values and (narrowed != values).any():
        raise ValueError("masks must hold whole numbers from 0 to 255")
    return narrowed


def _render(masks: Masks, rows: Ints, offsets: Ints, workers: Workers) -> tuple[Bytes, Ints]:
    """The planes at `offsets` after their rows' steps, and every row's (height, width)."""
    plan = masks.track.finish(Values(len(masks.heights)), 1)
    own = dataclasses.replace(
        plan, programs=plan.programs[rows], heights=plan.heights[rows], widths=plan.widths[rows]
    )
    target = backend.Target(own, PIXELS, BufferPool())
    if len(rows):
        planes = RawImages(masks.memory, offsets, masks.heights[rows], masks.widths[rows], 1)
        render(planes, [target], workers)
    return target.memory, pairs(plan.heights, plan.widths)


def _has_rows(field: Any) -> bool:
    return isinstance(field, np.ndarray | TensorBatch | list)
