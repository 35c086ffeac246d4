"""Divides an epoch of a stream into steps."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from feedline._engine.batches import BatchRows
from feedline._engine.executor import Executor
from feedline._engine.partners import Partners, Successors
from feedline._fields.schema import Schema
from feedline._loader.epochs import Work
from feedline._loader.schedule import SampleSchedule, Sharding
from feedline._plan.plan import MissingField
from feedline._runtime.workers import Workers
from feedline._sources.custom.external import External
from feedline._sources.custom.items import Items
from feedline._sources.custom.shapes import Declared, Inferred, has_streamed_image, named
from feedline._sources.image_files import LABELLED_IMAGES
from feedline._sources.probing import require_all_placed
from feedline.transforms._linking import combines
from feedline.transforms._recipe import Recipe

# How many of the following samples a partner is drawn from.
_SUCCESSORS = 32


class StreamReader:
    """Treats some samples of a stream as a small source, with an executor for their fields."""

    def __init__(
        self, stream: External, recipe: Recipe, executor_for: Callable[[Schema], Executor]
    ) -> None:
        self.stream, self._recipe, self._executor_for = stream, recipe, executor_for
        self._known: dict[object, tuple[Inferred | Declared, Executor]] = {}
        if stream.schema is not None:
            self._known[None] = Declared(stream.schema), executor_for(stream.schema)
            self._known[None][1].check()
        elif recipe.needs_images:
            with contextlib.suppress(MissingField):
                executor_for(LABELLED_IMAGES).check()

    def lookahead(self, epoch: int) -> int:
        """Returns how many samples past a batch may be partners of its rows."""
        return _SUCCESSORS if combines(self._recipe.phase_of(epoch)) else 0

    def open(self, samples: list[Any], first: int, earlier: list[Any]) -> tuple[Items, Executor]:
        """Returns some samples as a source, and its executor. `first` is the first one's index."""
        key = None
        if self.stream.schema is None:
            images = self._recipe.needs_images or any(map(has_streamed_image, earlier + samples))
            key = images, *named(samples[0], images)
        if key not in self._known:
            shape = _inferred(samples[0], images)
            require_all_placed(Items(samples, shape, first), self._recipe, first)
            self._known[key] = shape, self._executor_for(shape.schema)
        known, executor = self._known[key]
        return Items(samples, known, first), executor


class StreamEpoch:
    """An epoch of a stream, in which each step waits for the samples of all ranks."""

    steps: int | None = None

    def __init__(self, reader: StreamReader, number: int, sharding: Sharding, start: int) -> None:
        self._reader, self.number, self._sharding = reader, number, sharding
        self._stride = sharding.batch_size * sharding.world_size
        self._lookahead = reader.lookahead(number)
        self._backlog = reader.stream._open(number, start)
        self._start = self._reached = start
        # After a pass that was left early, the backlog's numbers are ahead of the positions.
        self._shift = self._backlog.first - start

    def work(self, step: int, workers: Workers) -> Work | None:
        start = self._start + step * self._stride
        samples = self._backlog.read(
            start + self._shift, self._stop(step) + self._lookahead, workers
        )
        count = min(len(samples), self._stride)
        schedule = SampleSchedule(count, self._sharding, 0)
        if not len(schedule):
            return None
        positions, pad = schedule.positions(0)
        partners = None
        if self._lookahead:
            partners = Partners(Successors(self._lookahead, start + len(samples)))
        rows = BatchRows(start + positions, start + positions % count, pad, None, partners)
        # A single rank has no other to keep step with, so it can leave out a batch that is all bad.
        everyone = start + np.arange(count)
        others = BatchRows(everyone, everyone, partners=partners)
        spare = (lambda: others) if self._sharding.world_size > 1 else None
        return rows, *self._reader.open(samples, start, self._backlog.examples), spare

    def mark_delivered(self, step: int) -> int:
        self._reader.stream._release(self._backlog, self._stop(step))
        self._reached = self._backlog.first - self._shift
        return self._reached

    def rows(self) -> int:
        return -(-self._reached // self._sharding.world_size)

    def _stop(self, step: int) -> int:
        return self._start + self._shift + (step + 1) * self._stride


def _inferred(example: Any, images: bool) -> Inferred:
    """Infers the fields of a stream.

    One with images unpacks as `image, label`, whatever else it has.
    """
    shape = Inferred.of(example, images)
    if "image" not in shape.schema.pictures:
        return shape
    unpacked = [name for name in ("image", "label") if name in shape.names]
    return replace(shape, schema=Schema(shape.schema, unpacked, _nested=shape.schema._nested))
