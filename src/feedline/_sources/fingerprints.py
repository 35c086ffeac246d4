"""Digests by which a saved state recognises its data. Changing them refuses users' states."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Outlined:
    """Stands for the values that identify a source's samples, which may be costly to find.

    Attributes:
        outline: values that are known without reading, such as each file's number of samples.
        details: gives the values themselves.
        is_costly: whether that takes a pass over the data or its index.
        had_block_order: whether release 0.1 shuffled the source by blocks.
    """

    outline: Iterable[Any]
    details: Callable[[], Iterable[Any]]
    is_costly: bool
    had_block_order: bool


def fingerprint(values: Iterable[Any], in_outline: bool = False) -> str:
    """Returns a digest of arrays and plain values, the same on every machine.

    Args:
        in_outline: whether an Outlined counts with its outline, in place of its details.
    """
    digest = hashlib.sha256()
    for value in values:
        parts: Iterable[Any] = [value]
        if isinstance(value, Outlined):
            parts = value.outline if in_outline else value.details()
        for part in parts:
            digest.update(_canonical(part))
    return digest.hexdigest()[:16]


def _canonical(value: Any) -> bytes:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        return value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()
    if isinstance(value, bytes):
        return value
    if isinstance(value, str | int | float | None):
        return f"{value},".encode(errors="backslashreplace")
    if hasattr(value, "tolist"):
        return _canonical(value.tolist())
    # Other objects count for nothing, since their text may hold an address.
    return b"".join(map(_canonical, value)) if isinstance(value, list | tuple) else b""
