"""Images with boxes, outlines or poses in YOLO's format."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from feedline import _checks
from feedline._arrays import pairs
from feedline._data.tensor_batch import as_tensors
from feedline._engine.executor import Executor
from feedline._errors import DataError
from feedline._fields.image import Image
from feedline._fields.inference import infer_schema
from feedline._fields.kind import Kind, each_row
from feedline._fields.objects import Keypoints, StoredBoxes
from feedline._fields.schema import Schema
from feedline._runtime import files
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.annotated import coco_masks
from feedline._sources.class_names import MOST_CLASSES
from feedline._sources.image_files import ClassNumbers
from feedline._sources.layouts.sidecars import Annotation, Sidecars, per_object
from feedline._sources.layouts.yolo_layout import YoloLayout, find_layout, pair_labels
from feedline._sources.splits import chosen_split, splits_in
from feedline._sources.text import lines_of
from feedline._types import Bytes, Floats, Ints, PathLike

# Boxes stand over the edge a little, but a number beyond these is no fraction of the image.
_LEAST, _MOST = -0.5, 1.5


class Yolo(Sidecars):
    """One split of a data set in YOLO's format. Batches unpack as `image, boxes, labels`.

    A line of a label file is a class with a box, an outline or a pose. An image without a label
    file has no objects. If the description has `kpt_shape`, there is a field `keypoints`.

    Args:
        path: a data.yaml as Ultralytics and Roboflow write it, Darknet's .data file, or a folder.
        split: such as "train"; "val" also finds "valid". It may be left out if there is only one.
        masks: adds `masks`, a uint8 plane of 0 and 1 for each object, from its outline.
        classes: the name of each label. If the data has names too, they are matched by name.
        flip_pairs: the keypoints that a flip swaps, by position, in place of `flip_idx`.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    def __init__(
        self,
        path: PathLike,
        split: str | None = None,
        *,
        masks: bool = False,
        classes: Iterable[str] | None = None,
        flip_pairs: Sequence[Sequence[int]] | None = None,
    ) -> None:
        location = files.locate("path", path)
        layout = find_layout(location)
        split = chosen_split(layout.splits, split, location, "Yolo")
        if not (images := layout.images(split)):
            raise DataError(f"its split {split!r} has no images", layout.file)
        sidecars, self._strays = pair_labels(images)
        if splits_in(split) != {"test"}:
            _require_labels(images, sidecars, in_each_folder=bool(layout.listed))
        self._own_names, self._count = layout.names, len(layout.names) or layout.count
        self._numbers = None if classes is None else ClassNumbers(classes)
        super().__init__(images, sidecars, self._numbers.names if self._numbers else layout.names)
        self._count = self._count or len(self.classes)
        self._pose = _pose_shape(layout)
        declared: dict[str, Kind] = {"image": Image()}
        if self._pose:
            declared["keypoints"] = _keypoints(layout, self._pose[0], flip_pairs)
        elif flip_pairs is not None:
            raise ValueError("flip_pairs needs a description with `kpt_shape`")
        if _checks.boolean("masks", masks):
            if self._pose:
                raise DataError("it has poses, and so no outlines for masks=True", layout.file)
            _checks.import_extra("pycocotools.mask", "coco")
        fields = ["image", "boxes", "labels", *["keypoints"] * bool(self._pose), *["masks"] * masks]
        self.schema = infer_schema(dict.fromkeys(fields), declared, fields[:3])

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        found = self._annotations(indices, workers)
        images, sizes = Ranges.of_files(self._images, indices), None
        fields: dict[str, Any] = {"image": images}
        if "masks" in self.schema or self._pose:
            headers = Executor(Schema({"image": Image()})).open(fields, len(indices), workers)
            sizes = pairs(headers.heights, headers.widths)
            rows = list(zip(found, sizes.tolist(), strict=True))
            if self._pose:
                points = [each["keypoints"] * (wide, high, 1) for each, (high, wide) in rows]
                fields["keypoints"] = per_object(points)
            else:
                fields["masks"] = as_tensors(each_row("masks", lambda row: _masks(*row), rows))
        counts = np.array([len(each["labels"]) for each in found])
        corners = [box for each in found for box in each["boxes"]]
        fields["boxes"] = StoredBoxes.of(corners, counts, relative=True, drawn_on=sizes)
        fields["labels"] = per_object([each["labels"] for each in found])
        return fields

    def _parse(self, data: bytes | None, file: str) -> Annotation:
        labels, boxes, rests = [], [], []
        for number, line in enumerate(lines_of(data, file) if data else (), 1):
            if words := line.partition("#")[0].replace("\x1a", "").split():
                try:
                    label, *values = map(_number, words)
                    box, rest = self._shape(values)
                    labels.append(self._label(label))
                except ValueError as error:
                    raise DataError(str(error), file, line=number) from None
                boxes.append(box)
                rests.append(rest)
        found: Annotation = {"labels": np.array(labels, np.int64), "boxes": boxes}
        if self._pose:
            return found | {"keypoints": _points(rests, *self._pose)}
        return found | {"outlines": rests}

    def _label(self, value: float) -> int:
        """The label for a line's class number. Raises ValueError."""
        count = self._count or MOST_CLASSES
        if value % 1 or not 0 <= value < count:
            raise ValueError(f"its class is {value:g}, but classes go from 0 to {count - 1}")
        if not (self._numbers and self._own_names):
            return int(value)
        if (label := self._numbers.get(name := self._own_names[int(value)])) is None:
            raise ValueError(f"its class {name!r} is not in `classes`")
        return label

    def _shape(self, values: list[float]) -> tuple[tuple[float, ...], list[float]]:
        """The corners of the box, and the numbers of the outline or the pose."""
        count = len(values)
        if self._pose:
            if count != (wanted := 4 + math.prod(self._pose)):
                raise ValueError(f"it has {count} numbers after the class; a pose has {wanted}")
        elif count != 4 and (count < 6 or count % 2):
            raise ValueError(
                f"it has {count} numbers after the class; a box has 4, an outline has x and y of "
                "3 points or more, and a pose needs `kpt_shape` in data.yaml"
            )
        places = values
        if self._pose:
            seen = _points([values[4:]], *self._pose)[0, :, :2]
            places = values[:4] + seen.ravel().tolist()
        if min(places) < _LEAST or max(places) > _MOST:
            raise ValueError(
                f"it has {max(places, key=abs):g}, but positions must be fractions of the image"
            )
        if count > 4 and not self._pose:
            xs, ys = values[::2], values[1::2]
            return (min(xs), min(ys), max(xs), max(ys)), values
        x, y, width, height = values[:4]
        if width < 0 or height < 0:
            raise ValueError("its box has a negative width or height")
        return (x - width / 2, y - height / 2, x + width / 2, y + height / 2), values[4:]

    def _unpaired(self) -> Iterator[DataError]:
        return (DataError("this label file has no image", file) for file in self._strays)


