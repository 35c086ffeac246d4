"""Writes RecordIO files, byte for byte as MXNet does."""

import numbers
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from feedline import _native

# Flag, label, id and id2. For one record, this is quicker than the reader's NumPy type.
HEADER = struct.Struct("<IfQQ")


def image_record(label: Any, id_: int, image: bytes, id2: int = 0) -> bytes:
    """One number goes into the header, and an array of labels behind it."""
    if isinstance(label, numbers.Number):
        return HEADER.pack(0, label, id_, id2) + image
    labels = np.asarray(label, "<f4")
    return HEADER.pack(labels.size, 0, id_, id2) + labels.tobytes() + image


def index_line(key: object, offset: int) -> bytes:
    return f"{key}\t{offset}\n".encode(errors="surrogateescape")


def write_indexed(rec: Path, idx: Path, records: Iterable[tuple[int, bytes]]) -> None:
    """`records` are keys with their content."""
    with rec.open("wb") as data, idx.open("wb") as index:
        for key, content in records:
            index.write(index_line(key, data.tell()))
            data.write(_native.frame_record(content))
