"""Reads protocol buffers in place. The protobuf package does not say where a field's bytes lie."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
# A repeated float that is not packed has a tag before each value. Such a run is one Field.
_RUN_OF_FLOATS = re.compile(rb"(?s)(.)....(?:\1....)*+")


class Malformed(ValueError):
    """Bytes that are not the message that was expected."""


class Field(NamedTuple):
    """A field's wire type, and where its value lies in the outermost message."""

    wire_type: int
    start: int
    end: int


class Message:
    """The fields of the message in `data[start:end]`, by number. Raises Malformed."""

    def __init__(self, data: memoryview, start: int = 0, end: int | None = None) -> None:
        self.data, end = data, len(data) if end is None else end
        self.fields: dict[int, list[Field]] = defaultdict(list)
        while start < end:
            tag, at = _varint(data, start, end)
            wire_type = tag & 7
            if wire_type == VARINT:
                stop = _varint(data, at, end)[1]
            elif wire_type == DELIMITED:
                length, at = _varint(data, at, end)
                stop = at + length
            elif wire_type == FIXED32:
                run = _RUN_OF_FLOATS.match(data, start, end) if tag < 0x80 else None
                stop = run.end() if run else at + 4
            else:
                stop = at + 8
            if stop > end or tag < 8 or wire_type not in (VARINT, FIXED64, DELIMITED, FIXED32):
                raise Malformed("its protocol buffer is cut or damaged")
            self.fields[tag >> 3].append(Field(wire_type, at, stop))
            start = stop

    def integers(self, number: int) -> list[int]:
        """Returns the values of an integer field, packed or not."""
        values = []
        for _, at, end in self._of_type(number, VARINT, DELIMITED):
            while at < end:
                value, at = _varint(self.data, at, end)
                values.append(value - (value >> 63 << 64))
        return values

    def integer(self, number: int) -> int | None:
        """Returns the value of an integer field that does not repeat."""
        return self.integers(number)[-1] if self._of_type(number, VARINT) else None

    def floats(self, number: int) -> list[float]:
        """Returns the values of a float field, packed or not."""
        return [
            value
            for wire_type, start, end in self._of_type(number, FIXED32, DELIMITED)
            for value in floats_in(self.data[start:end], wire_type == FIXED32).tolist()
        ]

    def strings(self, number: int) -> list[Field]:
        """Returns where the values of a bytes field lie."""
        return self._of_type(number, DELIMITED)

    def messages(self, number: int) -> list["Message"]:
        return [Message(self.data, start, end) for _, start, end in self.strings(number)]

    def _of_type(self, number: int, *wire_types: int) -> list[Field]:
        fields = self.fields.get(number, [])
        for field in fields:
            if field.wire_type not in wire_types:
                raise Malformed(f"field {number} of its protocol buffer has the wrong type")
        return fields


def floats_in(data: Any, has_tags: bool) -> NDArray[np.float32]:
    """Returns a view of the floats in a Field's bytes."""
    stride = 4 + has_tags
    count, rest = divmod(len(data) + has_tags, stride)
    if rest:
        raise Malformed("a list of floats in its protocol buffer is cut")
    return np.ndarray(count, "<f4", data, strides=stride)


def _varint(data: memoryview, at: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while at < end and shift < 64:
        byte = data[at]
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return value & (2**64 - 1), at
    raise Malformed("its protocol buffer is cut or damaged")
