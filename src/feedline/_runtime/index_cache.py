"""Keeps a data file's index in the cache folder, and builds it again when the file changes."""

import contextlib
import hashlib
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Index: TypeAlias = dict[str, NDArray[Any]]

_FOLDER = "indexes-v1"
_STAMP = "__stamp__"
# Building it again is cheaper than a cache folder full of small files.
WORTH_KEEPING_SECONDS = 0.05


def cached_index(
    folder: Path | None, key: Sequence[object], stamp: Sequence[object], build: Callable[[], Index]
) -> Index:
    """A missing, stale, damaged or unwritable cache only costs time.

    Args:
        key: the kind of index with its version, the file's path, and the options that shape it.
        stamp: what changes with the file's content.
        build: returns arrays that are stored without pickling.
    """
    if folder is None:
        return build()
    path = folder / _FOLDER / f"{hashlib.sha256(repr(tuple(key)).encode()).hexdigest()[:32]}.npz"
    expected = repr((tuple(key), tuple(stamp)))
    if (index := _load(path, expected)) is None:
        start = time.monotonic()
        index = build()
        if time.monotonic() - start >= WORTH_KEEPING_SECONDS:
            _save(path, index | {_STAMP: np.array(expected)})
    return index


def to_json(values: list[Any]) -> NDArray[np.uint8]:
    """For an index, which holds only arrays."""
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


def from_json(stored: NDArray[np.uint8]) -> Any:
    return json.loads(stored.tobytes())


def _load(path: Path, expected: str) -> Index | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if stored[_STAMP].item() == expected:
                return {name: stored[name] for name in stored.files if name != _STAMP}
    except Exception:  # zipfile and NumPy fail in many ways on damaged bytes
        return None
    return None


def _save(path: Path, arrays: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            np.savez(partial := Path(scratch, path.name), **arrays)
            partial.replace(path)
