"""COCO's boxes and polygons."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline import BadSamples, Coco
from feedline._interface.engine import Images, Workers
from feedline._interface.formats import from_json
from feedline._interface.support import Bools, Floats, Ints, PathLike
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._flow import Objects


class _Outlined(Coco):
    """Gives each object's polygons in place of a mask that is drawn from them."""

    _as_written = True

    def _masks(self, indices: Ints, workers: Workers) -> Any:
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
    has_boxes = True

    def __init__(
        self,
        annotations: PathLike,
        masks: bool,
        renumbers: bool,
        groups_by_shape: bool,
        root: PathLike,
        channels: int,
    ) -> None:
        self._coco = _Outlined(
            root, annotations, masks=masks, crowds=not masks, empty=False, remap=renumbers
        )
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

    def _describe(self, inputs: Inputs, images: Images, fields: Mapping[str, Any]) -> None:
        labels = np.concatenate(list(fields["labels"]))
        columns = {"labels": labels if self._numbers is None else self._numbers[labels]}
        if "masks" in fields:
            columns["polygons"] = fields["masks"]
        boxes = fields["boxes"]
        inputs.objects = objects = Objects(
            np.split(boxes.corners, boxes.counts.cumsum()[:-1]), **columns
        )
        if "masks" in fields:
            # With masks, rocAL's right and bottom are the last pixel, not the one after it.
            objects.boxes[:, 2:] = np.maximum(objects.boxes[:, 2:] - 1, objects.boxes[:, :2])
        if isinstance(fields["image_id"], np.ndarray):
            inputs.image_ids = fields["image_id"]


def _polygons(stored: Any) -> list[Floats]:
    outline = from_json(stored) or []
    return [np.array(polygon, np.float64).reshape(-1, 2) for polygon in outline]
