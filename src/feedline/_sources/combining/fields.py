"""Which fields joined sources share, and the type that each gets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline._errors import BadSamples, DataError
from feedline._plan.annotations import MIRRORED_KEYPOINTS
from feedline._runtime.workers import Workers
from feedline._sources.base import Source

_PROBED = 32


def common_fields(parts: Sequence[Source]) -> dict[str, Any]:
    """The fields that all parts have, with the one type that each is to have in any batch."""
    parts = [part for part in parts if len(part)]
    examples = [_example(part) for part in parts]
    names = [name for name in examples[0] if all(name in example for example in examples)]
    if "keypoints" in names and len({MIRRORED_KEYPOINTS in e for e in examples}) > 1:
        raise DataError("only some of the sources say which keypoints are left and right")
    for name in names:
        forms = [_form(example[name]) for example in examples]
        for part, form in zip(parts, forms, strict=True):
            if form != forms[0]:
                raise DataError(f"{name} is {forms[0]} in {parts[0]!r}, but {form} in {part!r}")
    return {name: common_dtype([example[name] for example in examples]) for name in names}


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


def _example(part: Source) -> Mapping[str, Any]:
    """The fields of the first good sample."""
    for index in range(min(len(part), _PROBED)):
        try:
            return part._select(np.array([index]), Workers()).fields
        except BadSamples as bad:
            error = part._error(index, bad.causes[0])
    raise error
