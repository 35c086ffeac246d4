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

from feedline._runtime.cache import private_folder
from feedline._runtime.stamps import Stamp
from feedline._secrets import without_secrets

Index: TypeAlias = dict[str, NDArray[Any]]

_FOLDER = "indexes-v1"
_STAMP = "__stamp__"
# Building it again is cheaper than a cache folder full of small files.
WORTH_KEEPING_SECONDS = 0.05


def cached_index(
    folder: Path | None,
    key: Sequence[object],
    stamp: Stamp | Sequence[object],
    build: Callable[[], Index],
) -> Index:
    """A missing, stale, damaged or unwritable cache only costs time.

    Args:
        key: the kind of index with its version, the file's path, and the options that shape it.
            URLs lose their secrets, so a new signature finds the same index.
        stamp: the file's stamp, or a tuple with those of several files.
        build: returns arrays that are stored without pickling.
    """
    if folder is None:
        return build()
    name = _storable(tuple(key))
    path = folder / _FOLDER / f"{hashlib.sha256(repr(name).encode()).hexdigest()[:32]}.npz"
    expected = repr((name, _storable(stamp)))
    if (index := _load(path, expected)) is None:
        start = time.monotonic()
        index = build()
        if time.monotonic() - start >= WORTH_KEEPING_SECONDS:
            _save(folder, path.name, index | {_STAMP: np.array(expected)})
    return index


def to_json(values: list[Any]) -> NDArray[np.uint8]:
    """For an index, which holds only arrays."""
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


def from_json(stored: NDArray[np.uint8]) -> Any:
    return json.loads(stored.tobytes())


def _storable(value: object) -> object:
    if isinstance(value, Stamp):
        return value.fingerprint
    if type(value) is tuple:
        return tuple(map(_storable, value))
    if type(value) is list:
        return list(map(_storable, value))
    return without_secrets(value) if isinstance(value, str) else value


def _load(path: Path, expected: str) -> Index | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if stored[_STAMP].item() == expected:
                return {name: stored[name] for name in stored.files if name != _STAMP}
    except Exception:  # zipfile and NumPy fail in many ways on damaged bytes
        return None
    return None


def _save(cache: Path, name: str, arrays: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):
        folder = private_folder(cache, _FOLDER)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            (partial := Path(scratch, name)).touch(0o600)
            np.savez(partial, **arrays)
            partial.replace(folder / name)
