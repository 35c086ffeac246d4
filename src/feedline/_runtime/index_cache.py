"""Keeps a data file's index in the cache folder, and builds it again when the file changes."""

import contextlib
import contextvars
import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._runtime.cache import private_folder
from feedline._runtime.partial_files import appearing_whole
from feedline._runtime.stamps import RemoteStamp, Stamp
from feedline._secrets import without_secrets

Index: TypeAlias = dict[str, NDArray[Any]]

_FOLDER = "indexes-v1"
_STAMP = "__stamp__"
# Building it again is cheaper than a cache folder full of small files.
WORTH_KEEPING_SECONDS = 0.05


class Busy(Exception):
    """Another process is building the index, and the caller has said that it would not wait."""


_waits = contextvars.ContextVar("waits", default=True)


@contextlib.contextmanager
def without_waiting() -> Iterator[None]:
    """Makes `cached_index` raise Busy on this thread where it would wait for another process."""
    token = _waits.set(False)
    try:
        yield
    finally:
        _waits.reset(token)


def cached_index(
    folder: Path | None,
    key: Sequence[object],
    stamp: Stamp | Sequence[object],
    build: Callable[[], Index],
) -> Index:
    """A missing, stale, damaged or unwritable cache only costs time.

    Of the processes that want the index of a remote file, one builds it while the others wait.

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
    if (index := _load(path, expected)) is not None:
        return index
    first = stamp[0] if isinstance(stamp, Sequence) and stamp else stamp
    is_shared = isinstance(first, RemoteStamp) and bool(first.versions)
    with _locked(folder, path) if is_shared else contextlib.nullcontext():
        if not is_shared or (index := _load(path, expected)) is None:
            start = time.monotonic()
            index = build()
            if is_shared or time.monotonic() - start >= WORTH_KEEPING_SECONDS:
                _save(folder, path.name, index | {_STAMP: np.array(expected)})
    return index


@contextlib.contextmanager
def _locked(cache: Path, path: Path) -> Iterator[None]:
    import filelock  # only here, since it imports asyncio

    lock = filelock.FileLock(path.with_suffix(".lock"), -1 if _waits.get() else 0, mode=0o600)
    with contextlib.ExitStack() as stack:
        try:
            private_folder(cache, _FOLDER)
            stack.enter_context(lock)
        except filelock.Timeout:
            raise Busy from None
        except (OSError, NotImplementedError):  # without locks, each process builds its own
            pass
        yield


def to_json(values: object) -> NDArray[np.uint8]:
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
    with (
        contextlib.suppress(OSError),
        appearing_whole(private_folder(cache, _FOLDER) / name) as hidden,
    ):
        hidden.touch(0o600)
        with hidden.open("wb") as file:  # given a path, savez would add .npz
            np.savez(file, **arrays)
