"""Images with boxes, masks and keypoints in COCO's format."""

import functools
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from feedline import _checks
from feedline._codecs.options import MAX_PIXELS, Undecodable
from feedline._containers.ragged import grouped, spans
from feedline._containers.tensor_batch import TensorBatch
from feedline._errors import BadSamples, DataError, MissingFileError
from feedline._plan.annotations import ANNOTATED_SIZE, MIRRORED_KEYPOINTS, OBJECT_FIELDS
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import cached_index, from_json
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.annotated import coco_index, coco_masks
from feedline._sources.base import Samples, Source
from feedline._sources.class_names import in_label_order
from feedline._sources.image_folder import images_by_class
from feedline._sources.spelling import as_on_disk
from feedline._types import Bytes, Ints, PathLike

_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


class Coco(Source):
    """The images that a COCO file lists, in its order. Batches unpack as `image, boxes, labels`.

    Further fields are `image_id`, and for each object `iscrowd` and `annotation_ids`. Without
    `annotations` it is the images in the folder, and unpacks as `image, segmentation`.

    Args:
        masks: adds `masks`, a uint8 plane of 0 and 1 for each object.
        keypoints: adds `keypoints`, as x, y and visibility. A flip swaps those whose names differ
            only in "left" and "right".
        segmentation: a folder with a PNG of class numbers for each image, under the same name.
        crowds: False leaves out the objects marked `iscrowd`.
        empty: False leaves out the images that have no objects.
        remap: numbers the categories without gaps, in the order of their ids: from 0 for True, or
            from the given number. By default a label is the category's id.

    Attributes:
        categories: each label's name.
        category_ids: each label's id in the file.
    """

    _unpacked: tuple[str, ...] = ("image", "boxes", "labels")

    def __init__(
        self,
        images: PathLike,
        annotations: PathLike | None = None,
        *,
        masks: bool = False,
        keypoints: bool = False,
        segmentation: PathLike | None = None,
        crowds: bool = True,
        empty: bool = True,
        remap: bool | int = False,
        cache_dir: CacheDir = None,
    ) -> None:
        root = _folder("images", images)
        given = {"masks": masks, "keypoints": keypoints, "crowds": crowds, "empty": empty}
        masks, keypoints, crowds, empty = (_checks.boolean(*item) for item in given.items())
        self.categories: dict[int, str] = {}
        self.category_ids: dict[int, int] = {}
        self._index: dict[str, Any] = {}
        if annotations is not None:
            path = files.locate("annotations", annotations)
            names = as_on_disk(self._read(path, (masks, keypoints, crowds), empty, cache_dir), root)
            self._number_categories(remap, path)
        elif segmentation is None or masks or keypoints or remap or not (crowds and empty):
            raise ValueError(
                "Coco needs annotations, unless it is given only a segmentation folder"
            )
        else:
            names = [name for found in images_by_class(root).values() for name in found]
            self._unpacked = ("image", "segmentation")
        self._names = FileNames(posixpath.join(root, name) for name in names)
        self._class_maps = None
        if segmentation is not None:
            stems = (posixpath.splitext(name)[0] for name in names)
            self._class_maps = FileNames(
                (f"{s}.png" for s in stems), _folder("segmentation", segmentation)
            )

    def _read(
        self, path: str, options: tuple[bool, bool, bool], empty: bool, cache_dir: CacheDir
    ) -> list[str]:
        """Returns the images' names."""
        self._index = index = cached_index(
            cache_folder(cache_dir),
            (coco_index.VERSION, path, *options),
            files.status(path).stamp,
            lambda: coco_index.read_annotations(path, *options),
        )
        index["starts"] = index["counts"].cumsum() - index["counts"]
        kept = np.flatnonzero((index["counts"] > 0) | empty)
        if not len(kept):
            raise DataError(f"it lists no images{'' if empty else ' that have objects'}", path)
        for name in ("image_ids", "sizes", "counts", "starts"):
            index[name] = index[name][kept]
        if "keypoint_names" in index:
            index["mirrored"] = _mirrored(from_json(index["keypoint_names"]))
        names = from_json(index.pop("names"))
        return [names[row] for row in kept.tolist()]

    def _number_categories(self, remap: bool | int, path: str) -> None:
        index = self._index
        names = from_json(index["category_names"])
        named = dict(sorted(zip(index["category_ids"].tolist(), names, strict=True)))
        labels = ids = list(named)
        if remap is not False:
            first = 0 if remap is True else _checks.integer("remap", remap, 0)
            for unknown in np.setdiff1d(index["labels"], ids)[:1]:
                raise DataError(f'"categories" lacks the id {unknown}, which remap needs', path)
            labels = list(range(first, first + len(ids)))
            index["labels"] = np.searchsorted(ids, index["labels"]) + first
        self.categories = dict(zip(labels, named.values(), strict=True))
        self.category_ids = dict(zip(labels, ids, strict=True))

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

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        index, fields = self._index, dict[str, Any]()
        if index:
            counts = index["counts"][indices]
            objects = spans(index["starts"][indices], counts)
            fields = {n: grouped(index[n][objects], counts) for n in OBJECT_FIELDS if n in index}
            ids = index["image_ids"][indices]
            fields["image_id"] = ids if ids.dtype == np.int64 else ids.tolist()
            fields[ANNOTATED_SIZE] = index["sizes"][indices]
        if "mirrored" in index:
            fields[MIRRORED_KEYPOINTS] = np.tile(index["mirrored"], (len(indices), 1))
        if "outlines" in index:
            fields["masks"] = self._masks(indices, workers)
        if self._class_maps is not None:
            fields["segmentation"] = _segmentation(self._class_maps, indices, workers)
        return Samples(Ranges.of_files(self._names, indices), fields)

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

    def _error(self, index: int, cause: str) -> DataError:
        return DataError(cause, self._names[index], index=index)

    def __repr__(self) -> str:
        objects = f" with {len(self._index['labels']):,} objects" if self._index else ""
        return f"<Coco: {len(self):,} images{objects}>"


