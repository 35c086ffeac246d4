"""TFRecords with the features of TensorFlow's Object Detection API."""

import functools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from feedline import _checks
from feedline._errors import DataError
from feedline._fields.image import Image
from feedline._fields.inference import infer_schema
from feedline._fields.kind import each_row
from feedline._fields.objects import PerObject, StoredBoxes
from feedline._runtime import files
from feedline._runtime.cache import CacheDir
from feedline._runtime.index_cache import Index
from feedline._runtime.inflate import Inflater
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.class_names import MOST_CLASSES, in_label_order
from feedline._sources.combining.matching import Meaning
from feedline._sources.image_files import ClassNumbers
from feedline._sources.layouts.rows import each_sample
from feedline._sources.layouts.sidecars import per_object
from feedline._sources.sharded.tfrecord import TFRecord
from feedline._sources.sharded.tfrecord_file import is_compressed
from feedline._sources.text import read_lines
from feedline._sources.wrapper import Wrapper
from feedline._types import Ints

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NUMBERS, _NAMES = "image/object/class/label", "image/object/class/text"
_FLAGS = {"iscrowd": "image/object/is_crowd", "difficult": "image/object/difficult"}
_HEADER_BYTES = 12
_LONGEST_FIRST = 64 << 20
_ITEM = re.compile(r"\bitem\s*:?\s*\{((?:[^{}]|\{[^{}]*\})*)\}")


def first_record(location: str) -> bytes:
    """The content of the first record in a TFRecord file."""
    with files.reading(location) as file:
        plain = getattr(file, "raw", file)  # without reading ahead
        is_packed = is_compressed(plain.read(_HEADER_BYTES))
        plain.seek(0)
        stream: Any = Inflater(file) if is_packed else plain
        length = int.from_bytes(stream.read(_HEADER_BYTES)[:8], "little")
        return bytes(stream.read(min(length, _LONGEST_FIRST)))


def is_for_detection(record: bytes, location: str) -> bool:
    """Whether a file's first record has the features of the Object Detection API.

    Some writers leave out the features of objects where an image has none, so a label map beside
    the file counts too.
    """
    if b"image/class/label" in record:  # ImageNet's records have boxes too
        return False
    is_bare = b"image/source_id" in record and b"image/encoded" in record
    return b"image/object/bbox/xmin" in record or (is_bare and bool(_label_map(location)))


class _Records(TFRecord):
    """Records in which only the image is required. A feature that one lacks is None or absent."""

    def _is_present(self, field: str, indexes: list[Index]) -> bool:
        return field != "image" or super()._is_present(field, indexes)

    def _set_fields(self, indexes: list[Index], chosen: bool) -> None:
        super()._set_fields(indexes, chosen)
        self._required = {"image"}


