"""The source for LMDB databases."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._codecs.stored import Pictures
from feedline._data.ragged import grouped, spans
from feedline._errors import BadSamples, DataError, Location
from feedline._fields.image import Image
from feedline._fields.kind import Kind
from feedline._fields.objects import Boxes, PerObject, StoredBoxes
from feedline._fields.schema import Schema
from feedline._fields.values import Label, Stored, Text, Value
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import Index, from_json
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.indexing import scan_all, stamped_names
from feedline._sources.labels import typed_labels
from feedline._sources.lmdb.finding import find_databases, lsun_classes
from feedline._sources.lmdb.index import index_of
from feedline._sources.lmdb.protobuf import floats_in
from feedline._sources.lmdb.records import BOX_WIDTH, Storage
from feedline._sources.spelling import literal
from feedline._types import Bools, Ints, PathLike

Labels = int | Sequence[int] | Callable[[str], int] | None

_LAYOUTS = {
    "images": "image files",
    "text": "images with their text",
    "caffe": "Caffe's Datum",
    "caffe2": "Caffe2's TensorProtos",
}
# Boxes in fractions may reach a little over the edge.
_LARGEST_FRACTION = 2
_GROUP_OF_KEY = re.compile(r"(?s).*/|.*[-_]")
_KEYS_PROBED = 4096


class _Lists:
    """A column with any number of values for each sample, joined from several indexes."""

    def __init__(self, indexes: list[Index], name: str, width: int = 0) -> None:
        self.values = np.concatenate([index[name] for index in indexes])
        self.counts: Ints = np.broadcast_to(0, sum(len(index["offsets"]) for index in indexes))
        self._starts = self.counts
        if len(self.values):
            own = [(index[f"{name}_counts"], len(index["offsets"])) for index in indexes]
            self.counts = np.concatenate([c if len(c) else np.zeros(n, c.dtype) for c, n in own])
            if width:
                self.values, self.counts = self.values.reshape(-1, width), self.counts // width
            self._starts = self.counts.cumsum(dtype=np.int64) - self.counts

    def of(self, index: int) -> NDArray[Any]:
        return self.values[self._starts[index] :][: self.counts[index]]

    def take(self, indices: Ints) -> tuple[NDArray[Any], Ints]:
        counts = self.counts[indices].astype(np.int64)
        return self.values[spans(self._starts[indices], counts)], counts


class LMDB(Source):
    """The samples of one or more LMDB databases, in the order of their keys.

    The values may be image files as in LSUN, a text-recognition set, Caffe's Datum or Caffe2's
    TensorProtos. Nothing is written to the database, and nothing is unpickled. It needs the extra
    `lmdb`.

    Args:
        path: a database's folder or file, a folder of databases, a pattern or a list.
        split: which of a folder's databases to read, by their names, such as "train".
        prefix: reads only the keys that start with it.
        labels: for image files, which have none: one number for all, one for each database, or a
            function from a key to its number. By default 0, or the number of LSUN's category.
        channel_order: "BGR" or "RGB", for colour images that are stored as raw pixels.
        box_format: "xyxy" or "xywh", for Caffe's boxes if they are in pixels.
        cache_dir: where the records' offsets and labels are kept; False for nowhere.

    Attributes:
        layout: what the values are: "images", "text", "caffe" or "caffe2".
        classes: the names of LSUN's categories, or an empty list.
    """

    thread_safe = True

    def __init__(
        self,
        path: PathLike | Iterable[PathLike],
        *,
        split: str | None = None,
        prefix: str | bytes = "",
        labels: Labels = None,
        channel_order: Literal["BGR", "RGB"] | None = None,
        box_format: Literal["xyxy", "xywh"] | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        self._channel_order = _checks.choice("channel_order", channel_order, (None, "BGR", "RGB"))
        _checks.choice("box_format", box_format, (None, "xyxy", "xywh"))
        if not isinstance(prefix, str | bytes):
            raise TypeError(f"prefix must be text or bytes, not {prefix!r}")
        start, cache = (
            prefix.encode() if isinstance(prefix, str) else prefix,
            cache_folder(cache_dir),
        )
        databases = [(file, files.status(file)) for file in find_databases(path, split)]
        indexes = scan_all(lambda file, status: index_of(file, status, start, cache), databases)
        self._names = stamped_names(databases)
        self._facts = [from_json(index["facts"]) for index in indexes]
        self.layout: str = self._facts[0]["layout"]
        self.classes: list[str] = []
        self._join(indexes)
        self._keys, self._texts = _Lists(indexes, "key"), _Lists(indexes, "text")
        self._boxes, self._extras = _Lists(indexes, "boxes", BOX_WIDTH), _Lists(indexes, "extras")
        self._labels: NDArray[Any] | _Lists | None = None

        fields: dict[str, Kind] = {"image": Image()} if self._has_images() else {"data": Value()}
        if labels is not None and self.layout != "images":
            raise ValueError(f"labels is for image files alone; these are {_LAYOUTS[self.layout]}")
        if self.layout == "text":
            fields["text"] = Text()
        elif len(self._boxes.values) and "image" in fields:
            self._convert_boxes(box_format)
            fields |= {"boxes": Boxes(), "labels": PerObject()}
        else:
            is_stored = self.layout != "images"
            self._labels = self._stored_labels(indexes) if is_stored else self._given_labels(labels)
            fields["label"] = Label()
        unpacked = list(fields)
        if "boxes" in fields and self.layout == "caffe":
            fields["difficult"] = PerObject()
        if len(self._extras.values):
            fields["extras"] = Stored()
        self.schema = Schema(fields, unpacked)

    def _join(self, indexes: list[Index]) -> None:
        counts = np.array([len(index["offsets"]) for index in indexes])
        self._ends = counts.cumsum()
        self._offsets = np.concatenate([index["offsets"] for index in indexes])
        self._lengths = np.concatenate([index["lengths"] for index in indexes])
        self._storages: list[Storage] = []
        self._faults: dict[int, str] = {}
        numbers = []
        for at, (index, facts) in enumerate(zip(indexes, self._facts, strict=True)):
            if facts["layout"] != self.layout:
                cause = f"it holds {_LAYOUTS[facts['layout']]}, but {self._names[0]} holds"
                raise DataError(
                    f"{cause} {_LAYOUTS[self.layout]}; open them apart", self._names[at]
                )
            numbers.append(index["storages"] + len(self._storages))
            self._storages += [Storage(form, tuple(shape)) for form, shape in facts.pop("storages")]
            first = int(self._ends[at] - counts[at])
            self._faults |= {first + row: cause for row, cause in facts.pop("faults")}
        self._storage_of = np.concatenate(numbers)

    def _where(self, fits: Callable[[Storage], bool]) -> Ints:
        """Returns the good samples whose storage fits."""
        found: Bools = np.array(list(map(fits, self._storages)))[self._storage_of]
        found[list(self._faults)] = False
        return found.nonzero()[0]

    def _has_images(self) -> bool:
        """Whether the samples are images and not arrays. Those of the rarer kind become bad."""
        images, arrays = self._where(lambda s: s.is_image), self._where(lambda s: not s.is_image)
        if len(arrays) > len(images):
            self._faults |= dict.fromkeys(images.tolist(), "it is an image, among arrays")
            return False
        self._faults |= dict.fromkeys(arrays.tolist(), "it is an array of numbers, among images")
        if self._channel_order is None and len(raw := self._where(lambda s: s.has_raw_colors)):
            raise self._error(
                int(raw[0]),
                "it holds raw pixels, and does not say in which order their colours are; pass "
                'channel_order="BGR" if Caffe\'s convert_imageset or OpenCV wrote them, or '
                'channel_order="RGB" for CIFAR, Pillow and scikit-image',
            )
        return True

    def _convert_boxes(self, box_format: str | None) -> None:
        corners = self._boxes.values[:, :4]
        # Most must fit, so that one wrong record does not decide for all.
        largest = np.median(corners.max(axis=1))
        self._boxes_are_relative = self.layout == "caffe" and bool(largest <= _LARGEST_FRACTION)
        if self._boxes_are_relative:
            owners = np.arange(len(self)).repeat(self._boxes.counts)
            beyond = owners[corners.max(axis=1) > _LARGEST_FRACTION].tolist()
            self._faults |= dict.fromkeys(
                beyond, "it has a box in pixels, among boxes in fractions"
            )
        elif box_format is None and self.layout == "caffe":
            raise DataError(
                'its boxes are in pixels, and not in SSD\'s fractions; pass box_format="xyxy" if '
                'xmax and ymax are a corner, or box_format="xywh" if they are a size, as for rocAL',
                self._names[0],
            )
        elif box_format != "xyxy":
            corners[:, 2:] += corners[:, :2]

    def _stored_labels(self, indexes: list[Index]) -> NDArray[Any] | _Lists:
        lists = _Lists(indexes, "label")
        is_good = np.full(len(self), True)
        is_good[list(self._faults)] = False
        counts = lists.counts[is_good]
        if counts.max(initial=0) <= 1:  # a label that is left out is 0, as in Caffe
            labels = np.where(is_good, 0.0, -1.0)
            labels[lists.counts == 1] = lists.take((lists.counts == 1).nonzero()[0])[0]
            return read_only(typed_labels(labels))
        has_floats = any(facts["has_float_labels"] for facts in self._facts)
        lists.values = lists.values.astype(np.float32 if has_floats else np.int64)
        if counts.min() != counts.max():
            return lists
        labels = np.full((len(self), counts[0]), -1, lists.values.dtype)
        labels[is_good] = lists.take(is_good.nonzero()[0])[0].reshape(len(counts), -1)
        return read_only(labels)

    def _given_labels(self, labels: Labels) -> NDArray[Any]:
        if callable(labels):
            keys = map(self._key_of, range(len(self)))
            numbers = [_checks.integer(f"the label of {key!r}", labels(key), -1) for key in keys]
            return read_only(np.array(numbers, np.int64))
        count = len(self._names)
        if labels is None:
            self._refuse_groups_of_keys()
            if names := lsun_classes(self._names.tolist()):
                self.classes = list(dict.fromkeys(names))
                labels = list(map(self.classes.index, names))
            elif count > 1:
                raise DataError(
                    f"it is one of {count} databases of images without labels; pass "
                    f"labels={list(range(count))} to make each a class, or labels=0",
                    self._names[0],
                )
        each = list(labels) if isinstance(labels, Iterable) else [labels or 0] * count
        if len(each) != count:
            raise ValueError(f"labels has {len(each)} numbers, but there are {count} databases")
        numbers = [_checks.integer("labels", number, -1) for number in each]
        return read_only(np.array(numbers, np.int64).repeat(np.diff(self._ends, prepend=0)))

    def _refuse_groups_of_keys(self) -> None:
        """Refuses keys such as cat/1 and dog/1, which may be classes or sizes of one image."""
        for first, end in zip([0, *self._ends[:-1]], self._ends, strict=True):
            probed = np.linspace(first, end - 1, min(end - first, _KEYS_PROBED), dtype=np.int64)
            matches = (_GROUP_OF_KEY.match(self._key_of(index)) for index in probed.tolist())
            groups = list(dict.fromkeys(match[0] if match else "" for match in matches))
            if 1 < len(groups) <= len(probed) // 2:
                one, other = map(literal, groups[-2:])
                raise DataError(
                    f"its keys form groups, such as {one} and {other}; pass prefix={other} to read "
                    "one, labels=function to make a label from each key, or labels=0",
                    self._names[self._database_of(first)],
                )

    def __len__(self) -> int:
        return len(self._offsets)

    @functools.cached_property
    def keys(self) -> list[str]:
        """Each sample's key. Bytes that are not UTF-8 are written as escapes."""
        return list(map(self._key_of, range(len(self))))

    @functools.cached_property
    def labels(self) -> Any:
        if "boxes" in self.schema:
            return self._objects_of(np.arange(len(self)))["labels"]
        if isinstance(self._labels, _Lists):
            return grouped(*self._labels.take(np.arange(len(self))))
        return self._labels

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        faults, listed = self._faults, indices.tolist()
        if faults and (
            causes := {row: faults[at] for row, at in enumerate(listed) if at in faults}
        ):
            raise BadSamples(causes)
        fields = {self.schema.unpacked[0]: self._images_or_arrays(indices, workers)}
        if self.layout == "text":
            fields["text"] = [self._texts.of(index).tobytes() for index in listed]
        elif "boxes" in self.schema:
            fields |= self._objects_of(indices)
        elif isinstance(self._labels, _Lists):
            fields["label"] = grouped(*self._labels.take(indices))
        elif self._labels is not None:
            fields["label"] = self._labels[indices]
        if "extras" in self.schema:
            fields["extras"] = grouped(*self._extras.take(indices))
        return fields

    def _images_or_arrays(self, indices: Ints, workers: Workers) -> Any:
        where = self._database_of(indices), self._offsets[indices], self._lengths[indices]
        ranges = Ranges(self._names, *where)
        storages = [self._storages[number] for number in self._storage_of[indices].tolist()]
        if all(storage.form == "file" for storage in storages):
            return ranges
        fetched = Fetched(ranges, workers)
        if causes := fetched.failures():
            raise BadSamples(causes)
        values = [self._unpacked(fetched.blobs[row], each) for row, each in enumerate(storages)]
        return Pictures.of(values) if "image" in self.schema else values

    def _unpacked(self, data: bytes, storage: Storage) -> bytes | NDArray[Any]:
        if storage.form == "file":
            return data
        if storage.form.endswith("floats"):
            return floats_in(data, storage.form == "tagged floats").reshape(storage.shape).copy()
        array = np.frombuffer(data, np.uint8).reshape(storage.shape)
        if storage.form == "CHW":
            array = array.transpose(1, 2, 0)
        if storage.has_raw_colors and self._channel_order == "BGR":
            array = array[..., [2, 1, 0, 3][: array.shape[2]]]
        return array.copy()

    def _objects_of(self, indices: Ints) -> dict[str, Any]:
        rows, counts = self._boxes.take(indices)
        fields = {
            "boxes": StoredBoxes.of(rows[:, :4], counts, self._boxes_are_relative),
            "labels": grouped(rows[:, 4].astype(np.int64), counts),
            "difficult": grouped(rows[:, 5].astype(bool), counts),
        }
        return {name: column for name, column in fields.items() if name in self.schema}

    def _database_of(self, indices: Any) -> Any:
        return self._ends.searchsorted(indices, side="right")

    def _key_of(self, index: int) -> str:
        if self.layout != "text":
            return self._keys.of(index).tobytes().decode(errors="backslashreplace")
        at = self._database_of(index)
        facts, before = self._facts[at], self._ends[at - 1] if at else 0
        return f"{facts['stem']}{facts['first'] + index - before:0{facts['digits']}d}"

    def locate(self, index: int) -> Location:
        return Location(self._names[self._database_of(index)], self._key_of(index))

    def __repr__(self) -> str:
        ending = "s" if len(self._names) > 1 else ""
        return f"<LMDB: {len(self):,} samples in {len(self._names)} database{ending}>"
