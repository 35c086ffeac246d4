"""Keeps the labels of Parquet files in arrays, without a Python object for each row."""

import sys
from typing import Any

import numpy as np

from feedline._runtime.index_cache import Index, from_json, to_json
from feedline._sources.sharded.labels import Labels
from feedline._sources.sharded.numbering import ErrorAt, Numbering


def stored_labels(columns: list[Any]) -> Index:
    """One of three forms: "numbers" with "missing", "labels" with "codes", or "labels" alone.

    Raises TypeError for values that cannot be labels.
    """
    arrow = sys.modules["pyarrow"]
    types, first = arrow.types, columns[0]
    if len(columns) == 1 and types.is_dictionary(first.type):
        first = first.cast(first.type.value_type)
    if len(columns) == 1 and (types.is_string(first.type) or types.is_large_string(first.type)):
        coded = first.cast(arrow.large_string()).combine_chunks().dictionary_encode("encode")
        return {"labels": to_json(coded.dictionary.to_pylist()), "codes": _numbers(coded.indices)}
    if len(columns) == 1 and _is_plain_number(first.type):
        missing = np.empty(0, np.int64)
        if first.null_count:
            missing = np.flatnonzero(_numbers(first.is_null()))
            first = first.fill_null(arrow.scalar(0).cast(first.type))
        return {"numbers": _numbers(first), "missing": missing}
    if (matrix := _matrix(columns)) is not None:
        return {"numbers": matrix, "missing": np.empty(0, np.int64)}
    parts = [column.to_pylist() for column in columns]
    return {"labels": to_json(parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)))}


def joined_labels(indexes: list[Index], classes: Numbering, error: ErrorAt) -> Labels:
    indexes = [index for index in indexes if index["counts"].sum()]
    if all("codes" in index for index in indexes):
        numbers: dict[Any, int] = {}
        codes = []
        for index in indexes:
            own = [numbers.setdefault(word, len(numbers)) for word in from_json(index["labels"])]
            codes.append(np.array(own, np.int32)[index["codes"]])
        return Labels.of_codes(list(numbers), np.concatenate(codes), classes, error)
    shapes = {index["numbers"].shape[1:] if "numbers" in index else None for index in indexes}
    if len(shapes) == 1 and None not in shapes:
        values = np.concatenate([index["numbers"] for index in indexes])
        missing, start = np.zeros(len(values), bool), 0
        for index in indexes:
            missing[start + index["missing"]] = True
            start += len(index["numbers"])
        return Labels.of_numbers(values, missing, classes, error)
    return Labels([value for index in indexes for value in _values(index)], classes, error)


def distinct_labels(indexes: list[Index]) -> list[Any]:
    """At least one of each label that is a word."""
    return [value for index in indexes if "labels" in index for value in from_json(index["labels"])]


def _values(index: Index) -> list[Any]:
    values: list[Any] = (
        index["numbers"].tolist() if "numbers" in index else from_json(index["labels"])
    )
    return values


def _numbers(column: Any) -> Any:
    """For a column without nulls. Arrow's `to_numpy` would import pandas."""
    column = column.cast("uint8") if str(column.type) == "bool" else column
    chunks = [chunk for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    return np.concatenate(list(map(np.from_dlpack, chunks))) if chunks else np.empty(0, np.int8)


def _is_plain_number(of: Any) -> bool:
    """An unsigned 64-bit number may be too large for a label, and is then a bad sample."""
    types = sys.modules["pyarrow"].types
    is_number = types.is_integer(of) or types.is_boolean(of) or str(of) in ("float", "double")
    return bool(is_number and not types.is_uint64(of))


def _matrix(columns: list[Any]) -> Any:
    """Several columns of numbers, or one of lists of one length; else None."""
    if any(column.null_count for column in columns):
        return None
    if len(columns) > 1:
        if not all(_is_plain_number(column.type) for column in columns):
            return None
        return np.stack([_numbers(column) for column in columns], axis=1)
    (column,) = columns
    if "list" not in str(column.type).partition("<")[0] or not len(column):
        return None
    lists = column.combine_chunks()
    lengths, flat = _numbers(lists.value_lengths()), lists.flatten()
    if not _is_plain_number(flat.type) or flat.null_count or np.ptp(lengths) or not lengths[0]:
        return None
    return _numbers(flat).reshape(len(lists), -1)
