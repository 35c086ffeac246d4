"""Makes a DataLoader's batches on threads of this process, for known data sets."""

import collections
import contextlib
from typing import Any, TypeAlias

import torch
from torch.utils.data import default_collate
from torch.utils.data._utils.pin_memory import pin_memory
from torch.utils.data.dataloader import _BaseDataLoaderIter

from feedline._plan.rng import derive
from feedline._runtime.cache import cache_folder
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Task, Workers
from feedline.torch._batches import FileBatch, TableBatch
from feedline.torch._dataset import fetch
from feedline.torch._recipes import Recipes

# A batch's indices, its seed unless it uses the global generator, and the task that makes it.
_Begun: TypeAlias = tuple[list[Any], int | None, Task[Any] | None]


class ThreadedIter(_BaseDataLoaderIter):  # type: ignore[misc]
    """An iterator that uses the sampler and the generator exactly when PyTorch's own would."""

    def __init__(self, loader: Any, recipes: Recipes) -> None:
        self._ahead: collections.deque[_Begun] = collections.deque()
        self._threads: Workers | None = None
        super().__init__(loader)
        self._recipes, self._begun = recipes, 0
        self._depth = self._num_workers and self._num_workers * loader.prefetch_factor
        self._device = torch.cuda.current_device() if self._pin_memory else None
        shared = Shared(cache_folder(None))
        self._threads = Workers(self._num_workers, min(self._depth, self._num_workers + 1), shared)
        if self._num_workers:
            self._reset(loader, first_iter=True)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        super()._reset(loader, first_iter)
        self._ahead.clear()
        for _ in range(self._depth):
            self._begin_next()

    def _next_data(self) -> Any:
        if not self._depth:
            self._begin_next()
        if not self._ahead:
            if not self._persistent_workers:
                self._shutdown_workers()
            raise StopIteration
        indices, seed, task = self._ahead[0]
        if task is not None:
            task.exception()  # Ctrl-C in this wait loses no batch
        self._ahead.popleft()
        if self._depth:
            self._begin_next()
        batch = None if task is None else task.result()
        return self._as_pytorch_would(indices, seed) if batch is None else batch

    def _begin_next(self) -> None:
        try:
            indices = list(self._next_index())
        except StopIteration:
            return
        batch: FileBatch | TableBatch | None = None
        # A wrong index is raised when its batch is due.
        with contextlib.suppress(LookupError, TypeError):
            batch = TableBatch.of(self._dataset, indices)
            batch = batch or FileBatch.of(self._dataset, indices, self._recipes)
        self._begun += 1
        seed = derive(self._base_seed, self._begun) if self._num_workers else None
        task = None
        if batch is not None and self._threads is not None:
            task = self._threads.batches.submit(_make, batch, seed, self._threads, self._device)
        self._ahead.append((indices, seed, task))

    def _as_pytorch_would(self, indices: list[Any], seed: int | None) -> Any:
        # A worker would have used its own generator, and left that of this process as it was.
        with torch.random.fork_rng(devices=[], enabled=seed is not None):
            if seed is not None:
                torch.default_generator.manual_seed(seed)
            return _pinned(default_collate(fetch(self._dataset, indices)), self._device)

    def _shutdown_workers(self) -> None:
        self._ahead.clear()
        if self._threads is not None:
            self._threads.stop()

    def __del__(self) -> None:
        self._shutdown_workers()


def _make(
    batch: FileBatch | TableBatch, seed: int | None, workers: Workers, device: int | None
) -> Any:
    return _pinned(batch.collated(seed, workers), device)


def _pinned(batch: Any, device: int | None) -> Any:
    if device is None or batch is None:
        return batch
    with torch.cuda.device(device):
        return pin_memory(batch)
