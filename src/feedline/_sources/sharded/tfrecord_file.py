"""Reads the records of a TFRecord file, and the names and values in them."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline import _native
from feedline._errors import DataError
from feedline._runtime.inflate import Inflater
from feedline._signatures import Signature
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.sharded.label_search import EXAMPLES
from feedline._sources.sharded.members import as_label, plain_value
from feedline._sources.sharded.scanner import LONGEST_FIELD
from feedline._types import Ints

HEADER_BYTES, FOOTER_BYTES = 12, 4
_SCANNED_AT_ONCE = 1 << 20

# Kind, Damage and the columns of a Scan, in native/records.
STRINGS, FLOATS, INTEGERS, ONE_STRING, EMPTY, _FEATURE_LIST = range(1, 7)
DAMAGE = {1: "its checksum does not match, so it is damaged", 2: "it is not a tf.Example"}
RECORD_COLUMNS = 4


class FeatureNames:
    """The features of a file's records, those of its first record, and their feature lists."""

    def __init__(self) -> None:
        self.features: list[str] = []
        self.first: list[str] = []
        self.lists: list[str] = []

    def add(self, data: bytes, at: int, length: int) -> None:
        """Adds those of the record whose content is at `at`."""
        stored = _native.feature_names(data[at : at + length])
        found = {name.decode(errors="replace") for name in stored}
        if new := sorted(found.difference(self.features, self.lists)):
            record = data[at - HEADER_BYTES : at + length + FOOTER_BYTES]
            table = np.frombuffer(_native.scan_records(record, new)[0], np.int64)
            for name, kind in zip(new, table[RECORD_COLUMNS::4], strict=True):
                (self.lists if kind == _FEATURE_LIST else self.features).append(name)
            self.first = self.first or self.features.copy()


def examples_in(stream: Any, names: list[str], location: str) -> dict[str, list[Any]]:
    """The values of some features in the first records of a file."""
    examples: dict[str, list[Any]] = {name: [] for name in names}
    rows = (
        (data, row)
        for _, data, table in chunks(stream, names, location)
        for row in table[:, RECORD_COLUMNS:].reshape(len(table), -1, 4).tolist()
    )
    for data, row in itertools.islice(rows, EXAMPLES):
        for name, (kind, at, length, count) in zip(names, row, strict=True):
            if count:
                value = data[at : at + length]
                own = plain_value(value) if kind == ONE_STRING else label_of(kind, value)
                examples[name].append(own)
    return examples


def chunks(stream: Any, wanted: list[str], location: str) -> Iterator[tuple[int, bytes, Ints]]:
    """Runs of whole records: their offset, their bytes and their table."""
    base, count, data, needed = 0, 0, b"", 0

    def error(cause: str) -> DataError:
        return DataError(cause, location, count)

    while more := stream.read(max(needed - len(data), _SCANNED_AT_ONCE)):
        data += more
        packed, consumed, lost = _native.scan_records(data, wanted)
        if consumed:
            table = np.frombuffer(packed, np.int64).reshape(-1, RECORD_COLUMNS + 4 * len(wanted))
            yield base, data, table
            base, count, data = base + consumed, count + len(table), data[consumed:]
        if lost and not base:
            refuse_known_bad_file(data, location)
            raise error(f"it is not a TFRecord file: it starts with {data[:16]!r}")
        if lost:
            raise error(f"the length at byte {base:,} is damaged; copy or write the file again")
        length = int.from_bytes(data[:8], "little") if len(data) >= HEADER_BYTES else 0
        if length > LONGEST_FIELD:
            raise error(f"it has {length:,} bytes; the limit is {LONGEST_FIELD:,}")
        needed = HEADER_BYTES + length + FOOTER_BYTES
    if data:
        raise error(
            f"the file is cut short: it ends at byte {base + len(data):,}, "
            f"before byte {base + needed:,}; copy or write it again"
        )


def label_of(kind: int, data: bytes) -> Any:
    if not kind:
        return None
    if kind == ONE_STRING:
        with contextlib.suppress(ValueError):
            return as_label(data)
        return None
    values = _native.feature_values(kind, data)
    if kind == STRINGS:
        return [value.decode(errors="replace") for value in values if isinstance(value, bytes)]
    return values[0] if len(values) == 1 else values


def is_record(start: bytes) -> bool:
    return len(start) >= HEADER_BYTES and not _native.scan_records(start[:HEADER_BYTES], [])[2]


def is_compressed(start: bytes) -> bool:
    """A record's length may look like the start of a compressed file, so its checksum decides."""
    is_zlib = start[:1] == b"\x78" and int.from_bytes(start[:2], "big") % 31 == 0
    return (is_zlib or Signature.GZIP.matches(start)) and not is_record(start)


def unpacked(file: Any) -> Any:
    """Returns the records in a file that may be compressed."""
    compressed = is_compressed(file.read(HEADER_BYTES))
    file.seek(0)
    return Inflater(file) if compressed else file