class DetectionRecords(Wrapper):
    """Images with boxes, in TFRecords. Batches unpack as `image, boxes, labels`.

    Labels are the stored numbers, among which 0 is no class.

    Args:
        masks: adds `masks`, from the PNG files in image/object/mask.
        classes: the name of each label. The stored names are then matched with them.
    """

    def __init__(
        self,
        paths: list[str],
        *,
        masks: bool = False,
        classes: Iterable[str] | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        self._names = _label_map(paths[0])
        self._numbers = None if classes is None else ClassNumbers(classes)
        if self._numbers:
            self._names = dict(enumerate(self._numbers.names))
        fields = {name: f"image/object/bbox/{name}" for name in _CORNERS}
        fields |= {"image": "image/encoded", "numbers": _NUMBERS, "names": _NAMES, **_FLAGS}
        if _checks.boolean("masks", masks):
            fields["outlines"] = "image/object/mask"
        super().__init__(_Records(paths, fields=fields, cache_dir=cache_dir))
        there = self._inner.schema
        self._by_name = "names" in there and (classes is not None or "numbers" not in there)
        if self._by_name and not self._names:
            raise DataError("its objects have names but no numbers; pass classes=", paths[0])
        self._flags = [name for name in _FLAGS if name in there]
        names = ["image", "boxes", "labels", *self._flags, *["masks"] * masks]
        declared = {"image": Image()} | dict.fromkeys(self._flags, PerObject())
        self.schema = infer_schema(dict.fromkeys(names), declared, names[:3])

    @property
    def classes(self) -> list[str]:
        return in_label_order(self._names)

    @functools.cached_property
    def labels(self) -> Any:
        """The labels of each image's objects. A bad record has none here."""
        found = each_sample(lambda *asked: list(self.read(*asked)["labels"]), len(self))
        return per_object([np.empty(0, np.int64) if each is None else each for each in found])

    @property
    def _meaning(self) -> Meaning:
        return Meaning(self._names, {}, {})

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        stored = self._inner.read(indices, workers)
        rows = [
            {n: of[row] for n, of in stored.items() if n != "image"} for row in range(len(indices))
        ]
        corners, labels = (
            each_row("boxes", _corners, rows),
            each_row("labels", self._numbered, rows),
        )
        counts = np.array(list(map(len, corners)))
        fields = {
            "image": stored["image"],
            "boxes": StoredBoxes.of(np.concatenate(corners), counts, relative=True),
            "labels": per_object(labels),
        }
        for name in self._flags:  # writers leave these lists empty where no flag is set
            flags = (
                np.array(_listed(row[name]) or [0] * n, bool)
                for row, n in zip(rows, counts, strict=True)
            )
            fields[name] = per_object(list(flags))
        if "masks" in self.schema:
            fields["masks"] = [_listed(row.get("outlines")) for row in rows]
        return fields

    def _numbered(self, row: dict[str, Any]) -> Ints:
        """The labels of one record's objects. Raises ValueError for an unknown class."""
        labels = []
        for value in _listed(row.get("names" if self._by_name else "numbers")):
            if isinstance(value, bytes):
                name = value.decode()
                value = next((n for n, known in self._names.items() if known == name), None)
                if value is None:
                    raise ValueError(f"the class {name!r} is not among the classes")
            elif self._names and value and value not in self._names:
                raise ValueError(f"the class {value} is not in the label map")
            labels.append(value)
        return np.array(labels, np.int64)

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        return self

    def __repr__(self) -> str:
        return f"<TFRecord: {len(self):,} images with boxes>"


def _listed(value: Any) -> list[Any]:
    """A feature's values as a list, however many it has."""
    if value is None:
        return []
    return (
        [value]
        if isinstance(value, bytes)
        else value
        if type(value) is list
        else np.ravel(value).tolist()
    )


def _corners(row: dict[str, Any]) -> Any:
    sides = [_listed(row.get(name)) for name in _CORNERS]
    if len(set(map(len, sides))) > 1:
        raise ValueError("xmin, ymin, xmax and ymax differ in length")
    corners = np.array(sides, np.float64).T
    if not (np.abs(corners) <= 2).all():
        raise ValueError("its corners must be fractions of the image")
    return corners


def _label_map(location: str) -> dict[int, str]:
    """Each class's name, from the .pbtxt beside a file or in the folder above it."""
    folder = files.parent(location)
    for place in () if files.is_web(location) else (folder, files.parent(folder[:-1])):
        try:
            found = [name for name in files.names_in(place) if name.endswith(".pbtxt")]
        except DataError:
            continue
        maps = [_items(files.join(place, name)) for name in found]
        if maps := list(filter(None, maps)):
            return maps[0] if all(each == maps[0] for each in maps) else {}
    return {}


def _items(file: str) -> dict[int, str]:
    """The number and name of each item in a label map."""
    names = {}
    text = "\n".join(line for line in read_lines(file) if not line.lstrip().startswith("#"))
    for item in _ITEM.findall(text):
        item = re.sub(r"\{[^{}]*\}", "", item)
        number = re.search(r"\bid\s*:\s*(\d+)", item)
        texts = {
            key: text
            for key, _, text in re.findall(r"""(\w*name)\s*:\s*(["'])(.*?)(?<!\\)\2""", item)
        }
        if number and texts and int(number[1]) < MOST_CLASSES:
            names[int(number[1])] = texts.get("display_name") or texts.get("name", "")
    return names
