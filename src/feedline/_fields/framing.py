"""Checks that boxes and masks were drawn on the picture as it is decoded."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline._arrays import pairs
from feedline._codecs.images import EncodedImages
from feedline._errors import BadSamples
from feedline._fields.objects import StoredBoxes
from feedline._plan.layer import Role
from feedline._plan.plan import Plan
from feedline._types import Bools

# EXIF orientations from 5 to 8 swap height and width.
_FIRST_SWAPPING, _LAST = 5, 8
# How far a box may stand over the edge of the picture on which it was drawn, in pixels.
_OVERHANG = 2


def require_aligned(plan: Plan, columns: Mapping[str, Any]) -> None:
    """Raises BadSamples for images that their annotations do not, or may not, lie on."""
    boxes = [column for column in columns.values() if isinstance(column, StoredBoxes)]
    images = plan._layers[0].pictures
    has_size = np.full(len(plan), False)
    for stored in boxes:
        _require_size(plan, stored)
        has_size |= stored.drawn_on.any(axis=1)
    if not isinstance(images, EncodedImages) or plan._layers[0].frames is not None:
        return
    if not (images.options._exif_is_chosen or images.options._is_drop_in):
        _require_clear_orientation(plan, images, boxes, has_size)


def _require_size(plan: Plan, boxes: StoredBoxes) -> None:
    sizes, images = pairs(plan.heights, plan.widths), plan._layers[0].pictures

    def cause(row: int) -> str:
        (height, width), (high, wide) = sizes[row], boxes.drawn_on[row]
        remedy = "was it resized after it was annotated?"
        if (height, width) == (wide, high) and isinstance(images, EncodedImages):
            remedy = (
                "if its EXIF orientation has turned it, begin the transforms with "
                f"T.Decode(exif={not images.options.exif})"
            )
        return (
            f"the image is {width} wide and {height} high, but its annotation is {wide} wide and "
            f"{high} high; {remedy}"
        )

    plan.refuse(((boxes.drawn_on != sizes) & (boxes.drawn_on > 0)).any(axis=1), cause)


def _require_clear_orientation(
    plan: Plan, images: EncodedImages, boxes: list[StoredBoxes], has_size: Bools
) -> None:
    """Refuses an image that its tag turns, if its annotations also fit the picture as stored.

    Some tools annotate the one and some the other. `has_size` says where a size has been checked.
    """
    maps = [layer for layer in plan._layers if layer.role != Role.IMAGE]
    has_map = any(layer.table is None for layer in maps)
    orientations, causes = images.orientations, {}
    for row in ((orientations > 1) & (orientations <= _LAST)).nonzero()[0].tolist():
        if not has_map and not any(table.counts[row] for table in plan._tables):
            continue
        size = np.array([images.widths[row], images.heights[row]])
        if orientations[row] >= _FIRST_SWAPPING and size[0] != size[1]:
            ends = [each[row][:, 2:] for each in boxes if not each.relative[row]]
            reach = np.concatenate([np.zeros((1, 2)), *ends]).max(axis=0) - _OVERHANG
            if has_size[row] or maps or ((reach <= size).all() and (reach > size[::-1]).any()):
                continue
        causes[row] = (
            f"its EXIF orientation ({orientations[row]}) turns or mirrors it, and its annotations "
            "may not have followed; begin the transforms with T.Decode(exif=False) if they were "
            "drawn on the pixels as stored, or T.Decode(exif=True) if on the upright picture"
        )
    if causes:
        raise BadSamples(causes)
