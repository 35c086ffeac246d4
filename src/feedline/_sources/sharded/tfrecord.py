"""tf.Example records in TFRecord files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from feedline import _native
from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.cache import CacheDir
from feedline._runtime.index_cache import Index, to_json
from feedline._runtime.inflate import GZIP_MAGIC, Inflater
from feedline._sources.impostors import refuse_impostor
from feedline._sources.patterns import find_shards
from feedline._sources.sharded.fields import array_column
from feedline._sources.sharded.members import as_label, decode_member
from feedline._sources.sharded.shards import KIND, LONGEST_FIELD, OFFSET, Shards
from feedline._types import Ints, PathLike

TFRECORD_NAME = re.compile(r"(\.tfrec(ords?)?|\.records?|-\d+-of-\d+)([-_]\d+)?(\.gz|\.zlib)?$")
_HEADER_BYTES, _FOOTER_BYTES = 12, 4
_SCANNED_AT_ONCE = 1 << 20

# Kind, Damage and the columns of a Scan, in native/records.
_STRINGS, _FLOATS, _INTEGERS, _ONE_STRING = 1, 2, 3, 4
_DAMAGE = {1: "its checksum does not match, so it is damaged", 2: "it is not a tf.Example"}
_RECORD_COLUMNS = 3


class TFRecord(Shards):
    """TFRecord files of tf.Example, plain, GZIP or ZLIB. TensorFlow is not needed.

    Every checksum is verified when a file is indexed, which is again whenever it has changed.

    Args:
        paths: a file, a folder, a pattern such as "train-*-of-01024", or a list of these.
        fields: the feature of each field, as in {"image": "image/encoded", "label": "class"}.
            By default the usual names of image, label and text, or without an image all features.
        cache_dir: where the files' indexes are kept; False for nowhere.
    """

    _index_name = "tfrecord-1"
    _usual_fields: ClassVar[Mapping[str, str]] = {
        "image": "image/encoded;image;image_raw;image_bytes;encoded;img;img_raw;jpg;jpeg;png",
        "label": "image/class/label;label;labels;class;target",
        "text": "text;caption",
    }

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        fields: Mapping[str, str] | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        super().__init__(find_shards(paths, TFRECORD_NAME.search, ".tfrecord"), fields, cache_dir)
        kinds = {name: set(np.unique(of[:, KIND]).tolist()) for name, of in self._entries.items()}
        self._dtypes = {
            name: np.float32 if _FLOATS in found else np.int64
            for name, found in kinds.items()
            if found & {_FLOATS, _INTEGERS}
        }
        self._lists = {name for name, found in kinds.items() if _STRINGS in found}

    def _scan(self, location: str, size: int) -> Index:
        wanted = [stored for alternatives in self._fields.values() for stored in alternatives]
        entries, records = [np.empty((0, len(self._fields), 4), np.int64)], [np.empty((0, 3), int)]
        labels: list[Any] = []
        names: list[bytes] = []
        with files.reading(location, size) as file:
            compressed = is_compressed(file.read(_HEADER_BYTES))
            file.seek(0)
            stream = Inflater(file) if compressed else file
            for base, data, table in _chunks(stream, wanted, location):
                chosen = self._choose(table[:, _RECORD_COLUMNS:].reshape(len(table), -1, 4))
                if "label" in self._fields:
                    column = chosen[:, list(self._fields).index("label")].tolist()
                    labels += [_label(kind, data[at : at + n]) for kind, at, n, _ in column]
                for _, at, length in table[table[:, 0] == 0, :_RECORD_COLUMNS][:1]:
                    names = names or _native.feature_names(data[at : at + length])
                chosen[..., OFFSET] += base
                entries.append(chosen)
                records.append(table[:, :_RECORD_COLUMNS] + [0, base, 0])
            unpacked = stream.tell()
        damage, offsets, _ = np.concatenate(records).T
        starts = offsets - _HEADER_BYTES
        causes = [
            (row, f"{_DAMAGE[damage[row]]} (at byte {starts[row]:,})")
            for row in damage.nonzero()[0].tolist()
        ]
        return {
            "entries": np.concatenate(entries),
            "starts": starts,
            "size": np.array(unpacked),
            "compressed": np.array(compressed),
            "keys": to_json(list(range(len(starts)))),
            "labels": to_json(labels),
            "damage": to_json(causes),
            "names": to_json(sorted(name.decode(errors="replace") for name in names)),
        }

    def _choose(self, features: Ints) -> Ints:
        """For each field, the first of its alternatives that the record has."""
        ends = np.cumsum([len(alternatives) for alternatives in self._fields.values()])
        rows, chosen = np.arange(len(features)), []
        for name, options in zip(self._fields, np.split(features, ends[:-1], axis=1), strict=True):
            kinds = options[..., KIND]
            usable = kinds == _ONE_STRING if name == "image" else kinds > 0
            chosen.append(options[rows, usable.argmax(axis=1)] * usable.any(axis=1, keepdims=True))
        return np.stack(chosen, axis=1)

    def _decode(self, field: str, kind: int, data: bytes) -> Any:
        values: list[Any] = [data] if kind == _ONE_STRING else _native.feature_values(kind, data)
        if field in self._dtypes:
            if kind in (_STRINGS, _ONE_STRING) and values:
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
    return len(start) >= _HEADER_BYTES and not _native.scan_records(start[:_HEADER_BYTES], [])[2]


def is_compressed(start: bytes) -> bool:
    """A record's length may look like the start of a compressed file, so its checksum decides."""
    is_zlib = start[:1] == b"\x78" and int.from_bytes(start[:2], "big") % 31 == 0
    return (is_zlib or start.startswith(GZIP_MAGIC)) and not is_record(start)


def _chunks(stream: Any, wanted: list[str], location: str) -> Iterator[tuple[int, bytes, Ints]]:
    """Runs of whole records: their offset, their bytes and their table."""
    base, count, data, needed = 0, 0, b"", 0

    def error(cause: str) -> DataError:
        return DataError(cause, location, count)

    while more := stream.read(max(needed - len(data), _SCANNED_AT_ONCE)):
        data += more
        packed, consumed, lost = _native.scan_records(data, wanted)
        if consumed:
            table = np.frombuffer(packed, np.int64).reshape(-1, _RECORD_COLUMNS + 4 * len(wanted))
            yield base, data, table
            base, count, data = base + consumed, count + len(table), data[consumed:]
        if lost and not base:
            refuse_impostor(data, location)
            raise error(f"it is not a TFRecord file: it starts with {data[:16]!r}")
        if lost:
            raise error(f"the length at byte {base:,} is damaged; copy or write the file again")
        length = int.from_bytes(data[:8], "little") if len(data) >= _HEADER_BYTES else 0
        if length > LONGEST_FIELD:
            raise error(f"it has {length:,} bytes; the limit is {LONGEST_FIELD:,}")
        needed = _HEADER_BYTES + length + _FOOTER_BYTES
    if data:
        raise error(
            f"the file is cut short: it ends at byte {base + len(data):,}, "
            f"before byte {base + needed:,}; copy or write it again"
        )


def _label(kind: int, data: bytes) -> Any:
    if kind in (_FLOATS, _INTEGERS):
        values = _native.feature_values(kind, data)
        return values[0] if len(values) == 1 else values
    try:
        return as_label(data) if kind == _ONE_STRING else None
    except ValueError:
        return None
