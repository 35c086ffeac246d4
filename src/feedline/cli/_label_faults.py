"""Labels that load without an error, but cannot be meant."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from feedline import DataError, TensorBatch
from feedline._interface.engine import StoredBoxes
from feedline._interface.formats import splits_in
from feedline._interface.support import Ints
from feedline.cli._balance import class_counts
from feedline.cli._data import Data
from feedline.cli._sweep import Part

# Annotation tools round, and disagree on whether the last pixel belongs to a box.
_BOX_SLACK = 1.0
# The usual values of pixels that a loss leaves out.
_IGNORED = (255, -1, -100)


def of_samples(part: Part, sizes: Ints | None) -> Iterator[DataError]:
    """`sizes` are those of the images, if there are any."""
    fields = part.stored
    causes = _label_causes(fields.get("label"), are_classes=sizes is not None)
    if sizes is not None and "boxes" in fields:
        boxes = part.source.schema["boxes"]._prepared("boxes", fields["boxes"])
        causes |= _box_causes(boxes, sizes)
    for row, cause in sorted(causes.items()):
        yield part.source._error(int(part.indices[row]), cause)


def of_masks(
    part: Part, name: str, found: list[Ints], classes: Collection[int]
) -> Iterator[DataError]:
    """`found` has the values of each sample's mask."""
    for index, values in zip(part.indices.tolist(), found, strict=True):
        if classes and (
            odd := [v for v in values.tolist() if v not in classes and v not in _IGNORED]
        ):
            cause = f"its {name} holds {odd[0]}, and the classes go from 0 to {max(classes)}"
            yield part.source._error(index, cause)


def of_whole(data: Data, duplicates: list[list[int]]) -> Iterator[DataError]:
    source, classes = data.source, data.classes
    labels = source.labels
    if not isinstance(labels, np.ndarray):
        return

    def named(label: Any) -> str:
        return repr(classes.get(label, label) if isinstance(label, int) else label)

    noun = "file" if data.medium else "image"
    for first, *others in duplicates:
        for other in others:
            if labels[other].tobytes() != labels[first].tobytes():
                yield source._error(
                    other,
                    f"it is labelled {named(labels[other].tolist())}, but the same {noun} is "
                    f"{named(labels[first].tolist())} as {source._error(first, '').place}",
                )
    spellings: dict[str, str] = {}
    for entry in class_counts(labels, classes):
        if (name := entry["name"]) is None:
            continue
        # A held-out split is numbered as the training split is, and may lack some of its classes.
        if not entry["count"] and (data.split is None or "train" in splits_in(data.split)):
            yield DataError(f"the class {name!r} has no samples")
        # Single letters in both cases are the classes of character recognition.
        if (
            len(name) > 1
            and (equivalent := spellings.setdefault(name.strip().casefold(), name)) != name
        ):
            yield DataError(
                f"the classes {equivalent!r} and {name!r} differ only in case or spaces"
            )


def _label_causes(labels: Any, are_classes: bool) -> dict[int, str]:
    """In a table, -1 and 1 are usual labels."""
    finite: Any
    if isinstance(labels, TensorBatch):
        finite = np.array([np.isfinite(own).all() for own in labels])
    elif isinstance(labels, np.ndarray) and labels.dtype.kind == "f":
        finite = np.isfinite(labels).reshape(len(labels), -1).all(axis=1)
    elif isinstance(labels, np.ndarray) and labels.dtype.kind == "i" and labels.ndim == 1:
        negative = (labels < 0).nonzero()[0].tolist() if are_classes else []
        return {row: f"its label is {labels[row]}, and classes count from 0" for row in negative}
    else:
        return {}
    return dict.fromkeys((~finite).nonzero()[0].tolist(), "its label is missing or not finite")


def _box_causes(boxes: StoredBoxes, sizes: Ints) -> dict[int, str]:
    causes = {}
    for row, (height, width) in enumerate(sizes.tolist()):
        limits = np.array([width, height] * 2)
        own = boxes[row] * (limits if boxes.relative[row] else 1)
        has_area: Any = (own[:, 2:] > own[:, :2]).all(axis=1)
        inside = ((own >= -_BOX_SLACK) & (own <= limits + _BOX_SLACK)).all(axis=1)
        for bad in (~(has_area & inside)).nonzero()[0][:1].tolist():
            fault = f"leaves the image of {width} x {height}" if has_area[bad] else "has no area"
            causes[row] = f"its box ({', '.join(f'{side:g}' for side in own[bad])}) {fault}"
    return causes
