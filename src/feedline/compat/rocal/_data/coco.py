"""COCO's boxes, polygons and class maps."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import BadSamples, Coco
from feedline._interface.engine import Images, Workers
from feedline._interface.formats import from_json
from feedline._interface.support import Bools, Bytes, Floats, Ints, PathLike
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._flow import Objects
from feedline.compat.rocal._graph import Arrays


class PlainCoco(Coco):
    """Takes boxes and categories as they are written, and draws no masks."""

    _as_written = True

    def _masks(self, indices: Ints, workers: Workers) -> Any:
        return None

    def planes(self, indices: Ints, workers: Workers) -> list[Bytes]:
        """Returns for each image a mask of 0 and 1 for each of its objects."""
        return list(super()._masks(indices, workers))

    def polygons(self, indices: Ints) -> NDArray[Any]:
        """Returns each object's list of polygons, for the objects of all these images."""
        index, outlines, causes = self._index, [], {}
        for row, sample in enumerate(indices.tolist()):
            first = index["starts"][sample]
            starts = index["outline_starts"][first : first + index["counts"][sample] + 1]
            try:
                outlines += [
                    _polygons(index["outlines"][a:b]) for a, b in itertools.pairwise(starts)
                ]
            except (TypeError, ValueError):
                causes[row] = "an object's segmentation is not a list of polygons"
        if causes:
            raise BadSamples(causes)
        return np.fromiter(outlines, object, len(outlines))


class Annotated(Dataset):
    """The images of a COCO file that have objects."""

    has_boxes = True

    def __init__(
        self,
        annotations: PathLike,
        polygons: bool,
        class_maps: bool,
        renumbers: bool,
        groups_by_shape: bool,
        root: PathLike,
        channels: int,
    ) -> None:
        self._coco = PlainCoco(
            root,
            annotations,
            masks=polygons or class_maps,
            crowds=not polygons,
            empty=False,
            remap=renumbers,
        )
        self._has_polygons, self._has_class_maps = polygons, class_maps
        super().__init__(self._coco, channels)
        self.groups_by_shape = groups_by_shape
        # Coco numbers the categories from 0 by their ids, and rocAL from 1 as the file lists them.
        listed = self._coco._index["category_ids"]
        self._numbers = np.unique(listed, return_index=True)[1] + 1 if renumbers else None

    @functools.cached_property
    def is_upright(self) -> Bools:
        stated = self._coco._index["sizes"]
        sizes = stated if stated.all() else self.sizes
        upright: Bools = sizes[:, 0] > sizes[:, 1]
        return upright

    def _describe(
        self,
        inputs: Inputs,
        images: Images,
        fields: Mapping[str, Any],
        indices: Ints,
        workers: Workers,
    ) -> None:
        labels = np.concatenate(list(fields["labels"]))
        columns = {"labels": labels if self._numbers is None else self._numbers[labels]}
        if self._has_polygons:
            columns["polygons"] = self._coco.polygons(indices)
        boxes = fields["boxes"]
        inputs.objects = objects = Objects(
            np.split(boxes.corners, boxes.counts.cumsum()[:-1]), **columns
        )
        if self._has_class_maps:
            planes = self._coco.planes(indices, workers)
            inputs.class_maps = _class_maps(planes, objects.by_sample(columns["labels"]), images)
        if self._has_polygons:
            # With polygons, rocAL's right and bottom are the last pixel, not the one after it.
            objects.boxes[:, 2:] = np.maximum(objects.boxes[:, 2:] - 1, objects.boxes[:, :2])
        if isinstance(fields["image_id"], np.ndarray):
            inputs.image_ids = fields["image_id"]


def _polygons(stored: Any) -> list[Floats]:
    outline = from_json(stored) or []
    return [np.array(polygon, np.float64).reshape(-1, 2) for polygon in outline]


def _class_maps(planes: list[Bytes], labels: Arrays, images: Images) -> Arrays:
    """Paints each image's objects with their labels. Where they overlap, the highest wins."""
    sizes = zip(images.heights.tolist(), images.widths.tolist(), strict=True)
    causes = {
        row: f"it has the (height, width) {size}, but its annotations say {own.shape[1:]}"
        for row, (own, size) in enumerate(zip(planes, sizes, strict=True))
        if own.shape[1:] != size
    }
    if causes:
        raise BadSamples(causes)
    class_maps = [np.zeros(own.shape[1:], np.int32) for own in planes]
    for class_map, own, classes in zip(class_maps, planes, labels, strict=True):
        for number in classes.argsort().tolist():
            np.copyto(class_map, classes[number], where=own[number].view(bool))
    return class_maps
