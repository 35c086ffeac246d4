"""Checks that annotations were drawn on the picture as it is decoded."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline._arrays import pairs
from feedline._codecs.images import EncodedImages, Images
from feedline._containers.ragged import shapes_of
from feedline._errors import BadSamples
from feedline._plan.annotations import ANNOTATED_SIZE, MASK_FIELDS, RELATIVE_BOXES
from feedline._types import Ints

# EXIF orientations from 5 to 8 swap height and width.
_FIRST_SWAPPING, _LAST = 5, 8
# How far a box may stand over the edge of the picture on which it was drawn, in pixels.
_OVERHANG = 2


def require_aligned(fields: Mapping[str, Any], images: Images) -> None:
    """Raises BadSamples for images that their boxes or masks do not, or may not, lie on."""
    if "boxes" not in fields and "segmentation" not in fields:
        return
    claims = [
        ("its mask", shapes_of(fields[name])[:, -2:]) for name in MASK_FIELDS if name in fields
    ]
    if ANNOTATED_SIZE in fields:
        claims.insert(0, ("its annotation", fields[ANNOTATED_SIZE]))
    for what, claimed in claims:
        _require_size(what, claimed, images)
    if isinstance(images, EncodedImages) and not images.options._exif_is_chosen:
        _require_clear_orientation(fields, [claimed for _, claimed in claims], images)


def _require_size(what: str, claimed: Ints, images: Images) -> None:
    """A claim of 0 is no claim."""
    sizes = pairs(images.heights, images.widths)

    def cause(row: int) -> str:
        (height, width), (high, wide) = sizes[row], claimed[row]
        remedy = "was it resized after it was annotated?"
        if (height, width) == (wide, high) and isinstance(images, EncodedImages):
            remedy = (
                "if its EXIF orientation has turned it, begin the transforms with "
                f"T.Decode(exif={not images.options.exif})"
            )
        return (
            f"the image is {width} wide and {height} high, but {what} is {wide} wide and {high} "
            f"high; {remedy}"
        )

    if wrong := ((claimed != sizes) & (claimed > 0)).any(axis=1).nonzero()[0].tolist():
        raise BadSamples({row: cause(row) for row in wrong})


def _require_clear_orientation(
    fields: Mapping[str, Any], claims: list[Ints], images: EncodedImages
) -> None:
    """Refuses an image that its tag turns, if its annotations also fit the picture as stored.

    Some tools annotate the one and some the other. `claims` are sizes that have been checked.
    """
    if images.options._is_drop_in:
        return
    orientations, causes = images.orientations, {}
    for row in ((orientations > 1) & (orientations <= _LAST)).nonzero()[0].tolist():
        size = np.array([images.widths[row], images.heights[row]])
        boxes = np.asarray(fields["boxes"][row] if "boxes" in fields else ())
        boxes = boxes.reshape(-1, 4) if boxes.shape[-1:] == (4,) else np.empty((0, 4))
        if not len(boxes) and "segmentation" not in fields:
            continue
        if orientations[row] >= _FIRST_SWAPPING and size[0] != size[1]:
            reach = boxes[:, 2:].max(axis=0, initial=0) - _OVERHANG
            fits_only_upright = (reach <= size).all() and (reach > size[::-1]).any()
            in_pixels = RELATIVE_BOXES not in fields or not fields[RELATIVE_BOXES][row]
            if any(claim[row].any() for claim in claims) or (fits_only_upright and in_pixels):
                continue
        causes[row] = (
            f"its EXIF orientation ({orientations[row]}) turns or mirrors it, and its annotations "
            "may not have followed; begin the transforms with T.Decode(exif=False) if they were "
            "drawn on the pixels as stored, or T.Decode(exif=True) if on the upright picture"
        )
    if causes:
        raise BadSamples(causes)
