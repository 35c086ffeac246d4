"""Boxes, keypoints and masks, which follow the geometry of their images."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._plan import matrices
from feedline._plan.columns import Rows
from feedline._plan.track import Track
from feedline._types import Bools, Bytes, Floats, Ints

# Fields that have an entry for each object of each sample.
OBJECT_FIELDS = ("boxes", "labels", "iscrowd", "annotation_ids", "extras", "keypoints")
# One mask for each object, and one for each sample.
MASK_FIELDS = ("masks", "segmentation")
# For each sample, whether its boxes are fractions of its size, and the size on record.
RELATIVE_BOXES, ANNOTATED_SIZE = "_relative_boxes", "_annotated_size"
# For each sample, the keypoint that takes the place of each in a mirror image.
MIRRORED_KEYPOINTS = "_mirrored_keypoints"
# For each object, where its mask starts in memory.
MASK_OFFSETS = "_mask_offsets"

_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])


@dataclass(frozen=True)
class Masks:
    """Planes of bytes, as large as their images once were, and the steps that they have to go."""

    memory: Bytes
    heights: Ints
    widths: Ints
    track: Track

    @classmethod
    def of_size(cls, memory: Bytes, heights: Ints, widths: Ints) -> "Masks":
        return cls(memory, heights, widths, Track(heights, widths))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Masks":
        return Masks(self.memory, self.heights, self.widths, copy.deepcopy(self.track, memo))


@dataclass
class Annotations:
    """The objects of all samples in one list, in the order of their rows."""

    count: int
    owners: Ints
    columns: dict[str, NDArray[Any]]
    masks: Masks | None
    segmentation: Masks | None
    mirrored_keypoints: Ints | None = None

    @property
    def counts(self) -> Ints:
        """Of each row's objects."""
        return np.bincount(self.owners, minlength=self.count)

    def delivered(self, name: str) -> NDArray[Any]:
        """A column as the user gets it. Positions are worked on in float64."""
        column = self.columns[name]
        is_position = name in ("boxes", "keypoints") and column.dtype == np.float64
        return column.astype(np.float32) if is_position else column

    def tracks(self, segmentation_fill: int = 0) -> list[tuple[Track, int]]:
        """The steps of each kind of mask, with the value that it has outside the image."""
        kinds = [(self.masks, 0), (self.segmentation, segmentation_fill)]
        return [(masks.track, fill) for masks, fill in kinds if masks is not None]

    def objects_of(self, rows: Rows) -> tuple[Ints, Ints]:
        """The objects in some rows, and for each its row's position among them."""
        if isinstance(rows, slice):
            return np.arange(len(self.owners)), self.owners
        positions = np.full(self.count, -1)
        positions[rows] = np.arange(len(rows))
        objects = (positions[self.owners] >= 0).nonzero()[0]
        return objects, positions[self.owners[objects]]

    def remove(self, objects: Ints) -> None:
        kept = np.full(len(self.owners), True)
        kept[objects] = False
        self.owners = self.owners[kept]
        self.columns = {name: column[kept] for name, column in self.columns.items()}

    def move(self, rows: Rows, maps: Floats, heights: Ints, widths: Ints) -> None:
        """Sends the rows' objects through their maps, into images of the given size."""
        objects, owners = self.objects_of(rows)
        if not len(objects):
            return
        own, limits = maps[owners], np.stack([widths, heights], axis=1)[owners, None]
        if "boxes" in self.columns:
            boxes = self.columns["boxes"]
            boxes[objects] = _moved_boxes(boxes[objects], own, limits)
        if "keypoints" in self.columns:
            mirrors: Bools = (np.linalg.det(maps) < 0)[owners]
            self._move_keypoints(objects, own, limits, objects[mirrors])

    def _move_keypoints(self, objects: Ints, maps: Floats, limits: Ints, mirrored: Ints) -> None:
        keypoints = self.columns["keypoints"]
        points = keypoints[objects]
        points[..., :2] = places = matrices.send(maps, points[..., :2])
        # COCO's convention for a point that is not in the picture.
        points[((places < 0) | (places > limits)).any(axis=-1) | (points[..., 2] == 0)] = 0
        keypoints[objects] = points
        if self.mirrored_keypoints is not None:
            swaps = self.mirrored_keypoints[self.owners[mirrored]]
            keypoints[mirrored] = keypoints[mirrored[:, None], swaps]


def _moved_boxes(boxes: Floats, maps: Floats, limits: Ints) -> Floats:
    corners = np.clip(matrices.send(maps, boxes[:, _CORNERS]), 0, limits)
    moved: Floats = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
    # A crop flattens a box that it misses, and a rotation must not bring that back to life.
    flat = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1) & (moved[:, 2:] > moved[:, :2]).all(axis=1)
    moved[flat, 2:] = moved[flat, :2]
    return moved
