"""From the rows of one step to its Batch."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline._containers.batch import Batch
from feedline._errors import BadSamples, DataError
from feedline._loader.delivery import Delivery
from feedline._loader.job import Job
from feedline._loader.renderer import Renderer
from feedline._plan.draws import Draws, Keys, position_keys
from feedline._runtime.memory import located
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._types import Ints

# Only images are transformed at random, and seeding a batch costs about as much as gathering it.
_NO_DRAWS = Draws.for_positions(0, 0, np.empty(0, np.int64))


class Rows(NamedTuple):
    """Positions in an epoch's order, the samples that stand there, and how many are filler."""

    positions: Ints
    indices: Ints
    pad: int = 0
    # `Pipeline.keys` of the positions, if they are known already.
    keys: Keys | None = None

    def take(self, rows: Any, pad: int = 0) -> "Rows":
        return Rows(self.positions[rows], self.indices[rows], pad)


class Loaded(NamedTuple):
    # None if a stream's batch had nothing but bad samples.
    batch: Batch | None
    skipped: Sequence[DataError] = ()
    # For a batch on a GPU: makes the calling thread's stream wait for it.
    handover: Callable[[], None] | None = None

    def receive(self) -> Batch:
        """The batch, for the consumer's thread."""
        assert self.batch is not None
        if self.handover:
            self.handover()
        return self.batch


class Pipeline:
    """Makes batches. It keeps nothing of one for the next, so several can be made at once."""

    def __init__(self, source: Source, renderer: Renderer, delivery: Delivery, seed: int) -> None:
        self.source = source
        self._renderer = renderer
        self._delivery = delivery
        self._seed = seed

    def reading(self, source: Source) -> "Pipeline":
        source = source._for_ragged() if self._delivery.ragged else source
        return Pipeline(source, self._renderer, self._delivery, self._seed)

    def keys(self, positions: Ints, epoch: int) -> Keys:
        """What the transforms draw from."""
        return position_keys(self._seed, epoch, positions)

    def load(self, rows: Rows, epoch: int, workers: Workers) -> Loaded:
        try:
            return Loaded(self.attempt(rows, epoch, workers))
        except BadSamples as bad:
            raise self.source._first_error(rows.indices, bad) from bad.__cause__

    def attempt(self, rows: Rows, epoch: int, workers: Workers) -> Batch:
        """Raises BadSamples."""
        source, indices = self.source, rows.indices
        draws = _NO_DRAWS
        if source._has_images:
            draws = Draws(self.keys(rows.positions, epoch) if rows.keys is None else rows.keys)
        job = Job(draws, epoch, workers, lambda row: source._error(int(indices[row]), "").place)
        try:
            fields = self._renderer.run(source._select(indices, workers), job)
        except MemoryError as error:
            raise located(error, job.place) from error
        if "indices" not in fields:
            fields["indices"] = self._delivery.field(indices.copy())
        return Batch(fields, source._unpacked, rows.pad)
