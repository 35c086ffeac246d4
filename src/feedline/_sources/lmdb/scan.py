"""The program that indexes a database: `python -m` this module, with a file and a key prefix.

It writes an .npz to its standard output. It has a process of its own because liblmdb maps the file
and trusts it, so that damage ends the process, and because the lmdb package will not open a file
that the user's program has open.
"""

import io
import itertools
import json
import re
import resource
import sys
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from feedline._signatures import Signature
from feedline._sources.lmdb.protobuf import Malformed
from feedline._sources.lmdb.records import FILE, PARSERS, Record, Storage, layout_of

DAMAGED = "the database is cut or damaged; download or write it again"
_PROBED = 32
_COUNT_KEY = b"num-samples"
_FIRST_LABEL = re.compile(rb"label-(0+[01])")
_BOOKKEEPING = (_COUNT_KEY, b"length", b"__len__", b"__keys__")
_OWN_CLASS = "read it with a class of your own that has __len__ and __getitem__"


class Refused(Exception):
    """Why the database as a whole cannot be read."""


class _Table:
    """The columns of an index, filled a sample at a time."""

    def __init__(self, file_size: int, map_start: int) -> None:
        self._file_size, self._map_start = file_size, map_start
        self._storages: dict[Storage, int] = {}
        self._faults: dict[int, str] = {}
        self._columns = {"offsets": array("q"), "lengths": array("q"), "storages": array("i")}
        # Each of these has any number of values for a sample, and a column of their counts.
        self._lists: dict[str, tuple[array[Any], array[int]]] = {
            **{name: (array("B"), array("i")) for name in ("key", "text")},
            **{name: (array("d"), array("i")) for name in ("label", "boxes", "extras")},
        }
        self._has_float_labels = False

    def add(self, value: memoryview, record: Record, key: bytes = b"", text: bytes = b"") -> None:
        offset = _address(value) - self._map_start if len(value) else 0
        if not 0 <= offset <= self._file_size - len(value):
            raise Refused(DAMAGED)
        columns = self._columns
        columns["offsets"].append(offset + record.start)
        columns["lengths"].append(record.end - record.start)
        columns["storages"].append(self._storages.setdefault(record.storage, len(self._storages)))
        rows = key, text, record.label, record.boxes, record.extras
        for (values, counts), row in zip(self._lists.values(), rows, strict=True):
            values.extend(row)
            counts.append(len(row))
        self._has_float_labels |= bool(record.label) and type(record.label[0]) is float

    def add_bad(self, cause: str, key: bytes = b"") -> None:
        self._faults[len(self._columns["offsets"])] = cause
        self.add(memoryview(b""), Record(FILE, 0, 0), key)

    def arrays(self, **facts: Any) -> dict[str, Any]:
        facts |= {"storages": list(self._storages), "faults": list(self._faults.items())}
        arrays = {"facts": _as_json(facts | {"has_float_labels": self._has_float_labels})}
        arrays |= {name: np.asarray(column) for name, column in self._columns.items()}
        for name, (values, counts) in self._lists.items():
            arrays[name], arrays[f"{name}_counts"] = np.asarray(values), np.asarray(counts)
            if not values:
                arrays[f"{name}_counts"] = np.empty(0, np.int32)
        return arrays


def scan(file: str, prefix: bytes) -> dict[str, Any]:
    """Returns the index of the samples whose keys start with `prefix`. Raises Refused."""
    import lmdb

    size = Path(file).stat().st_size
    try:
        with (
            lmdb.open(file, subdir=False, readonly=True, lock=False, create=False) as database,
            database.begin(buffers=True) as reader,
        ):
            if size % database.stat()["psize"]:
                raise Refused(DAMAGED)
            if not (cursor := reader.cursor()).first():
                raise Refused("the database is empty")
            table = _Table(size, _start_of_map(_address(cursor.key())))
            if sum(1 for _ in cursor.iternext(values=False)) != database.stat()["entries"]:
                raise Refused(DAMAGED)
            if cursor.set_range(b"label-") and (found := _FIRST_LABEL.fullmatch(cursor.key())):
                return _scan_text(reader, prefix, table, len(found[1]))
            return _scan_values(reader, prefix, table)
    except lmdb.Error as error:
        raise Refused(f"{DAMAGED} ({error})") from error


