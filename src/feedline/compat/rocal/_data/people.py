"""The people of a COCO keypoint file, as samples for pose estimation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import DataError, Image, Keypoints, Location, Schema, Source
from feedline._interface.engine import Images, Points, Workers
from feedline._interface.support import Ints, PathLike
from feedline.compat.rocal._batches import Inputs, Result
from feedline.compat.rocal._data.coco import PlainCoco
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._flow import Objects

# HRNet's conventions: a scale counts in units of 200 pixels, and has a margin around the box.
_PIXELS_PER_UNIT, _MARGIN = 200, 1.25


class JointsData(NamedTuple):
    """rocAL's RocalJointsData: one person for each sample, in pixels of the first output.

    Attributes:
        center_batch, scale_batch: the middle of the person's box as (x, y); and its width and
            height over 200, widened to the pose's aspect ratio and then by a quarter.
        joints_batch, joints_visibility_batch: of shape (batch size, joints, 2).
        score_batch: 1, or 0 if a crop has removed the person, whose numbers are then all 0.
        rotation_batch: 0.
    """

    image_id_batch: Ints | None
    annotation_id_batch: Ints
    image_path_batch: list[str]
    center_batch: NDArray[np.float32]
    scale_batch: NDArray[np.float32]
    joints_batch: NDArray[np.float32]
    joints_visibility_batch: NDArray[np.float32]
    score_batch: NDArray[np.float32]
    rotation_batch: NDArray[np.float32]


class _PersonImages(Source):
    """The image of each annotated person."""

    schema = Schema({"image": Image()})

    def __init__(self, coco: PlainCoco, images: Ints) -> None:
        self._coco, self._images = coco, images
        self._keys = [coco.keys[image] for image in images.tolist()]

    def __len__(self) -> int:
        return len(self._images)

    @property
    def keys(self) -> list[str]:
        return self._keys

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return self._coco.read(self._images[indices], workers)

    def locate(self, index: int) -> Location:
        return self._coco.locate(int(self._images[index]))


class People(Dataset):
    """One sample for each annotation that has a labelled keypoint and is no crowd."""

    has_boxes = True

    def __init__(self, annotations: PathLike, root: PathLike, channels: int) -> None:
        coco = PlainCoco(root, annotations, keypoints=True, crowds=False, empty=False)
        self._index = index = coco._index
        self._rows = index["keypoints"][..., 2].any(axis=1).nonzero()[0]
        if not len(self._rows):
            raise DataError("none of its annotations has a labelled keypoint", annotations)
        kind = coco.schema["keypoints"]
        assert isinstance(kind, Keypoints)
        self._points = Points(tuple((left, right) for left, right in kind.flip_pairs), kind._doubt)
        images = index["starts"].searchsorted(self._rows, side="right") - 1
        super().__init__(_PersonImages(coco, images), channels)

    def _describe(
        self,
        inputs: Inputs,
        images: Images,
        fields: Mapping[str, Any],
        indices: Ints,
        workers: Workers,
    ) -> None:
        index, rows = self._index, self._rows[indices]
        boxes = index["boxes"][rows].astype(np.float64)
        # As in HRNet, right and bottom are the last pixel, and the box lies within the image.
        limits = np.stack([images.widths, images.heights], axis=1) - 1
        corners = boxes[:, :2].clip(0, limits)
        ends = np.minimum(corners + (boxes[:, 2:] - boxes[:, :2] - 1).clip(0), limits)
        inputs.objects = Objects(
            list(np.hstack([corners, ends])[:, None]),
            labels=index["labels"][rows],
            keypoints=index["keypoints"][rows].astype(np.float64),
        )
        inputs.objects.points = {"keypoints": self._points}
        inputs.annotation_ids = index["annotation_ids"][rows]
        if isinstance(fields["image_id"], np.ndarray):
            inputs.image_ids = fields["image_id"]


def joints_data(result: Result, aspect_ratio: float | None) -> JointsData:
    """Describes a batch's people. `aspect_ratio` is the pose's width over its height."""
    inputs, objects = result.inputs, result.objects
    assert objects is not None and inputs.annotation_ids is not None

    def for_all_rows(values: NDArray[Any]) -> NDArray[np.float32]:
        rows = np.zeros((objects.count, *values.shape[1:]), np.float32)
        rows[objects.owners] = values
        return rows

    boxes, points = objects.boxes, objects.columns["keypoints"]
    sides = boxes[:, 2:] - boxes[:, :2]
    if aspect_ratio is not None:
        sides = np.maximum(sides, sides[:, ::-1] * [aspect_ratio, 1 / aspect_ratio])
    return JointsData(
        inputs.image_ids,
        inputs.annotation_ids,
        inputs.names(),
        for_all_rows((boxes[:, :2] + boxes[:, 2:]) / 2),
        for_all_rows(sides * _MARGIN / _PIXELS_PER_UNIT),
        for_all_rows(points[..., :2]),
        for_all_rows(points[..., [2, 2]].clip(max=1)),
        for_all_rows(np.ones(len(boxes))),
        np.zeros(objects.count, np.float32),
    )
