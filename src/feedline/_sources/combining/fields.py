"""Which fields joined sources share, and the type that each gets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline._errors import BadSamples, DataError
from feedline._fields.image import Image
from feedline._fields.kind import Kind
from feedline._fields.objects import Boxes
from feedline._fields.placement import spelled
from feedline._fields.schema import Schema
from feedline._fields.values import Label, Stored, Undeclared
from feedline._sources.base import Source


def common_schema(parts: Sequence[Source]) -> Schema:
    """The fields that all parts have, for columns that each part's own kinds have prepared."""
    first = parts[0].schema
    for part in parts:
        own = part.schema
        if (own.unpacked, own._nested, bool(own.pictures)) != (
            first.unpacked,
            first._nested,
            bool(first.pictures),
        ):
            raise DataError(
                f"sources must have the same kind of sample, but {parts[0]!r} has "
                f"{first.unpacked} and {part!r} has {own.unpacked}"
            )
    names = [name for name in first if all(name in part.schema for part in parts)]
    kinds = {name: _common_kind(name, parts) for name in names}
    return Schema(kinds, first.unpacked, _nested=first._nested)


def common_dtypes(parts: Sequence[Source], schema: Schema, ragged: bool) -> dict[str, Any]:
    """For each field that is passed through, the one type that it is to have in any batch."""
    parts = [part for part in parts if len(part)]
    examples, dtypes = [part._example() for part in parts], {}
    for name in (n for n, kind in schema.items() if not (kind._follows or kind._is_media)):
        try:
            columns = [
                part.schema[name]._prepared(name, example[name], ragged)
                for part, example in zip(parts, examples, strict=True)
            ]
        except BadSamples:
            continue
        forms = list(map(_form, columns))
        for part, form in zip(parts, forms, strict=True):
            if form != forms[0]:
                raise DataError(f"{name} is {forms[0]} in {parts[0]!r}, but {form} in {part!r}")
        dtypes[name] = common_dtype(columns)
    return dtypes


def _common_kind(name: str, parts: Sequence[Source]) -> Kind:
    kinds = [replace(part.schema[name], origin=None) for part in parts]
    if not any(kind._follows or kind._is_media for kind in kinds):
        if all(isinstance(kind, Label) for kind in kinds):
            return Label()
        is_open = any(isinstance(kind, Undeclared) for kind in kinds)
        return Undeclared(collates=False) if is_open else Stored()
    if all(isinstance(kind, Boxes) for kind in kinds):
        return Boxes()
    if len({getattr(kind, "mode", None) for kind in kinds}) > 1:
        kinds = [replace(kind, mode="RGB") if isinstance(kind, Image) else kind for kind in kinds]
    for part, kind in zip(parts, kinds, strict=True):
        if kind != kinds[0]:
            raise DataError(
                f"{name} is {spelled(kinds[0])} in {parts[0]!r}, but {spelled(kind)} in {part!r}; "
                "declare it alike in both, with fl.Typed"
            )
    return max(kinds, key=lambda kind: getattr(kind, "_doubt", ""))


def common_dtype(fields: Sequence[Any]) -> Any:
    """Integers join floats as those floats, where NumPy would make both float64."""
    if not all(isinstance(field, np.ndarray) and field.dtype.kind in "biuf" for field in fields):
        return None
    return np.result_type(*([field for field in fields if field.dtype.kind == "f"] or fields))


def rounded_rows(name: str, field: Any, dtype: Any) -> dict[int, str]:
    """The rows whose integers `dtype` would round, with the cause."""
    if dtype is None or dtype.kind != "f" or field.dtype.kind not in "iu":
        return {}
    with np.errstate(invalid="ignore", over="ignore"):
        rounded = field.astype(dtype).astype(field.dtype) != field
    return {
        int(place[0]): f"its {name} has {field[tuple(place)]}, which the {dtype} of another source "
        "cannot hold; give all sources one type that can"
        for place in np.argwhere(rounded)
    }


def _form(field: Any) -> str:
    if isinstance(field, np.ndarray):
        return f"an array of shape {field.shape[1:]}"
    return (
        f"a sparse row of width {field.width}" if hasattr(field, "width") else type(field).__name__
    )
