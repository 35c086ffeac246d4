"""Images with boxes, masks and keypoints in COCO's format."""

import functools
import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from feedline import _checks
from feedline._codecs.options import MAX_PIXELS, Undecodable
from feedline._data.ragged import grouped, spans
from feedline._data.tensor_batch import TensorBatch
from feedline._errors import BadSamples, DataError, Location, MissingFileError
from feedline._fields.image import Image
from feedline._fields.inference import infer_schema
from feedline._fields.kind import Kind
from feedline._fields.objects import Keypoints, StoredBoxes
from feedline._fields.values import Stored
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import cached_index, from_json
from feedline._runtime.ranges import FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.annotated import coco_categories, coco_index, coco_masks, sides
from feedline._sources.annotated.coco_boxes import BoxFormat, Rotation
from feedline._sources.base import Source
from feedline._sources.class_names import in_label_order
from feedline._sources.image_folder import images_by_class
from feedline._sources.spelling import as_on_disk
from feedline._types import Ints, PathLike

_OBJECT_COLUMNS = ("labels", "iscrowd", "annotation_ids", "keypoints")


class Coco(Source):
    """The images that a COCO file lists, in its order. Batches unpack as `image, boxes, labels`.

    Further fields are `image_id`, and for each object `iscrowd` and `annotation_ids`. Without
    `annotations` it is the images in the folder, and unpacks as `image, segmentation`.

    Args:
        images: the folder in which the images' file names start.
        annotations: the JSON file.
        masks: adds `masks`, a uint8 plane of 0 and 1 for each object.
        keypoints: adds `keypoints`, as x, y and visibility. A flip swaps those whose names differ
            only in their side.
        flip_pairs: the keypoints that a flip swaps, by name or position, if the names do not tell.
        segmentation: a folder with a PNG of class numbers for each image, under the same name.
        crowds: False leaves out the objects marked `iscrowd`.
        empty: False leaves out the images that have no objects.
        remap: numbers the categories without gaps, in the order of their ids: from 0 for True, or
            from the given number. By default a label is the category's id.
        classes: the name of each label, such as the training source's `classes`. Categories are
            then matched by name.
        box_format: what "bbox" holds. COCO's "xywh" is assumed, unless the boxes look like "xyxy".
        rotation: the unit of the objects' angles, or "ignore". CVAT's are understood without it.
            A turned box becomes the upright box around it.
        cache_dir: where the index of the annotations is kept. False keeps none.

    Attributes:
        categories: each label's name.
        category_ids: each label's id in the file.
    """

    # For the drop-in modules: boxes and categories are taken as they are, without checks.
    _as_written = False

    def __init__(
        self,
        images: PathLike,
        annotations: PathLike | None = None,
        *,
        masks: bool = False,
        keypoints: bool = False,
        flip_pairs: Iterable[Sequence[str | int]] | None = None,
        segmentation: PathLike | None = None,
        crowds: bool = True,
        empty: bool = True,
        remap: bool | int = False,
        classes: Iterable[str] | Mapping[str, int] | None = None,
        box_format: BoxFormat | None = None,
        rotation: Rotation | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        root = _folder("images", images)
        given = {"masks": masks, "keypoints": keypoints, "crowds": crowds, "empty": empty}
        masks, keypoints, crowds, empty = (_checks.boolean(*item) for item in given.items())
        box_format = _checks.choice("box_format", box_format, (None, *get_args(BoxFormat)))
        rotation = _checks.choice("rotation", rotation, (None, *get_args(Rotation)))
        if flip_pairs is not None and not keypoints:
            raise ValueError("flip_pairs needs keypoints=True")
        of_objects = masks, keypoints, not crowds, not empty, remap, box_format, rotation
        self.categories: dict[int, str] = {}
        self.category_ids: dict[int, int] = {}
        self._index: dict[str, Any] = {}
        declared: dict[str, Kind] = {"image": Image()}
        if annotations is not None:
            path = files.locate("annotations", annotations)
            reading = coco_index.Reading(
                masks, keypoints, crowds, box_format, rotation, self._as_written
            )
            names = as_on_disk(self._read(path, reading, empty, cache_dir), root)
            self._number_categories(path, remap, classes)
            if classes is None and not self._as_written:
                coco_categories.compare_with_training(self.categories, path, root, remap, cache_dir)
            if keypoints:
                found = sides.find(from_json(self._index["keypoint_names"]), flip_pairs)
                declared["keypoints"] = Keypoints(flip_pairs=found.pairs, _doubt=found.doubt)
            if masks:
                coco_masks.import_ahead()
        elif segmentation is None or any(of_objects) or classes is not None:
            raise ValueError(
                "Coco needs annotations, unless it is given only a segmentation folder"
            )
        else:
            names = [name for found in images_by_class(root).values() for name in found]
        self._names = FileNames(posixpath.join(root, name) for name in names)
        self._class_maps = None
        if segmentation is not None:
            stems = (posixpath.splitext(name)[0] for name in names)
            self._class_maps = FileNames(
                (f"{s}.png" for s in stems), _folder("segmentation", segmentation)
            )
        fields = ["image", *(name for name in ("boxes", *_OBJECT_COLUMNS) if name in self._index)]
        fields += ["image_id"] * bool(self._index) + ["masks"] * masks
        fields += ["segmentation"] * (segmentation is not None)
        unpacked = fields[:3] if self._index else fields
        self.schema = infer_schema(
            dict.fromkeys(fields), declared, unpacked, {"image_id": Stored()}
        )

    def _read(
        self, path: str, reading: coco_index.Reading, empty: bool, cache_dir: CacheDir
    ) -> list[str]:
        """Loads the index of the annotations, and returns the images' names."""
        self._index = index = cached_index(
            cache_folder(cache_dir),
            (coco_index.VERSION, path, *reading),
            files.status(path).stamp,
            lambda: coco_index.read_annotations(path, reading),
        )
        index["starts"] = index["counts"].cumsum() - index["counts"]
        kept = np.flatnonzero((index["counts"] > 0) | empty)
        if not len(kept):
            raise DataError(f"it lists no images{'' if empty else ' that have objects'}", path)
        for name in ("image_ids", "sizes", "counts", "starts"):
            index[name] = index[name][kept]
        names = from_json(index.pop("names"))
        return [names[row] for row in kept.tolist()]

    def _number_categories(
        self, path: str, remap: bool | int, classes: Iterable[str] | Mapping[str, int] | None
    ) -> None:
        """Sets `categories` and `category_ids`, and renumbers the objects' labels if need be."""
        index = self._index
        named = coco_categories.named(index)
        if remap is False and classes is None:
            self.categories, self.category_ids = named, {id_: id_ for id_ in named}
            return
        used, positions = np.unique(index["labels"], return_inverse=True)
        self.categories, labels = coco_categories.number(named, remap, classes)
        for id_ in used.tolist():
            if id_ not in labels:
                raise DataError(coco_categories.why_unnumbered(id_, named), path)
        index["labels"] = np.array([labels[id_] for id_ in used.tolist()], np.int64)[positions]
        self.category_ids = {label: id_ for id_, label in labels.items()}

    def __len__(self) -> int:
        return len(self._names)

    @property
    def classes(self) -> list[str]:
        """`categories` as a list, so that `classes[label]` is a name. Unused labels have ""."""
        return in_label_order(self.categories)

    @functools.cached_property
    def keys(self) -> list[str]:
        """Each image's absolute path."""
        return self._names.tolist()

    @functools.cached_property
    def labels(self) -> TensorBatch:
        """The labels of each image's objects."""
        if not self._index:
            return grouped(np.empty(0, np.int64), np.zeros(len(self), np.int64))
        return grouped(self._index["labels"].copy(), self._index["counts"])

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        fields: dict[str, Any] = {"image": Ranges.of_files(self._names, indices)}
        if index := self._index:
            counts, ids = index["counts"][indices], index["image_ids"][indices]
            objects = spans(index["starts"][indices], counts)
            boxes, sizes = index["boxes"][objects], index["sizes"][indices]
            fields["boxes"] = StoredBoxes.of(boxes, counts, drawn_on=sizes)
            fields |= {n: grouped(index[n][objects], counts) for n in _OBJECT_COLUMNS if n in index}
            fields["image_id"] = ids if ids.dtype == np.int64 else ids.tolist()
        if "outlines" in index:
            fields["masks"] = self._masks(indices, workers)
        if self._class_maps is not None:
            fields["segmentation"] = Ranges.of_files(self._class_maps, indices)
        return fields

    def _masks(self, indices: Ints, workers: Workers) -> TensorBatch:
        index = self._index
        sizes, starts = index["sizes"][indices], index["outline_starts"]
        usable = (sizes > 0).all(axis=1) & (sizes.prod(axis=1, dtype=float) <= MAX_PIXELS)
        shapes = np.column_stack([index["counts"][indices], sizes * usable[:, None]])
        masks = TensorBatch._from_packed(np.zeros(shapes.prod(axis=1).sum(), np.uint8), shapes)
        planes = list(masks)

        def draw_all(row: int) -> None:
            if not usable[row]:
                raise Undecodable('masks need its true "height" and "width" in the annotations')
            for number, plane in enumerate(planes[row], index["starts"][indices[row]]):
                outline = index["outlines"][starts[number] : starts[number + 1]]
                coco_masks.draw(from_json(outline), plane)

        _for_each_row(draw_all, len(indices), workers)
        return masks

    def locate(self, index: int) -> Location:
        return Location(self._names[index])

    def __repr__(self) -> str:
        objects = f" with {len(self._index['labels']):,} objects" if self._index else ""
        return f"<Coco: {len(self):,} images{objects}>"


def _for_each_row(work: Callable[[int], Any], count: int, workers: Workers) -> list[Any]:
    """Runs `work` for each row on the sample threads. Raises BadSamples for those that fail."""
    futures = [workers.samples.submit(work, row) for row in range(count)]
    errors = [future.exception() for future in futures]
    if causes := {row: str(e) for row, e in enumerate(errors) if isinstance(e, Undecodable)}:
        raise BadSamples(causes)
    return [future.result() for future in futures]


def _folder(name: str, folder: PathLike) -> str:
    location = files.locate(name, folder)
    if not files.is_remote(location) and not Path(location).is_dir():
        raise MissingFileError(f"no such folder; check the argument {name}", location)
    return location.rstrip("/") + "/"
