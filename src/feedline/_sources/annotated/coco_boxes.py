"""Reads COCO's boxes as corners, however the exporting tool wrote them."""

import contextlib
from typing import Any, Literal, TypeAlias

import numpy as np

from feedline._sources.annotated import coco_masks
from feedline._sources.annotated.coco_sections import Fault, Section
from feedline._types import Floats, Ints

BoxFormat: TypeAlias = Literal["xywh", "xyxy"]
Rotation: TypeAlias = Literal["degrees", "radians", "ignore"]

_ANGLE_KEYS = frozenset(("rotation", "angle", "theta"))
# In pixels: what rounding, or counting from 1, can add to a coordinate.
_SLACK = 2
# Fewer boxes over the edge than this say nothing about a file's format.
_TELLING_COUNT = 3


def read(
    objects: Section, sizes: Ints, box_format: BoxFormat | None, rotation: Rotation | None
) -> Floats:
    """Each object's box as x1, y1, x2, y2. Raises Fault where the format is in doubt.

    Args:
        sizes: the height and width of each object's image, or 0 where they are not stated.
    """
    numbers = objects.numbers("bbox", (4,))
    if box_format is None:
        _refuse_other_formats(objects, numbers, sizes[:, ::-1])
    boxes = numbers if box_format == "xyxy" else as_corners(numbers)
    # A box that was dragged up or to the left has a negative size.
    backwards = (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
    boxes[backwards] = np.sort(boxes[backwards].reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    # So has [-1, -1, -1, -1], which stands for no box.
    boxes[backwards & (boxes[:, 2:] <= 0).all(axis=1)] = 0
    if rotation != "ignore":
        for position, entry in enumerate(objects.entries):
            if "attributes" in entry or not _ANGLE_KEYS.isdisjoint(entry):
                angle = _angle(objects, position, rotation)
                if angle % np.pi and not _is_drawn_around(
                    entry.get("segmentation"), boxes[position]
                ):
                    boxes[position] = _around_turned(boxes[position], angle)
    return boxes


def as_corners(xywh: Floats) -> Floats:
    """Converts rows of x, y, width and height to x1, y1, x2, y2."""
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def _refuse_other_formats(objects: Section, numbers: Floats, limits: Ints) -> None:
    """Raises Fault if the boxes look like fractions of the image, or like two corners."""
    if not len(numbers):
        return
    if abs(numbers).max() <= 1 and (numbers[:, 2:] % 1).any():
        raise Fault(
            'every "bbox" lies within one pixel, so they seem to be fractions of the image; '
            'multiply them by its width and height, or pass box_format="xywh" if they are pixels'
        )
    starts, ends = numbers[:, :2], numbers[:, 2:]
    if not ((starts <= ends) & (ends <= limits + _SLACK)).all():
        return
    over = np.flatnonzero((starts + ends > limits + _SLACK).any(axis=1))
    if len(over) >= _TELLING_COUNT:
        raise Fault(
            f'{objects.place(over[0])} and {len(over) - 1:,} others have a "bbox" that leaves the '
            'image, while all would fit as two corners; pass box_format="xyxy" if they are, or '
            'box_format="xywh" for COCO\'s x, y, width and height'
        )


def _angle(objects: Section, position: int, unit: Rotation | None) -> float:
    """An object's rotation in radians. Only CVAT's attribute "rotation" has a known unit."""
    entry = objects.entries[position]
    attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
    for holder in (attributes, entry):
        for key in sorted(_ANGLE_KEYS & holder.keys()):
            if not (value := _as_angle(holder[key])):
                continue
            if unit is None and (holder is entry or key != "rotation"):
                raise Fault(
                    f'{objects.place(position)} has the "{key}" {value:g}; if that is a rotation '
                    'of its box about the centre, pass rotation="degrees" or rotation="radians", '
                    'and otherwise rotation="ignore"'
                )
            return value if unit == "radians" else float(np.radians(value % 180))
    return 0


def _as_angle(value: Any) -> float:
    """The value as a number, or 0 if it is none, such as a user's own attribute "left"."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and np.isfinite(number := float(value)):
            return number
    return 0


def _is_drawn_around(outline: Any, box: Floats) -> bool:
    """Whether the box is that of the object's outline, and so has the rotation in it already."""
    if not outline or not isinstance(outline, list):
        return bool(outline)
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        points = np.concatenate(coco_masks.as_polygons(outline))
        return bool((abs([*points.min(axis=0), *points.max(axis=0)] - box) <= _SLACK).all())
    return False


def _around_turned(box: Floats, angle: float) -> Floats:
    """The upright box around a box that is rotated about its centre."""
    centre, half = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) / 2
    reach = abs(np.cos(angle)) * half + abs(np.sin(angle)) * half[::-1]
    return np.concatenate([centre - reach, centre + reach])
