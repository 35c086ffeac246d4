"""Prefetches the batches of a data set, epoch by epoch."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from feedline import DataError
from feedline._interface.engine import BatchRows, OnError, Prefetcher, Workers, make_batch, spread
from feedline._interface.formats import fingerprint
from feedline._interface.support import Ints, _checks
from feedline.compat.rocal._batches import Result
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._data.sharding import Schedule, Sharding, grouped
from feedline.compat.rocal._data.supply import Engine, Supply
from feedline.compat.rocal._graph import Graph

_STATE_VERSION = 1
_COUNTERS = ("epoch", "taken", "carry", "shard_id", "seed", "order_seed")

# A batch, and the samples that were skipped for it.
_Loaded: TypeAlias = tuple[Result | None, Sequence[DataError]]


class Reading(Supply):
    """The supply of a reader. It prefetches from the build on, and can peek or start over."""

    def __init__(self, dataset: Dataset, sharding: Sharding, graph: Graph) -> None:
        if len(dataset) < sharding.shards:
            raise ValueError(
                f"num_shards is {sharding.shards}, but there are only {len(dataset)} samples"
            )
        self.policy = sharding.policy
        self.has_boxes = dataset.has_boxes
        self.dataset = dataset
        self.sharding = sharding
        self._batch_size = batch_size = graph.batch_size
        self._on_error, dataset.skips = graph.on_error, graph.on_error.skips
        self._epoch = self._carry = self._skipped = 0
        self._schedule = Schedule(np.empty((0, batch_size), np.int64), 0, 0, 0)
        # The seed of this epoch's order, once it has one.
        self._order_seed: int | None = None
        self._ahead: Prefetcher[_Loaded] | None = None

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
        ahead = self._prefetcher(engine)
        if self.taken == self.steps:
            return None
        task = ahead.wait()
        # After an error, the next batch follows.
        ahead.advance()
        self.taken += 1
        ahead.fill()
        result, skipped = task.result()
        if skipped:
            self._skipped += len(skipped)
            self._on_error.record(skipped, self._skipped, self._schedule.real)
        return result

    def peek(self, engine: Engine) -> Result | None:
        ahead = self._prefetcher(engine)
        return ahead.wait().result()[0] if self.taken < self.steps else None

    def next_epoch(self) -> None:
        if self.taken:
            self._carry = 0 if self.remaining else self._schedule.carry
            self._epoch, self.taken, self._skipped = self._epoch + 1, 0, 0
            self.discard_work()

    def discard_work(self) -> None:
        self._ahead = None
        # An epoch that is under way keeps its order, or samples would be lost.
        if not self.taken:
            self._order_seed = None

    def work_ahead(self, engine: Engine) -> None:
        self._prefetcher(engine).fill()

    def state(self, engine: Engine) -> dict[str, Any]:
        self._prefetcher(engine)
        shard, seeds = self.sharding.shard, (engine.seed, self._order_seed)
        counters = zip(
            _COUNTERS, (self._epoch, self.taken, self._carry, shard, *seeds), strict=True
        )
        return {"version": _STATE_VERSION, **dict(counters), **self._settings}

    def restore(self, state: Mapping[str, Any], engine: Engine) -> None:
        if missing := [key for key in ("version", *_COUNTERS, *self._settings) if key not in state]:
            raise ValueError(f"this is not a pipeline's state: it lacks {', '.join(missing)}")
        for key, own in {"version": _STATE_VERSION, **self._settings}.items():
            if state[key] != own:
                raise (DataError if key in ("samples", "source") else ValueError)(
                    f"the state has {key}={state[key]!r}, and this pipeline has {own!r}; "
                    "make the pipeline as it was"
                )
        epoch, taken, carry, shard, seed, order_seed = (
            _checks.integer(f"the state's {key}", state[key], 0, 2**64 - 1) for key in _COUNTERS
        )
        if shard != self.sharding.shard:
            if not self.sharding.repeats_last:
                raise ValueError("without pad_last_batch, each shard needs the state that it saved")
            # Scripts give each rank a seed of its own.
            seed, order_seed = engine.seed, self._shuffle_seed(engine)
        self._epoch, self._carry, self._skipped, self._ahead = epoch, carry, 0, None
        self._plan_epoch(order_seed)
        engine.seed, self.taken = seed, _checks.integer("the state's taken", taken, 0, self.steps)

    @functools.cached_property
    def _settings(self) -> dict[str, Any]:
        """The settings that a pipeline must share with this one to resume from its state."""
        rules = {name: value for name, value in vars(self.sharding).items() if name != "shard"}
        return {
            "samples": len(self.dataset),
            "source": fingerprint(self.dataset.source._identity()),
            "batch_size": self._batch_size,
            **rules,
            "policy": int(self.sharding.policy),
        }

    def _prefetcher(self, engine: Engine) -> Prefetcher[_Loaded]:
        if self._order_seed is None:
            self._plan_epoch(self._shuffle_seed(engine))
        if self._ahead is None:
            where = self.dataset, self.sharding, self._schedule, self._epoch
            load = functools.partial(_load, engine, self._on_error, *where)
            self._ahead = Prefetcher(load, engine.workers, engine.depth, self.steps, self.taken)
        return self._ahead

    def _shuffle_seed(self, engine: Engine) -> int:
        return engine.seed if self.dataset.seed is None else self.dataset.seed

    def _plan_epoch(self, seed: int) -> None:
        self._schedule = self.sharding.schedule(
            len(self.dataset),
            self._batch_size,
            lambda later: self._members(seed, self._epoch + later),
            self._carry,
        )
        self._order_seed = seed

    def _members(self, seed: int, epoch: int) -> Ints:
        dataset, sharding = self.dataset, self.sharding
        members = sharding.members(len(dataset), dataset.shuffled, seed, epoch)
        if dataset.groups_by_shape:
            return grouped(members, dataset.is_upright, self._batch_size, sharding.shuffle)
        return members


def _load(
    engine: Engine,
    on_error: OnError,
    dataset: Dataset,
    sharding: Sharding,
    schedule: Schedule,
    epoch: int,
    step: int,
    workers: Workers,
) -> _Loaded:
    def rows_at(places: Ints) -> BatchRows:
        indices = dataset.indices_of(schedule.batches.ravel()[places])
        pad = int(np.sum(places >= schedule.real))
        return BatchRows(places * sharding.shards + sharding.shard, indices, pad)

    size = schedule.batches.shape[1]
    return make_batch(
        lambda rows: engine.run(dataset.read(rows.indices, workers), epoch, rows),
        dataset.source,
        rows_at(np.arange(step * size, (step + 1) * size)),
        on_error,
        lambda: rows_at(spread(schedule.batches.size)),
    )
