"""The bytes of MXNet's RecordIO.

A record is one or more parts, each a magic word, a word of kind and length, and content padded to
four bytes. A writer cuts a record wherever its content holds the magic, so a reader joins the
parts with the magic between them. An image record starts with a header and an array of labels.
"""

import os
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import numpy as np

MAGIC = 0xCED7230A
LENGTH_BITS = 29
PART_HEADER = struct.Struct("<II")
IMAGE_HEADER = np.dtype([("flag", "<u4"), ("label", "<f4"), ("id", "<u8"), ("id2", "<u8")])


class Part(IntEnum):
    WHOLE = 0
    FIRST = 1
    MIDDLE = 2
    LAST = 3


class Malformed(Exception):
    """Carries the cause, in words for the user."""


class Extent(NamedTuple):
    start: int
    length: int

    @property
    def padded_end(self) -> int:
        return self.start + self.length + -self.length % 4


def read_at(file: BinaryIO | int, offset: int, length: int) -> bytes:
    """`file` may be a descriptor, whose position is then left alone."""
    if isinstance(file, int):
        return os.pread(file, length, offset)
    file.seek(offset)
    return file.read(length)


def parts_of(file: BinaryIO | int, offset: int, size: int) -> list[Extent]:
    """The contents of the record at `offset` of a file of `size` bytes."""
    parts: list[Extent] = []
    while True:
        header = read_at(file, offset, PART_HEADER.size) if offset < size else b""
        if len(header) < PART_HEADER.size:
            raise _cut(size, offset + PART_HEADER.size)
        magic, word = PART_HEADER.unpack(header)
        kind, length = divmod(word, 1 << LENGTH_BITS)
        expected = (Part.MIDDLE, Part.LAST) if parts else (Part.WHOLE, Part.FIRST)
        if magic != MAGIC or kind not in expected:
            raise Malformed(f"no {'part of it' if parts else 'record'} starts at byte {offset:,}")
        part = Extent(offset + PART_HEADER.size, length)
        if part.start + length > size:
            raise _cut(size, part.start + length)
        parts.append(part)
        if kind in (Part.WHOLE, Part.LAST):
            return parts
        offset = part.padded_end


def read_record(file: BinaryIO | int, offset: int, size: int) -> bytes:
    parts = parts_of(file, offset, size)
    contents = (read_at(file, part.start, part.length) for part in parts)
    return struct.pack("<I", MAGIC).join(contents)


def record_offsets(file: BinaryIO | int, size: int) -> Iterator[int]:
    """Yields each record's offset before checking the record."""
    offset = 0
    while offset < size:
        yield offset
        offset = parts_of(file, offset, size)[-1].padded_end


def _cut(size: int, needed: int) -> Malformed:
    return Malformed(f"the file is cut short: it ends at byte {size:,}, before byte {needed:,}")
