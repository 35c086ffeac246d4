"""Caffe's and Caffe2's LMDB databases."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from feedline import LMDB, DataError
from feedline._interface.engine import Images, Workers
from feedline._interface.support import Ints, PathLike
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._flow import Objects


class CaffeRecords(Dataset):
    """The records of a database, with a label each or with boxes."""

    def __init__(
        self,
        layout: Literal["caffe", "caffe2"],
        detection: bool,
        channel_order: Literal["BGR", "RGB"] | None,
        path: PathLike,
        channels: int,
    ) -> None:
        # Boxes in pixels come from rocAL's converters, which store sizes as xmax and ymax.
        source = LMDB(path, channel_order=channel_order, box_format="xywh")
        if source.layout != layout:
            is_caffe = source.layout.startswith("caffe")
            remedy = f"fn.readers.{source.layout}" if is_caffe else "fl.LMDB"
            raise DataError(f"its records are not {layout.title()}'s; read it with {remedy}", path)
        if "image" not in source.schema:
            raise DataError("it holds arrays of numbers, and no images; read it with fl.LMDB", path)
        if ("boxes" in source.schema) != detection:
            found = "no boxes" if detection else "boxes"
            raise DataError(f"its records have {found}; pass bbox={not detection}", path)
        super().__init__(source, channels)
        self.has_boxes = detection

    def _describe(
        self,
        inputs: Inputs,
        images: Images,
        fields: Mapping[str, Any],
        indices: Ints,
        workers: Workers,
    ) -> None:
        if self.has_boxes:
            boxes = fields["boxes"]
            sizes = np.tile(np.stack([images.widths, images.heights], axis=1), 2)
            units = np.where(boxes.relative[:, None], sizes, 1).repeat(boxes.counts, axis=0)
            inputs.objects = Objects(
                np.split(boxes.corners * units, boxes.counts.cumsum()[:-1]),
                labels=np.concatenate(list(fields["labels"])),
            )
