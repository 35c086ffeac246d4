"""The steps of one epoch of a stream."""

import numpy as np

from feedline._loader.epochs import Epoch
from feedline._loader.pipeline import Loaded, Pipeline, Rows
from feedline._loader.schedule import Dealing, SampleSchedule
from feedline._loader.skipping import Skipping
from feedline._runtime.workers import Workers
from feedline._sources.custom.external import External
from feedline._sources.custom.items import Items


class StreamEpoch(Epoch):
    """Each step waits for the samples of all ranks, and treats them as a small source."""

    steps = None

    def __init__(
        self,
        pipeline: Pipeline,
        skipping: Skipping | None,
        number: int,
        stream: External,
        dealing: Dealing,
        start: int,
    ) -> None:
        self._pipeline = pipeline
        self._skipping = skipping
        self._number = number
        self._stream = stream
        self._dealing = dealing
        self._stride = dealing.batch_size * dealing.world_size
        self._backlog = stream._open(number, start)
        self._start = self._reached = start
        # After a pass that was left early, the backlog's numbers are ahead of the positions.
        self._shift = self._backlog.first - start

    def load(self, step: int, workers: Workers) -> Loaded | None:
        start = self._start + step * self._stride
        samples = self._backlog.read(start + self._shift, self._stop(step), workers)
        schedule = SampleSchedule(len(samples), self._dealing, 0)
        if not len(schedule):
            return None
        positions, pad = schedule.positions(0)
        rows = Rows(start + positions, start + positions % len(samples), pad)
        names = ["image", *(name for name in samples[0] if name != "image")]
        source = Items(samples, names, images=True, first=start)
        source._unpacked = ("image", "label") if "label" in names else ("image",)
        pipeline = self._pipeline.reading(source)
        if self._skipping is None:
            return pipeline.load(rows, self._number, workers)
        # A single rank has no other to keep step with, so it can leave out a batch that is all bad.
        everyone = start + np.arange(len(samples))
        spare = (lambda: Rows(everyone, everyone)) if self._dealing.world_size > 1 else None
        return self._skipping.load(pipeline, rows, spare, self._number, workers)

    def leave(self, step: int) -> int:
        self._stream._release(self._backlog, self._stop(step))
        self._reached = self._backlog.first - self._shift
        return self._reached

    def rows(self) -> int:
        return -(-self._reached // self._dealing.world_size)

    def _stop(self, step: int) -> int:
        return self._start + self._shift + (step + 1) * self._stride
