"""From the positions of one step to its Batch."""

from feedline._containers.batch import Batch
from feedline._errors import BadSamples
from feedline._loader.delivery import Delivery
from feedline._loader.renderer import Job, Renderer
from feedline._loader.schedule import Schedule
from feedline._plan.draws import Draws
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._types import Ints


class Pipeline:
    """Makes batches. It keeps nothing of one for the next, so several can be made at once."""

    def __init__(self, source: Source, renderer: Renderer, delivery: Delivery) -> None:
        self.source = source
        self._renderer = renderer
        self._delivery = delivery

    def load(self, indices: Ints, draws: Draws, epoch: int, pad: int, workers: Workers) -> Batch:
        source = self.source
        job = Job(draws, epoch, workers, lambda row: source._error(int(indices[row]), "").place)
        try:
            fields = self._renderer.run(source._select(indices, workers), job)
        except BadSamples as bad:
            raise source._first_error(indices, bad) from None
        return Batch(fields | {"indices": self._delivery.field(indices)}, source._unpacked, pad)


class Epoch:
    """The steps of one epoch, each of which can be loaded on its own."""

    def __init__(
        self, pipeline: Pipeline, schedule: Schedule, shuffle: bool, seed: int, number: int
    ) -> None:
        self._pipeline = pipeline
        self._schedule = schedule
        self._seed = seed
        self._number = number
        self._order = pipeline.source._shuffled(seed, number) if shuffle else None

    def __len__(self) -> int:
        return len(self._schedule)

    def load(self, step: int, workers: Workers) -> Batch:
        positions, pad = self._schedule.positions(step)
        wrapped = positions % self._schedule.count
        indices = wrapped if self._order is None else self._order[wrapped]
        draws = Draws.for_positions(self._seed, self._number, positions)
        return self._pipeline.load(indices, draws, self._number, pad, workers)
