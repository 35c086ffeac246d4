"""Batches of a data set, made ahead."""

import collections

import numpy as np

from feedline._errors import BadSamples
from feedline._runtime.workers import Task
from feedline._types import Ints
from feedline.compat.rocal._batches import Result
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._data.sharding import Schedule, Sharding, grouped
from feedline.compat.rocal._data.supply import Engine, Supply


class Reading(Supply):
    """Unlike a loader's pass, it starts before it is asked, and can show or redo what is ahead."""

    def __init__(self, dataset: Dataset, sharding: Sharding, batch_size: int) -> None:
        if len(dataset) < sharding.shards:
            raise ValueError(
                f"num_shards is {sharding.shards}, but there are only {len(dataset)} samples"
            )
        self.policy = sharding.policy
        self.has_boxes = dataset.has_boxes
        self._dataset = dataset
        self._sharding = sharding
        self._batch_size = batch_size
        self._epoch = self._carry = 0
        self._schedule = Schedule(np.empty((0, batch_size), np.int64), 0, 0, 0)
        self._is_scheduled = False
        self._ahead: collections.deque[Task[Result]] = collections.deque()

    @property
    def steps(self) -> int:
        return len(self._schedule.batches)

    @property
    def remaining(self) -> int:
        return (self.steps - self.taken) * self._batch_size

    @property
    def padding(self) -> int:
        return self._schedule.padding

    def take(self, engine: Engine) -> Result | None:
        self.work_ahead(engine)
        if not self._ahead:
            return None
        # Waits first, so that Ctrl-C loses no batch. After an error, the next batch follows.
        self._ahead[0].exception()
        self.taken += 1
        result = self._ahead.popleft().result()
        self.work_ahead(engine)
        return result

    def peek(self, engine: Engine) -> Result | None:
        self.work_ahead(engine)
        return self._ahead[0].result() if self._ahead else None

    def next_epoch(self) -> None:
        if self.taken:
            self._carry = 0 if self.remaining else self._schedule.carry
            self._epoch, self.taken = self._epoch + 1, 0
            self.discard_work()

    def discard_work(self) -> None:
        self._ahead.clear()
        # An epoch that is under way keeps its order, or samples would be lost.
        self._is_scheduled &= self.taken > 0

    def work_ahead(self, engine: Engine) -> None:
        if not self._is_scheduled:
            self._schedule = self._sharding.schedule(
                len(self._dataset),
                self._batch_size,
                lambda later: self._members(engine.seed, self._epoch + later),
                self._carry,
            )
            self._is_scheduled = True
        size, sharding = self._batch_size, self._sharding
        end = min(self.taken + engine.depth, self.steps)
        for step in range(self.taken + len(self._ahead), end):
            rows = np.arange(step * size, (step + 1) * size)
            task = engine.workers.batches.submit(
                _load,
                engine,
                self._dataset,
                self._schedule.batches[step],
                self._epoch,
                rows * sharding.shards + sharding.shard,
                int(np.sum(rows < self._schedule.real)),
            )
            self._ahead.append(task)

    def _members(self, seed: int, epoch: int) -> Ints:
        dataset, sharding = self._dataset, self._sharding
        members = sharding.members(len(dataset), dataset.shuffled, seed, epoch)
        if dataset.groups_by_shape:
            return grouped(members, dataset.is_upright, self._batch_size, sharding.shuffle)
        return members


def _load(
    engine: Engine, dataset: Dataset, samples: Ints, epoch: int, positions: Ints, real: int
) -> Result:
    indices = dataset.indices_of(samples)
    try:
        return engine.run(dataset.read(indices, engine.workers), epoch, positions, real)
    except BadSamples as bad:
        raise dataset.source._first_error(indices, bad) from bad.__cause__
