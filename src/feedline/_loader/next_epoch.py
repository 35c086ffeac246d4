"""Makes the first batches of the next epoch while the last of this one are delivered."""

import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Task, Workers
from feedline._sources.base import Source
from feedline._sources.custom.items import Items
from feedline._sources.custom.subclasses import Guarded
from feedline._sources.tables.tensors import MappedDataset, TensorDataset
from feedline._sources.wrapper import Wrapper
from feedline._types import Ints
from feedline.transforms._chain import Chain, OnFields
from feedline.transforms._function import Function
from feedline.transforms._recipe import Recipe
from feedline.transforms._structure import Map

_Result = TypeVar("_Result")
# By local path: the size, times and inode that a file had before it was read.
_Versions = dict[str, tuple[int, ...] | None]


def can_start_early(source: Source, recipe: Recipe) -> bool:
    """False if a batch depends on the user's code or memory, which may change between epochs."""
    chains = [chain for phase in recipe.phases for chain in (phase.trunk, *phase.views)]
    return not any(map(_has_users_steps, chains)) and not any(
        isinstance(part, Items | Guarded | TensorDataset | MappedDataset) for part in _parts(source)
    )


def _has_users_steps(chain: Chain) -> bool:
    return any(
        _has_users_steps(step.chain)
        if isinstance(step, OnFields)
        else isinstance(step, Function | Map) or not str(step.__module__).startswith("feedline.")
        for step in chain.leaves()
    )


def _parts(source: Source) -> Iterator[Source]:
    yield source
    for inner in [source._inner] if isinstance(source, Wrapper) else getattr(source, "_parts", ()):
        yield from _parts(inner)


class Watched(Wrapper):
    """Notes the version of each local file that the calling thread is about to read."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.seen = threading.local()

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        columns = self._inner.read(indices, workers)
        paths = [os.fspath(at) for index in indices[:1] if (at := self.locate(int(index)).path)]
        for name in self.schema._media:
            ranges = getattr(columns[name], "ranges", columns[name])
            if isinstance(ranges, Ranges):
                paths += map(ranges.names.__getitem__, np.unique(ranges.files).tolist())
            elif isinstance(ranges, list):
                paths += (os.fspath(at) for at in ranges if isinstance(at, str | os.PathLike))
        self.seen.versions |= {path: _version(path) for path in paths if "://" not in path}
        return columns


def _version(path: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


class NextEpoch(Generic[_Result]):
    """Steps made for a pass that may never come.

    Attributes:
        key: all that the pass must have in common with them.
    """

    def __init__(
        self,
        key: object,
        source: Watched,
        make: Callable[[int, Workers], _Result],
        workers: Workers,
        steps: int,
    ) -> None:
        self.key, self.workers = key, workers
        self._source, self._make, self._steps = source, make, steps
        self._tasks: dict[int, Task[tuple[_Result, _Versions]]] = {}

    def extend(self, count: int) -> None:
        """Starts the steps below `count` that have not been started."""
        for step in range(len(self._tasks), min(count, self._steps)):
            task = self.workers.batches.submit(_watch, self._source, self._make, step, self.workers)
            self._tasks[step] = task

    def finish(self) -> None:
        """Lets the threads end once they have made the steps."""
        self.workers.batches.submit(_stop_after, list(self._tasks.values()), self.workers)

    def take(self, step: int) -> _Result | None:
        """A step's result, unless it has none, or one of its files has changed since."""
        if (task := self._tasks.pop(step, None)) is None or task.exception():
            return None
        result, versions = task.result()
        return result if all(_version(path) == was for path, was in versions.items()) else None


def _watch(
    source: Watched, make: Callable[[int, Workers], _Result], step: int, workers: Workers
) -> tuple[_Result, _Versions]:
    source.seen.versions = {}
    return make(step, workers), source.seen.versions


def _stop_after(tasks: list[Task[Any]], workers: Workers) -> None:
    while tasks:
        tasks.pop(0).exception()  # and forgets it, so that its batch's memory can be reused
    workers.stop()