def _scan_values(reader: Any, prefix: bytes, table: _Table) -> dict[str, Any]:
    """Indexes a database that has a sample under each key."""
    first = list(itertools.islice(_entries(reader, prefix), _PROBED))
    if not first:
        raise Refused(f"none of its keys starts with {prefix!r}" if prefix else "it has no samples")
    layout, votes = Counter(layout_of(value) for _, value in first).most_common(1)[0]
    if layout is None or 2 * votes <= len(first):
        raise Refused(_why_unknown(first))
    parse = PARSERS[layout]
    for key, value in _entries(reader, prefix):
        try:
            record = parse(value)
        except Malformed as error:
            table.add_bad(str(error), key)
        else:
            table.add(value, record, key)
    return table.arrays(layout=layout)


def _scan_text(reader: Any, prefix: bytes, table: _Table, digits: int) -> dict[str, Any]:
    """Indexes a text-recognition set, which has an image and a label for each number."""
    stem = prefix or b"image-"
    if not (cursor := reader.cursor()).set_range(stem) or not bytes(cursor.key()).startswith(stem):
        cursor.set_range(b"image") or cursor.first()
        other = bytes(cursor.key()).decode(errors="replace").rstrip("0123456789")
        raise Refused(
            f"it has labels, but no key starts with {stem!r}; say how the images' keys start, as "
            f"in prefix={json.dumps(other)}"
        )

    def get(start: bytes, number: int) -> Any:
        return reader.get(b"%s%0*d" % (start, digits, number))

    def has(number: int) -> bool:
        return get(stem, number) is not None

    first, entries = 0 if has(0) else 1, reader.stat()["entries"]
    if (stated := reader.get(_COUNT_KEY)) is not None:
        if not (stated := bytes(stated).strip()).isdigit() or not 0 < int(stated[:20]) <= entries:
            raise Refused(f"its num-samples is {stated[:20]!r}, but it has {entries:,} keys")
        # Keys past the count are left over from a longer set that was written to the same file.
        stop = int(stated) + (first or has(int(stated)))
    elif prefix:
        stop = first + sum(1 for _ in _entries(reader, stem))
    else:
        raise Refused(
            "it has no num-samples, so it may not have been written to its end; to read what is "
            'there, pass prefix="image-"'
        )
    for number in range(first, stop):
        image, text = get(stem, number), get(b"label-", number)
        if image is None or text is None:
            table.add_bad(f"its {'image' if image is None else 'label'} is missing")
        else:
            table.add(image, Record(FILE, 0, len(image)), text=bytes(text))
    return table.arrays(
        layout="text", stem=stem.decode(errors="replace"), first=first, digits=digits
    )


def _entries(reader: Any, prefix: bytes) -> Iterator[tuple[bytes, memoryview]]:
    if (cursor := reader.cursor()).set_range(prefix):
        for view, value in cursor:
            if not (key := bytes(view)).startswith(prefix):
                return
            if key not in _BOOKKEEPING:
                yield key, value


def _why_unknown(entries: list[tuple[bytes, memoryview]]) -> str:
    strange = [entry for entry in entries if layout_of(entry[1]) is None] or entries
    key, start = strange[0][0], bytes(strange[0][1][:16])
    if Signature.PICKLE.matches(start):
        return f"its values are pickles, and feedline never unpickles data; {_OWN_CLASS}"
    return (
        "its values are not all image files, Caffe's Datum or Caffe2's TensorProtos: that of "
        f"{key[:80]!r} starts with {start!r}; choose keys with prefix=, or {_OWN_CLASS}"
    )


def _address(view: memoryview) -> int:
    address: int = np.frombuffer(view, np.uint8).ctypes.data
    return address


def _start_of_map(address: int) -> int:
    """Returns where the mapped file that `address` lies in starts, which lmdb does not tell."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, _, offset, *_ = line.split()
        start, end = (int(part, 16) for part in span.split(b"-"))
        if start <= address < end:
            return start - int(offset, 16)
    raise Refused(DAMAGED)


def _as_json(value: object) -> Any:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def main(file: str, prefix_in_hex: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        arrays = scan(file, bytes.fromhex(prefix_in_hex))
    except Refused as refusal:
        arrays = {"refusal": _as_json(str(refusal))}
    np.savez(packed := io.BytesIO(), **arrays)
    sys.stdout.buffer.write(packed.getbuffer())


if __name__ == "__main__":
    main(*sys.argv[1:])
