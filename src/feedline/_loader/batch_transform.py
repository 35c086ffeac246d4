"""Transforms for rows that another engine orders and distributes."""

import functools
import hashlib
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from feedline import _checks
from feedline._errors import BadSamples
from feedline._loader.delivery import Delivery, Layout
from feedline._loader.pipeline import Pipeline, Rows
from feedline._loader.renderer import Renderer
from feedline._runtime.buffers import BufferPool
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Workers
from feedline._sources.custom.items import Items
from feedline._types import Ints
from feedline.transforms._base import Step
from feedline.transforms._recipe import Recipe


class BatchTransform:
    """Decodes and transforms a dictionary of columns, as Ray Data's `map_batches` passes it.

    The result has the same columns, with "image" in place of `column`. The object pickles.

    Args:
        column: holds file names, encoded bytes or pixels.
        key: a column of integers that decides each row's random draws. A row with key n gets the
            pixels that a loader gives at position n. By default the value in `column` decides, so
            the result never depends on how the engine cuts its batches.
        on_error: "skip" leaves bad rows out, with a warning that names each.
        threads: 1 suits an engine that runs a task on every core.

    The other arguments are the loader's.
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
        delivery = Delivery("numpy", layout, dtype, ragged=False)
        renderer = Renderer(Recipe(transforms), delivery, BufferPool(keep=2))
        nothing = Items([], ["image"], images=True)
        renderer.rehearse(nothing)
        seed = _checks.integer("seed", seed, 0, 2**64 - 1)
        self._pipeline = Pipeline(nothing, renderer, delivery, seed)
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
        pipeline = self._pipeline.reading(Items([(i,) for i in images], ["image"], images=True))
        rows = Rows(self._positions(batch, images), np.arange(len(images)))
        workers = Workers(self._threads if self._threads > 1 else 0, 0, self._shared)
        try:
            while len(rows.indices):
                try:
                    image = pipeline.attempt(rows, self._epoch, workers).image
                except BadSamples as bad:
                    self._report(bad, rows, pipeline, batch)
                    rows = rows.take(np.delete(np.arange(len(rows.indices)), list(bad.causes)))
                else:
                    others = {n: values for n, values in batch.items() if n != self._column}
                    return {n: _take(v, rows.indices) for n, v in others.items()} | {"image": image}
        finally:
            workers.close()
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(BatchTransform, **self._arguments), ()

    def _positions(self, batch: Mapping[str, Any], images: list[Any]) -> Ints:
        if self._key is None:
            return np.array([_digest(image) for image in images], np.int64)
        keys = np.asarray(batch[self._key])
        if keys.dtype.kind not in "iu":
            raise TypeError(f"the column {self._key!r} must hold integers, not {keys.dtype}")
        return keys.astype(np.int64)

    def _report(self, bad: BadSamples, rows: Rows, pipeline: Pipeline, batch: Any) -> None:
        for row, cause in sorted(bad.causes.items()):
            index = int(rows.indices[row])
            error = pipeline.source._error(index, cause)
            if error.path is None and "path" in batch:  # as Ray's readers name the column
                error.path, error.record = str(batch["path"][index]), None
            elif error.path is None and self._key is not None:
                error.record = int(rows.positions[row])
            if not self._skip:
                raise error from bad.__cause__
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
