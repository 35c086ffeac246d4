"""Digests by which a saved state recognises its data. Changing them refuses users' states."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np


def fingerprint(values: Iterable[Any]) -> str:
    """A digest of arrays and plain values, the same on every machine."""
    digest = hashlib.sha256()
    for value in values:
        digest.update(_canonical(value))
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
