"""MXNet's detection labels.

A label is [header width, object width, the rest of the header, object, object, ...]. An object is
[class, x1, y1, x2, y2, any extras], with its corners in fractions of the image's size.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._data.ragged import grouped, spans
from feedline._fields.image import Image
from feedline._fields.inference import infer_schema
from feedline._fields.objects import StoredBoxes
from feedline._sources.labels import typed_labels
from feedline._types import Bools, Ints

_LEAST_OBJECT_WIDTH = 5
NOT_A_DETECTION_LABEL = (
    "its label is not [header width, object width, ..., class, x1, y1, x2, y2, ...] with the same "
    "object width as the first record; read the file without detection=True"
)


def is_detection_label(values: NDArray[Any], starts: Ints, counts: Ints) -> Bools:
    """For each record, whose label is `counts` values from `starts` on."""
    fields = values[np.minimum([starts, starts + 1], len(values) - 1)]
    whole = (fields == np.trunc(fields)) & (fields >= 0) & (fields < 2**30)
    header, width = np.where(whole, fields, 0).astype(np.int64)
    fits: Bools = (header >= 2) & (header <= counts) & (width >= _LEAST_OBJECT_WIDTH)
    fits &= (width == width[0]) & ((counts - header) % np.maximum(width, 1) == 0)
    return fits


class DetectionLabels:
    """Objects without an area are left out: they stand in for none."""

    def __init__(self, values: NDArray[Any], starts: Ints, counts: Ints) -> None:
        header, width = values[starts].astype(np.int64), int(values[starts[0] + 1])
        objects = values[spans(starts + header, counts - header)].reshape(-1, width)
        owners = np.repeat(np.arange(len(starts)), (counts - header) // width)
        real = (objects[:, 3:5] > objects[:, 1:3]).all(axis=1)
        objects = objects[real]
        self._counts = np.bincount(owners[real], minlength=len(starts))
        self._starts = self._counts.cumsum() - self._counts
        self._columns = {"boxes": objects[:, 1:5], "labels": typed_labels(objects[:, 0])}
        if width > _LEAST_OBJECT_WIDTH:
            self._columns["extras"] = objects[:, _LEAST_OBJECT_WIDTH:]
        names = dict.fromkeys(["image", *self._columns])
        self.schema = infer_schema(names, {"image": Image()}, ("image", "boxes", "labels"))

    def fields(self, indices: Ints) -> dict[str, Any]:
        counts = self._counts[indices]
        objects = spans(self._starts[indices], counts)
        fields = {name: grouped(column[objects], counts) for name, column in self._columns.items()}
        return fields | {"boxes": StoredBoxes.of(self._columns["boxes"][objects], counts, True)}
