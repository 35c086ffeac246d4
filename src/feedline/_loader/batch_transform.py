"""Applies transforms to rows that another engine, such as Ray Data, orders and distributes."""

import contextlib
import functools
import hashlib
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from feedline import _checks
from feedline._engine.batches import BatchRows
from feedline._engine.executor import Executor
from feedline._engine.output import Layout, OutputFormat
from feedline._engine.skipping import Trial
from feedline._errors import DataError
from feedline._fields.image import Image
from feedline._fields.schema import Schema
from feedline._loader.caching import without_cache
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Workers
from feedline._sources.custom.items import Items
from feedline._sources.custom.shapes import Declared
from feedline._types import Ints
from feedline.transforms._base import Step
from feedline.transforms._recipe import Recipe

_IMAGES = Schema({"image": Image(0)})


class BatchTransform:
    """Decodes and transforms a dictionary of columns, as Ray Data's `map_batches` passes it.

    The result has the same columns, with "image" in place of `column`. The object can be pickled.

    Args:
        transforms: a transform, or a list of them.
        column: the column that holds file names, encoded bytes or pixels.
        key: a column of integers that decides each row's random numbers. A row with key n gets the
            pixels that a loader gives at position n. By default the value in `column` decides, so
            the result never depends on how the engine cuts its batches.
        seed: decides the random numbers, together with the epoch and the key.
        epoch: the epoch's number, for the random numbers and for `ByEpoch`.
        layout: "NCHW" or "NHWC".
        dtype: uint8, float32 or float16. By default, what the transforms make.
        on_error: "skip" leaves bad rows out, with a warning that names each.
        threads: the threads for each call. 1 suits an engine that runs a task on every core.
        cache_dir: where seek marks are kept, as for `Loader`.
    """

    def __init__(
        self,
        transforms: Step | Sequence[Step],
        column: str = "image",
        *,
        key: str | None = None,
        seed: int = 0,
        epoch: int = 0,
        layout: Layout = "NCHW",
        dtype: Any = None,
        on_error: Literal["raise", "skip"] = "raise",
        threads: int = 1,
        cache_dir: CacheDir = None,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name != "self"}
        self._column, self._key = column, key
        self._epoch = _checks.integer("epoch", epoch, 0)
        self._skip = _checks.choice("on_error", on_error, ("raise", "skip")) == "skip"
        self._threads = _checks.integer("threads", threads, 1, 1024)
        self._seed = _checks.integer("seed", seed, 0, 2**64 - 1)
        output = OutputFormat.parse(layout, dtype)
        self._executor = Executor(_IMAGES, Recipe(without_cache(transforms)), output, recycled=2)
        self._executor.check()
        self._shared = Shared(cache_folder(cache_dir))

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        for name in (self._column, self._key):
            if name is not None and name not in batch:
                raise KeyError(f"the batch has no column {name!r}; it has {', '.join(batch)}")
        if self._column != "image" and "image" in batch:
            raise ValueError(
                f'the pixels from {self._column!r} would replace the column "image"; rename or '
                'drop that, or pass column="image"'
            )
        images = list(batch[self._column])
        source = Items([(image,) for image in images], Declared(_IMAGES))
        rows = BatchRows(self._positions(batch, images), np.arange(len(images)))
        workers = Workers(self._threads if self._threads > 1 else 0, 0, self._shared)
        with contextlib.closing(workers):
            load = functools.partial(self._executor.load, source, self._seed, self._epoch, workers)
            made = (trial := Trial(load, source, rows)).run()
        for error in trial.errors():
            self._report(error, rows, batch)
        if made is None:
            return {}
        others = {name: values for name, values in batch.items() if name != self._column}
        return {n: _take(values, made.indices) for n, values in others.items()} | {
            "image": made.image
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(BatchTransform, **self._arguments), ()

    def _positions(self, batch: Mapping[str, Any], images: list[Any]) -> Ints:
        if self._key is None:
            return np.array([_digest(image) for image in images], np.int64)
        keys = np.asarray(batch[self._key])
        if keys.dtype.kind not in "iu":
            raise TypeError(f"the column {self._key!r} must hold integers, not {keys.dtype}")
        return keys.astype(np.int64)

    def _report(self, error: DataError, rows: BatchRows, batch: Any) -> None:
        assert error.index is not None
        if error.path is None and "path" in batch:  # as Ray's readers name the column
            error.path, error.record = str(batch["path"][error.index]), None
        elif error.path is None and self._key is not None:
            error.record = int(rows.positions[error.index])
        if not self._skip:
            raise error
        warnings.warn(f"skipped {error}", stacklevel=3)


def _digest(image: Any) -> int:
    if isinstance(image, str | os.PathLike):
        image = os.fsencode(image)
    data = image if isinstance(image, bytes) else np.asarray(image).tobytes()
    return int.from_bytes(hashlib.sha256(data).digest()[:7], "little")


def _take(values: Any, rows: Ints) -> Any:
    if len(rows) == len(values):
        return values
    return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]
