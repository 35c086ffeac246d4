"""tf.Example records in TFRecord files."""

import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from feedline import _native
from feedline._errors import DataError
from feedline._fields.kind import Kind
from feedline._runtime import files
from feedline._runtime.cache import CacheDir
from feedline._runtime.index_cache import Index, from_json, to_json
from feedline._runtime.inflate import GZIP_MAGIC, Inflater
from feedline._sources.sharded.fields import array_column, field_name
from feedline._sources.sharded.finding import find_indexed
from feedline._sources.sharded.label_search import (
    could_be_label,
    fields_line,
    unused_labels,
)
from feedline._sources.sharded.members import decode_member
from feedline._sources.sharded.numbering import Classes
from feedline._sources.sharded.shards import KIND, OFFSET, Shards, all_names
from feedline._sources.sharded.tfrecord_file import (
    DAMAGE,
    EMPTY,
    FLOATS,
    FOOTER_BYTES,
    HEADER_BYTES,
    INTEGERS,
    ONE_STRING,
    RECORD_COLUMNS,
    STRINGS,
    FeatureNames,
    chunks,
    examples_in,
    label_of,
)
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
        index: a file from `feedline index`, with which the shards open without being read. By
            default the feedline.index beside them, if there is one; False for none.
        cache_dir: where the files' indexes are kept; False for nowhere.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    _index_name = "tfrecord-2"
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
        found = find_indexed(paths, TFRECORD_NAME.search, ".tfrecord", index, self._index_name)
        super().__init__(*found, fields, classes, cache_dir)
        kinds = {name: set(np.unique(of[:, KIND]).tolist()) for name, of in self._entries.items()}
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

    def _checked_ranges(self, index: Index) -> Ints:
        """Each record's own checksum."""
        ends = np.append(index["starts"], index["size"])[1:]
        return np.stack([ends - FOOTER_BYTES, np.full_like(ends, FOOTER_BYTES)], axis=1)[:, None]

    def _surveyed(self, indexes: list[Index], chosen: bool) -> list[Index]:
        wanted = {name for alternatives in self._fields.values() for name in alternatives}
        for (location, _), index in zip(self._files, indexes, strict=True):
            lists = from_json(index["feature_lists"])
            if lists and (not chosen or wanted.intersection(lists)):
                context = {field_name(name): name for name in from_json(index["names"])}
                raise DataError(
                    f"its records are tf.SequenceExample, whose feature lists ({', '.join(lists)}) "
                    "are not supported; write them as flat features of tf.Example"
                    + f", or pass {fields_line(**context)} for the context alone"
                    * bool(context),
                    location,
                )
        return indexes

    def _optional_names(self, indexes: list[Index]) -> set[str]:
        firsts = {name for index in indexes for name in from_json(index["first_names"])}
        return set(all_names(indexes)) - firsts

    def _require_no_label(self, indexes: list[Index]) -> None:
        image = self._image_names(indexes)
        seen = set(image.split(";")[:1])
        for (location, _), index in zip(self._files, indexes, strict=True):
            if names := [name for name in from_json(index["names"]) if name not in seen]:
                seen.update(names)
                with files.reading(location) as file:
                    examples = examples_in(_unpacking(file), names, location).items()
                if found := {name: of for name, of in examples if could_be_label(name, of)}:
                    raise unused_labels(found, image, location)

    def _scan(self, location: str, status: files.Status) -> Index:
        wanted = [stored for alternatives in self._fields.values() for stored in alternatives]
        entries, records = [np.empty((0, len(self._fields), 4), np.int64)], [np.empty((0, 3), int)]
        labels: list[Any] = []
        names, checksums = FeatureNames(), []
        with files.reading(location, stamp=status.stamp) as file:
            stream = _unpacking(file)
            for base, data, table in chunks(stream, wanted, location):
                chosen = self._choose(table[:, RECORD_COLUMNS:].reshape(len(table), -1, 4))
                if "label" in self._fields:
                    column = chosen[:, list(self._fields).index("label")].tolist()
                    labels += [label_of(kind, data[at : at + n]) for kind, at, n, _ in column]
                for _, at, length, _ in table[table[:, 3] > 0, :RECORD_COLUMNS].tolist():
                    names.add(data, at, length)
                ends = table[:, 1:3].sum(axis=1).tolist()
                checksums += [zlib.crc32(data[end : end + FOOTER_BYTES]) for end in ends]
                chosen[..., OFFSET] += base
                entries.append(chosen)
                records.append(table[:, :3] + [0, base, 0])
            unpacked = stream.tell()
        damage, offsets, _ = np.concatenate(records).T
        starts = offsets - HEADER_BYTES
        causes = [
            (row, f"{DAMAGE[damage[row]]} (at byte {starts[row]:,})")
            for row in damage.nonzero()[0].tolist()
        ]
        return {
            "entries": np.concatenate(entries),
            "checksums": np.array(checksums, np.uint32)[:, None],
            "starts": starts,
            "size": np.array(unpacked),
            "compressed": np.array(stream is not file),
            "keys": to_json(list(range(len(starts)))),
            "labels": to_json(labels),
            "damage": to_json(causes),
            "names": to_json(names.features),
            "first_names": to_json(names.first),
            "feature_lists": to_json(names.lists),
        }

    def _choose(self, features: Ints) -> Ints:
        """For each field, the first of its alternatives that the record has, an empty one last."""
        ends = np.cumsum([len(alternatives) for alternatives in self._fields.values()])
        rows, chosen = np.arange(len(features)), []
        for name, options in zip(self._fields, np.split(features, ends[:-1], axis=1), strict=True):
            kinds = options[..., KIND]
            usable = kinds == ONE_STRING if name == "image" else kinds > 0
            best = (usable * (1 + (kinds != EMPTY))).argmax(axis=1)
            chosen.append(options[rows, best] * usable.any(axis=1, keepdims=True))
        return np.stack(chosen, axis=1)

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
        column = array_column(values, self._same_count[field])
        return column[:, 0] if self._same_count[field] and len(values[0]) == 1 else column


def is_record(start: bytes) -> bool:
    return len(start) >= HEADER_BYTES and not _native.scan_records(start[:HEADER_BYTES], [])[2]


def is_compressed(start: bytes) -> bool:
    """A record's length may look like the start of a compressed file, so its checksum decides."""
    is_zlib = start[:1] == b"\x78" and int.from_bytes(start[:2], "big") % 31 == 0
    return (is_zlib or start.startswith(GZIP_MAGIC)) and not is_record(start)


def _unpacking(file: Any) -> Any:
    compressed = is_compressed(file.read(HEADER_BYTES))
    file.seek(0)
    return Inflater(file) if compressed else file