def _segmentation(names: FileNames, indices: Ints, workers: Workers) -> TensorBatch:
    fetched = Fetched(Ranges.of_files(names, indices), workers)
    failures = fetched.failures()

    def read(row: int) -> Bytes:
        try:
            if row in failures:
                raise Undecodable(failures[row])
            return coco_masks.read_classes(fetched.blobs[row])
        except Undecodable as error:
            raise Undecodable(f"its mask {names[indices[row]]} {error}") from None

    planes = _for_each_row(read, len(indices), workers)
    values = np.concatenate([plane.ravel() for plane in planes])
    return TensorBatch._from_packed(values, np.array([plane.shape for plane in planes]))


def _for_each_row(work: Callable[[int], Any], count: int, workers: Workers) -> list[Any]:
    futures = [workers.samples.submit(work, row) for row in range(count)]
    errors = [future.exception() for future in futures]
    if causes := {row: str(e) for row, e in enumerate(errors) if isinstance(e, Undecodable)}:
        raise BadSamples(causes)
    return [future.result() for future in futures]


def _mirrored(names: list[str]) -> Ints:
    """For each keypoint, the one of the other side; itself if there is none."""
    words = [re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]", name) for name in names]
    keys = [[word.lower() for word in name] for name in words]
    others = [[_OTHER_SIDE.get(word, word) for word in key] for key in keys]
    pairs = enumerate(zip(keys, others, strict=True))
    return np.array([keys.index(b) if a != b and b in keys else at for at, (a, b) in pairs])


def _folder(name: str, folder: PathLike) -> str:
    location = files.locate(name, folder)
    if not files.is_remote(location) and not Path(location).is_dir():
        raise MissingFileError(f"no such folder; check the argument {name}", location)
    return location.rstrip("/") + "/"