def _require_labels(images: list[str], sidecars: list[str], in_each_folder: bool) -> None:
    """Raises DataError if no image has a label file, or with `in_each_folder` if a folder has none.

    Only a data.yaml can say that a whole folder is background, and not something else.
    """
    folders = [image.rpartition("/")[0] for image in images]
    labelled = set(itertools.compress(folders, sidecars))
    if not labelled or (in_each_folder and len(labelled) < len(set(folders))):
        remedy = "; if they have no objects, name the folder in a data.yaml" * bool(labelled)
        raise DataError(
            f"none of the images has a label file, in a folder `labels` or beside it{remedy}",
            next(folder for folder in folders if folder not in labelled),
        )


def _number(word: str) -> float:
    try:
        if math.isfinite(value := float(word)) and "_" not in word:
            return value
    except ValueError:
        pass
    raise ValueError(f"{word[:40]!r} is not a number; a line is like `0 0.5 0.5 0.25 0.1`")


def _points(rows: list[list[float]], count: int, width: int) -> Floats:
    """The keypoints as x, y and visibility.

    Without visibility, (0, 0) or less is an absent point.
    """
    points = np.array(rows, np.float64).reshape(len(rows), count, width)
    if width == 2:
        seen = (points >= 0).all(axis=2) & points.any(axis=2)
        points = np.dstack([points, 2 * seen])
    return np.where(points[..., 2:] > 0, points, 0)


def _masks(annotation: Annotation, size: list[int]) -> Bytes:
    masks = np.zeros((len(annotation["outlines"]), *size), np.uint8)
    for outline, mask in zip(annotation["outlines"], masks, strict=True):
        coco_masks.draw([np.reshape(outline, (-1, 2)) * size[::-1]], mask)
    return masks


def _whole_numbers(layout: YoloLayout, key: str) -> list[int]:
    values = layout.settings.get(key) or []
    if not isinstance(values, list) or not all(
        isinstance(v, str) and v.isdecimal() for v in values
    ):
        raise DataError(f"`{key}` must be a list of whole numbers", layout.file)
    return list(map(int, values))


def _pose_shape(layout: YoloLayout) -> tuple[int, int] | None:
    """The number of keypoints and of values for each, or None if there are no poses."""
    if not (shape := _whole_numbers(layout, "kpt_shape")):
        return None
    if shape[1:] not in ([2], [3]) or not shape[0]:
        raise DataError("`kpt_shape` must be like [17, 3] or [17, 2]", layout.file)
    return shape[0], shape[1]


def _keypoints(layout: YoloLayout, count: int, given: Sequence[Sequence[int]] | None) -> Keypoints:
    if given is not None:
        return Keypoints(flip_pairs=given)
    if not (partners := _whole_numbers(layout, "flip_idx")):
        return Keypoints(
            _doubt="a flip must swap left and right keypoints, but the description has no "
            "`flip_idx`; give Yolo flip_pairs=[(1, 2), ...], or flip_pairs=[] if none has a side"
        )
    is_whole = sorted(partners) == list(range(count))
    if not is_whole or any(partners[other] != at for at, other in enumerate(partners)):
        raise DataError(f"`flip_idx` must give each of {count} points its partner", layout.file)
    return Keypoints(flip_pairs=[(at, other) for at, other in enumerate(partners) if at < other])
