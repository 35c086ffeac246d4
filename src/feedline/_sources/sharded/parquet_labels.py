"""Keeps the labels of Parquet files in arrays, without a Python object for each row."""

import sys
from typing import Any

import numpy as np

from feedline._runtime.index_cache import Index, from_json, to_json
from feedline._sources.sharded.labels import Labels
from feedline._sources.sharded.numbering import ErrorAt, Numbering

_TEXTS = ("string", "large_string", "string_view")


def stored_labels(columns: list[Any]) -> Index:
    """Returns the labels in some columns as arrays. Raises TypeError for what JSON cannot hold.

    Words are the distinct "labels", and each row's place among them in "codes". Numbers are
    "numbers" with the rows that are "missing", and vectors also have "lengths". Anything else is
    no label, and is kept as "labels" only to be refused.
    """
    arrow = sys.modules["pyarrow"]
    types, first = arrow.types, columns[0]
    if len(columns) == 1 and types.is_dictionary(first.type):
        columns = [first := first.cast(first.type.value_type)]
    if len(columns) == 1 and str(first.type) in _TEXTS:
        coded = first.cast(arrow.large_string()).combine_chunks().dictionary_encode("encode")
        return {"labels": to_json(coded.dictionary.to_pylist()), "codes": _numbers(coded.indices)}
    if all(_is_number(column.type) for column in columns):
        values, absent = zip(*map(_filled, columns), strict=True)
        missing = np.any(absent, axis=0)
        if len(columns) == 1:
            return {"numbers": values[0], "missing": missing.nonzero()[0]}
        return _vectors(
            np.stack(values, axis=1).ravel(), np.full(len(first), len(columns)), missing
        )
    is_list = "list" in str(first.type).partition("<")[0]
    if len(columns) == 1 and is_list and _is_number(first.type.value_type):
        lists = first.combine_chunks()
        lengths, missing = _filled(lists.value_lengths())
        numbers, gaps = _filled(lists.flatten())
        missing[lengths.cumsum().searchsorted(gaps.nonzero()[0], side="right")] = True
        return _vectors(numbers, lengths, missing)
    parts = [column.to_pylist() for column in columns]
    return {"labels": to_json(parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)))}


def joined_labels(indexes: list[Index], classes: Numbering, error: ErrorAt) -> Labels:
    """Returns the labels of all the rows that these results of `stored_labels` cover."""
    indexes = [index for index in indexes if index["counts"].sum()]
    if all("codes" in index for index in indexes):
        numbers: dict[Any, int] = {}
        codes = []
        for index in indexes:
            own = [numbers.setdefault(word, len(numbers)) for word in from_json(index["labels"])]
            codes.append(np.array(own, np.int32)[index["codes"]])
        return Labels.of_codes(list(numbers), np.concatenate(codes), classes, error)
    if not all("numbers" in index for index in indexes):
        values = [value for index in indexes for value in from_json(index["labels"])]
        return Labels(values, classes, error)
    counts = np.array([index["counts"].sum() for index in indexes])
    missing = np.zeros(counts.sum(), bool)
    for index, start in zip(indexes, counts.cumsum() - counts, strict=True):
        missing[start + index["missing"]] = True
    flat = np.concatenate([index["numbers"] for index in indexes])
    if "lengths" not in indexes[0]:
        return Labels.of_numbers(flat, missing, classes, error)
    lengths = np.concatenate([index["lengths"] for index in indexes]).astype(np.int64)
    return Labels.of_vectors(flat, lengths, missing, error)


def distinct_labels(indexes: list[Index]) -> list[Any]:
    """Returns at least one of each label that is a word."""
    return [value for index in indexes if "labels" in index for value in from_json(index["labels"])]


def _vectors(numbers: Any, lengths: Any, missing: Any) -> Index:
    if missing.any():
        numbers, lengths = numbers[~missing.repeat(lengths)], lengths * ~missing
    return {"numbers": numbers, "lengths": lengths, "missing": missing.nonzero()[0]}


def _filled(column: Any) -> tuple[Any, Any]:
    """Returns a column's numbers, and which of them are null or too large for a label."""
    column = column.cast("float32") if str(column.type) == "halffloat" else column
    missing = np.zeros(len(column), bool)
    if column.null_count:
        missing = _numbers(column.is_null()).view(bool)
        column = column.fill_null(sys.modules["pyarrow"].scalar(0).cast(column.type))
    values = _numbers(column)
    if values.dtype == np.uint64:
        values = values.view(np.int64)
        missing |= values < 0
    return values, missing


def _numbers(column: Any) -> Any:
    """Returns a column that has no nulls. Arrow's `to_numpy` would import pandas."""
    column = column.cast("uint8") if str(column.type) == "bool" else column
    chunks = [chunk for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    return np.concatenate(list(map(np.from_dlpack, chunks))) if chunks else np.empty(0, np.int8)


def _is_number(of: Any) -> bool:
    types = sys.modules["pyarrow"].types
    return bool(types.is_integer(of) or types.is_boolean(of) or types.is_floating(of))
