"""From the positions of one step to its Batch."""

import numpy as np

from feedline._containers.batch import Batch
from feedline._errors import BadSamples
from feedline._loader.delivery import Delivery
from feedline._loader.order import Permutation, Schedule
from feedline._loader.renderer import Renderer
from feedline._plan.draws import Draws
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._types import Ints


class Pipeline:
    """Makes batches. It keeps nothing of one for the next, so several can be made at once."""

    def __init__(self, source: Source, renderer: Renderer, delivery: Delivery) -> None:
        self._source = source
        self._renderer = renderer
        self._delivery = delivery

    def load(self, indices: Ints, draws: Draws, pad: int, workers: Workers) -> Batch:
        source = self._source

        def place(row: int) -> str:
            return source._error(int(indices[row]), "").place

        try:
            samples = source._select(indices, workers)
            images = samples.open_images(self._renderer.headers, workers)
            fields = {"image": self._renderer.run(images, draws, workers, place)}
        except BadSamples as bad:
            raise source._first_error(indices, bad) from None
        sizes = np.stack([images.heights, images.widths], axis=1)
        for name, value in {**samples.fields, "indices": indices, "original_size": sizes}.items():
            fields[name] = self._delivery.field(value)
        return Batch(fields, source._unpacked, pad)


class Epoch:
    """The steps of one epoch, each of which can be loaded on its own."""

    def __init__(
        self, pipeline: Pipeline, schedule: Schedule, shuffle: bool, seed: int, number: int
    ) -> None:
        self._pipeline = pipeline
        self._schedule = schedule
        self._seed = seed
        self._number = number
        self._order = Permutation(schedule.count, seed, number) if shuffle else None

    def __len__(self) -> int:
        return len(self._schedule)

    def load(self, step: int, workers: Workers) -> Batch:
        positions, pad = self._schedule.positions(step)
        wrapped = positions % self._schedule.count
        indices = wrapped if self._order is None else self._order[wrapped]
        draws = Draws.for_positions(self._seed, self._number, positions)
        return self._pipeline.load(indices, draws, pad, workers)
