"""The getters for the current batch's labels, boxes, masks, names and sizes."""

import os
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from feedline._interface.engine import matrices
from feedline.compat.rocal._buffers import fill, filling
from feedline.compat.rocal._context import Context
from feedline.compat.rocal._flow import Objects

_Value = TypeVar("_Value")
Int32s = NDArray[np.int32]
Float32s = NDArray[np.float32]


class Metadata(Context):
    """A pipeline's getters. Geometry is the first output's, and arrays to fill hold int32."""

    def get_image_labels(self) -> Int32s:
        """Returns a label for each row, the padding included."""
        given = _present(self._current.inputs.labels, "a label for each image")
        labels = np.asarray(given if isinstance(given, tuple | np.ndarray) else [[]])
        if labels.ndim != 1 or not np.array_equal(labels, labels.astype(np.int32)):
            raise ValueError("the labels must be one 32-bit integer for each image; use fl.Loader")
        return labels.astype(np.int32)

    def get_one_hot_encoded_labels(self, array_ptr: Any, dest_device_type: Any = None) -> None:
        """Fills (batch size, classes). Label k is column k."""
        fill(array_ptr, self._one_hot(), dest_device_type, self._devices)

    def _one_hot(self) -> Int32s:
        labels = self.get_image_labels()
        classes = _present(self._graph.classes, "one-hot labels; call fn.one_hot")
        for row in ((labels < 0) | (labels >= classes)).nonzero()[0][:1]:
            raise ValueError(
                f"{self._current.inputs.names()[row] or 'a sample'} has the label {labels[row]}, "
                f"but one_hot's num_classes is {classes}, so labels run from 0 to {classes - 1}"
            )
        encoded: Int32s = (labels[:, None] == np.arange(classes)).astype(np.int32)
        return encoded

    def get_ascii_datas(self) -> list[list[NDArray[np.uint8]]]:
        """Returns each sample's bytes for each WebDataset component but the image."""
        return _present(self._current.inputs.components, "components")

    def get_bounding_box_labels(self) -> list[Int32s]:
        """Returns the labels of each image's boxes."""
        return self._objects.by_sample(self._objects.columns["labels"].astype(np.int32))

    def get_bounding_box_cords(self) -> list[Float32s]:
        """Returns each image's boxes as a flat array of left, top, right and bottom."""
        _present(self._current.objects, "boxes")
        reader, all_boxes = self._graph.reader, self._current.boxes(self._graph.boxes_are_fractions)
        if reader is not None and reader.gives_sizes:
            for boxes in all_boxes:
                boxes[:, 2:] -= boxes[:, :2]
        return [boxes.astype(np.float32).ravel() for boxes in all_boxes]

    def get_bounding_box_count(self) -> int:
        """Returns the number of boxes in the whole batch."""
        return len(self._objects.owners)

    def get_img_sizes(self, array: Any) -> None:
        """Fills in each image's original width and height."""
        fill(array, _present(self._current.original_sizes, "images")[:, ::-1].astype(np.int32))

    def get_roi_img_sizes(self, array: Any) -> None:
        """Fills in each image's width and height within its slot."""
        fill(array, _present(self._current.final_sizes, "images")[:, ::-1].astype(np.int32))

    def get_image_id(self, array: Any) -> None:
        """Fills in each image's id in the COCO file."""
        ids = _present(self._current.inputs.image_ids, "image ids, which only COCO has")
        if not np.array_equal(ids, ids.astype(np.int32)):
            raise ValueError(f"the image ids do not all fit in int32: {ids}")
        fill(array, ids.astype(np.int32))

    def get_image_name_length(self, idx: Any) -> int:
        """Fills in the length of each name in bytes, and returns their sum."""
        lengths = np.array([len(name) for name in self._encoded_names()], np.int32)
        fill(idx, lengths)
        return int(lengths.sum())

    def get_image_name(self, array_len: int) -> bytes:
        """Returns the base names of all images, joined without a separator."""
        joined = b"".join(self._encoded_names())
        if array_len != len(joined):
            raise ValueError(f"the names have {len(joined)} bytes, not {array_len}")
        return joined

    def get_mask_count(self, array: Any) -> int:
        """Fills in how many polygons each object has, and returns their sum."""
        counts = np.array([len(polygons) for polygons in self._polygons], np.int32)
        fill(array, counts)
        return int(counts.sum())

    def get_mask_coordinates(self, array_count: Any, array: Any) -> list[list[list[list[float]]]]:
        """Returns x, y, x, y and so on by image, object and polygon, and fills in their lengths.

        `array` is what get_mask_count has filled.
        """
        objects, outlines = self._objects, self._polygons
        if np.asarray(array).tolist() != [len(polygons) for polygons in outlines]:
            raise ValueError("array must be what get_mask_count gives for this batch")
        fill(array_count, np.array([points.size for own in outlines for points in own], np.int32))
        images: list[list[list[list[float]]]] = [[] for _ in range(objects.count)]
        for row, polygons in zip(objects.owners, outlines, strict=True):
            moved = (matrices.send(objects.maps[row, None], points[None]) for points in polygons)
            images[row].append([points.ravel().tolist() for points in moved])
        return images

    def get_pixelwise_labels(self) -> list[Int32s]:
        """Returns each image's class for every pixel, as (height, width). The background is 0."""
        return _present(self._current.class_maps, "class maps; pass pixelwise_masks=True")

    def get_encoded_boxes_and_lables(
        self, batch_size: int, num_anchors: int
    ) -> tuple[Int32s, Float32s]:
        """Returns box_encoder's labels as (batch size, anchors), and its boxes as a flat array."""
        labels, boxes = self._encoded()
        if labels.shape != (batch_size, num_anchors):
            raise ValueError(
                f"the batch size and anchors are {labels.shape}, not {(batch_size, num_anchors)}"
            )
        return labels, boxes.ravel()

    def copy_encoded_boxes_and_lables(self, bbox_array: Any, label_array: Any) -> None:
        """Copies box_encoder's boxes into a float32 array, and its labels into an int32 one."""
        labels, boxes = self._encoded()
        with (
            filling(bbox_array, boxes.shape, boxes.dtype) as box_memory,
            filling(label_array, labels.shape, labels.dtype) as label_memory,
        ):
            box_memory[...], label_memory[...] = boxes, labels

    def get_matched_indices(self) -> Int32s:
        """Returns box_iou_matcher's number for each image and anchor, as a flat array."""
        matches = _present(self._current.matches or None, "matches; call fn.box_iou_matcher")
        return np.concatenate(matches)

    def _encoded(self) -> tuple[Int32s, Float32s]:
        encoded = _present(self._current.encoded or None, "encoded boxes; call fn.box_encoder")
        labels, boxes = zip(*encoded, strict=True)
        return np.array(labels, np.int32), np.array(boxes, np.float32)

    def _encoded_names(self) -> list[bytes]:
        return [os.fsencode(name) for name in self._current.inputs.names()]

    @property
    def _objects(self) -> Objects:
        return _present(self._current.objects, "boxes")

    @property
    def _polygons(self) -> NDArray[Any]:
        return _present(self._objects.columns.get("polygons"), "polygons; pass masks=True")


def _present(value: _Value | None, what: str) -> _Value:
    if value is None:
        raise RuntimeError(f"this pipeline does not have {what}")
    return value
