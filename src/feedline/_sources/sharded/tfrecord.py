"""tf.Example records in TFRecord files."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from feedline import _native
from feedline._errors import DataError
from feedline._fields.kind import Kind
from feedline._runtime import files
from feedline._runtime.cache import CacheDir
from feedline._runtime.index_cache import Index, from_json
from feedline._sources.sharded.fields import array_column, field_name
from feedline._sources.sharded.finding import find_indexed
from feedline._sources.sharded.label_search import (
    could_be_label,
    fields_line,
    unused_labels,
)
from feedline._sources.sharded.members import decode_member
from feedline._sources.sharded.numbering import Classes
from feedline._sources.sharded.scanner import COUNT, KIND, Scanner, all_names
from feedline._sources.sharded.shard_files import Indexed
from feedline._sources.sharded.shards import Shards
from feedline._sources.sharded.tfrecord_file import (
    EMPTY,
    FLOATS,
    INTEGERS,
    ONE_STRING,
    STRINGS,
    examples_in,
    unpacked,
)
from feedline._sources.sharded.tfrecord_scanner import TFRecordScanner
from feedline._types import Ints, PathLike

TFRECORD_NAME = re.compile(r"(\.tfrec(ords?)?|\.records?|-\d+-of-\d+)([-_]\d+)?(\.gz|\.zlib)?$")


class TFRecord(Shards):
    """TFRecord files of tf.Example, plain, GZIP or ZLIB. TensorFlow is not needed.

    Every checksum is verified when a file is indexed, which is again whenever it has changed.

    Args:
        paths: a file, a folder, a pattern such as "train-*-of-01024", or a list of these.
        fields: the feature of each field, as in {"image": "image/encoded", "label": "class"}, or a
            kind such as `fl.Mask("image/segmentation/class/encoded")`. By default the usual names
            of image, label and text, or without an image all features.
        classes: the class names in label order, such as the training set's `classes`; or "text"
            or "numeric" for the names that the files have, sorted in that way.
        index: what lets the files open without being read: a file from `feedline index`, or
            DALI's index or img2dataset's stats for each file. By default what lies beside them;
            False for none.
        cache_dir: where the files' indexes are kept; False for nowhere.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    _usual_fields: ClassVar[Mapping[str, str]] = {
        "image": "image/encoded;image;image_raw;image_bytes;encoded;img;img_raw;jpg;jpeg;png",
        "label": "image/class/label;label;labels;class;target",
        "text": "text;caption",
    }

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        fields: Mapping[str, str | Kind] | None = None,
        classes: Classes = None,
        index: PathLike | bool | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        found = find_indexed(paths, TFRECORD_NAME.search, ".tfrecord", index, TFRecordScanner.name)
        super().__init__(found, TFRecordScanner, fields, classes, cache_dir)

    def _set_fields(self, indexes: list[Index], chosen: bool) -> None:
        super()._set_fields(indexes, chosen)
        kinds = {name: set(np.unique(of[:, KIND]).tolist()) for name, of in self._entries.items()}
        self._kinds = kinds
        self._dtypes = {
            name: np.float32 if FLOATS in found else np.int64
            for name, found in kinds.items()
            if found & {FLOATS, INTEGERS}
        }
        self._lists = {name for name, found in kinds.items() if found & {STRINGS, EMPTY}}

    def _is_shard(self, name: str) -> bool:
        return bool(TFRECORD_NAME.search(name))

    def _holds_files(self, field: str) -> bool:
        return bool(np.isin(self._entries[field][:, KIND], (0, ONE_STRING)).all())

    def _has_same_type(self, field: str, entries: Ints) -> bool:
        present = entries[entries[:, KIND] > 0]
        if field == "label":
            return True
        is_stacked = field in self._dtypes and field in self._same_count
        if is_stacked and (present[:, COUNT] != self._same_count[field]).any():
            return False
        return self._kinds[field].issuperset(present[:, KIND].tolist())

    def _scanner_for(self, indexed: Indexed) -> Scanner:
        wanted = {name for alternatives in self._fields.values() for name in alternatives}
        for location, index in indexed:
            lists = from_json(index["feature_lists"])
            if lists and (not self._is_chosen or wanted.intersection(lists)):
                context = {field_name(name): name for name in from_json(index["names"])}
                raise DataError(
                    f"its records are tf.SequenceExample, whose feature lists ({', '.join(lists)}) "
                    "are not supported; write them as flat features of tf.Example"
                    + f", or pass {fields_line(**context)} for the context alone"
                    * bool(context),
                    location,
                )
        return self._scanner

    def _optional_names(self, indexes: list[Index]) -> set[str]:
        firsts = {name for index in indexes for name in from_json(index["first_names"])}
        return set(all_names(indexes)) - firsts

    def _require_no_label(self, indexed: Indexed) -> None:
        image = self._image_names(indexed)
        seen = set(image.split(";")[:1])
        for location, index in indexed:
            if names := [name for name in from_json(index["names"]) if name not in seen]:
                seen.update(names)
                with files.reading(location) as file:
                    examples = examples_in(unpacked(file), names, location).items()
                if found := {name: of for name, of in examples if could_be_label(name, of)}:
                    raise unused_labels(found, image, location)

    def _decode(self, field: str, kind: int, data: bytes) -> Any:
        values: list[Any] = [data] if kind == ONE_STRING else _native.feature_values(kind, data)
        if field in self._dtypes:
            if kind in (STRINGS, ONE_STRING) and values:
                raise ValueError("it holds bytes, where other records hold numbers")
            return np.array(values, self._dtypes[field])
        if field == "text":
            values = [decode_member("txt", value) for value in values]
        return values if field in self._lists else values[0]

    def _column(self, field: str, values: list[Any]) -> Any:
        if field not in self._dtypes:
            return values
        column = array_column(values, field in self._same_count)
        return column[:, 0] if self._same_count.get(field) == 1 else column
