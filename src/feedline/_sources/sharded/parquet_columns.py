"""Turns Arrow's arrays into a batch's fields."""

import sys
from typing import Any, NamedTuple

import numpy as np

from feedline._sources.sharded.fields import array_column

_MOST_GROWTH = 1.25


class Group(NamedTuple):
    """Arrow's arrays for one row group: its image files, and its other columns by name."""

    images: Any
    plain: dict[str, Any]

    @classmethod
    def of(cls, table: Any, image: str | None, plain: list[str], stated_bytes: int) -> "Group":
        """The cache counts `stated_bytes`, in which a value that repeats appears only once."""
        keep = _compacted if table.nbytes > _MOST_GROWTH * stated_bytes else lambda column: column
        images = None if image is None else keep(_image_bytes(table[image]))
        return cls(images, {name: keep(table[name]) for name in plain})


def holds_images(of: Any) -> bool:
    """Bytes, or as Hugging Face stores an image: a struct of bytes and a path."""
    if _is("struct", of) and of.get_field_index("bytes") >= 0:
        of = of.field("bytes").type
    return _is("binary", of) or _is("large_binary", of) or _is("binary_view", of)


def _image_bytes(column: Any) -> Any:
    return (
        column.flatten()[column.type.get_field_index("bytes")] if column.type.num_fields else column
    )


def _compacted(column: Any) -> Any:
    """Holds each distinct text or file once."""
    kinds = ("string", "large_string", "binary", "large_binary")
    return column.dictionary_encode() if any(_is(kind, column.type) for kind in kinds) else column


def joined(pieces: list[Any]) -> Any:
    """One array from pieces of a column, of which some may be compacted."""
    chunks = [
        chunk.dictionary_decode() if _is("dictionary", chunk.type) else chunk
        for piece in pieces
        for chunk in piece.chunks
    ]
    return sys.modules["pyarrow"].concat_arrays(chunks)


def to_field(array: Any) -> Any:
    """The type of the result follows from the column's type alone."""
    if _is_number(array.type):
        return np.array(array.to_numpy(zero_copy_only=False))
    fixed = _is("fixed_size_list", array.type)
    is_list = fixed or _is("list", array.type) or _is("large_list", array.type)
    if not is_list or not _is_number(array.type.value_type):
        return array.to_pylist()
    return array_column([to_field(row.values) for row in array], uniform=fixed)


def label_values(array: Any) -> Any:
    """Returns an array if all labels are integers that int64 holds, and otherwise a list."""
    is_plain = _is("integer", array.type) and not _is("uint64", array.type)
    return to_field(array) if is_plain and not array.null_count else array.to_pylist()


def missing_rows(array: Any) -> list[int]:
    """The rows that `to_field` has no value for. A missing float is NaN, and an object None."""
    of = getattr(array.type, "value_type", array.type)
    if not array.null_count or not _is_number(of) or _is("floating", array.type):
        return []
    rows: list[int] = array.is_null().to_numpy(zero_copy_only=False).nonzero()[0].tolist()
    return rows


def are_numbers(schema: Any, columns: list[str]) -> bool:
    return all(_is_number(schema.field(name).type) for name in columns)


def _is_number(of: Any) -> bool:
    return _is("integer", of) or _is("floating", of) or _is("boolean", of)


def _is(kind: str, of: Any) -> bool:
    test = getattr(sys.modules["pyarrow"].types, f"is_{kind}", None)  # older versions lack some
    return bool(test and test(of))
