"""Boxes, keypoints and whatever else each object has, which follow the geometry of the images."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._plan import matrices
from feedline._plan.columns import Rows
from feedline._types import Bools, Floats, Ints

_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])


class Points(NamedTuple):
    """How a column of keypoints moves."""

    # The pairs that change places in a mirror image; and why those are not certain, or "".
    flip_pairs: tuple[tuple[int, int], ...] = ()
    doubt: str = ""
    # Whether each sample has one list of points, which are the table's rows, and no objects.
    single: bool = False


class BoxFormat(NamedTuple):
    """How boxes are delivered: "xyxy", "xywh" or "cxcywh", in pixels or as fractions."""

    name: str
    relative: bool


@dataclass
class Objects:
    """A table with the objects of all samples of a batch, in the order of their rows.

    Attributes:
        owners: each object's row of the batch.
        columns: by field, an entry for each object.
        boxes_name: the column that has boxes, if one does.
        points: the columns that have keypoints.
        box_format: what the boxes become as they are delivered, if they do not stay as they are.
    """

    count: int
    owners: Ints
    columns: dict[str, NDArray[Any]]
    boxes_name: str | None = None
    points: dict[str, Points] = field(default_factory=dict)
    box_format: BoxFormat | None = None

    @property
    def boxes(self) -> Floats:
        """Each object's x1, y1, x2, y2, in pixels. They may be edited in place."""
        assert self.boxes_name is not None
        return self.columns[self.boxes_name]

    @property
    def counts(self) -> Ints:
        """Each row's number of objects."""
        return np.bincount(self.owners, minlength=self.count)

    def delivered(self, name: str) -> NDArray[Any]:
        """Returns a column as the user gets it. Positions have been float64 until then."""
        column = self.columns[name]
        is_position = name == self.boxes_name or name in self.points
        return column.astype(np.float32) if is_position and column.dtype == np.float64 else column

    def is_among(self, names: Collection[str]) -> bool:
        """Whether any of its columns has one of these names."""
        return not self.columns.keys().isdisjoint(names)

    def convert_boxes(self, sizes: tuple[Ints, Ints] | None) -> None:
        """Puts the boxes into their `box_format`. The sizes are the heights and the widths."""
        assert self.box_format is not None
        boxes, (name, relative) = self.boxes, self.box_format
        if name != "xyxy":
            boxes[:, 2:] -= boxes[:, :2]
        if name == "cxcywh":
            boxes[:, :2] += boxes[:, 2:] / 2
        if relative:
            if sizes is None:
                raise ValueError(f"{self.boxes_name} can be relative only to a picture")
            boxes /= np.stack(sizes[::-1] * 2, axis=1)[self.owners]

    def require_unconverted(self, reader: str) -> None:
        """Refuses a user's function that would expect the boxes in their final format."""
        if self.box_format is not None:
            raise ValueError(
                f"{reader} would get {self.boxes_name} as corners in pixels, since they are "
                "converted only as they are delivered; put it before ConvertBoundingBoxFormat"
            )

    def extend(self, others: "Objects", rows: Ints) -> None:
        """Gives row `rows[i]` the objects of the other table's row i, after its own."""
        owners = np.concatenate([self.owners, rows[others.owners]])
        order = owners.argsort(kind="stable")
        for name, own in self.columns.items():
            # An empty column has lost its type and its other axes.
            parts = [part for part in (own, others.columns[name]) if len(part)]
            self.columns[name] = np.concatenate(parts or [own])[order]
        self.owners = owners[order]

    def objects_of(self, rows: Rows) -> tuple[Ints, Ints]:
        """Returns the objects in some rows, and for each its row's position among those."""
        if isinstance(rows, slice):
            return np.arange(len(self.owners)), self.owners
        positions = np.full(self.count, -1)
        positions[rows] = np.arange(len(rows))
        objects = (positions[self.owners] >= 0).nonzero()[0]
        return objects, positions[self.owners[objects]]

    def remove(self, objects: Ints) -> None:
        """Takes objects out of every column."""
        kept = np.full(len(self.owners), True)
        kept[objects] = False
        self.owners = self.owners[kept]
        self.columns = {name: column[kept] for name, column in self.columns.items()}

    def move(
        self,
        rows: Rows,
        maps: Floats,
        heights: Ints,
        widths: Ints,
        only: tuple[str, ...] | None = None,
    ) -> None:
        """Sends the rows' objects through their maps, into images of the given size."""
        objects, owners = self.objects_of(rows)
        if not len(objects):
            return
        own, limits = maps[owners], np.stack([widths, heights], axis=1)[owners, None]
        if self.boxes_name and (only is None or self.boxes_name in only):
            self.boxes[objects] = moved_boxes(self.boxes[objects], own, limits)
        for name, points in self.points.items():
            if only is None or name in only:
                column = self.columns[name]
                column[objects] = _moved_points(column[objects], own, limits)
                mirrored: Bools = np.linalg.det(own) < 0
                if points.doubt and mirrored.any():
                    raise DataError(points.doubt)
                if points.flip_pairs:
                    self._swap(column, objects[mirrored], points)

    def _swap(self, column: Floats, objects: Ints, points: Points) -> None:
        pairs = np.array(points.flip_pairs)
        if points.single:  # each point is a row of the table
            starts = self.owners.searchsorted(np.unique(self.owners[objects]))[:, None, None]
            column[starts + pairs] = column[starts + pairs[:, ::-1]]
        else:
            column[objects[:, None, None], pairs] = column[objects[:, None, None], pairs[:, ::-1]]


def _moved_points(points: Floats, maps: Floats, limits: Ints) -> Floats:
    points[..., :2] = matrices.send(maps, points[..., :2])
    clear_absent(points, limits)
    return points


def clear_absent(points: NDArray[Any], limits: Any) -> None:
    """Zeroes the keypoints that are unlabelled or past the limits of x and y, as COCO does.

    Points without a visibility stay as they are.
    """
    if points.shape[-1] == 3:
        places = points[..., :2]
        points[((places < 0) | (places > limits)).any(axis=-1) | (points[..., 2] == 0)] = 0


def moved_boxes(boxes: Floats, maps: Floats, limits: Ints) -> Floats:
    """Returns the upright boxes around the mapped corners, within the limits of x and y."""
    corners = np.clip(matrices.send(maps, boxes[:, _CORNERS]), 0, limits)
    moved: Floats = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
    # A crop flattens a box that it misses, and a rotation must not bring that back to life.
    flat = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1) & (moved[:, 2:] > moved[:, :2]).all(axis=1)
    moved[flat, 2:] = moved[flat, :2]
    return moved
