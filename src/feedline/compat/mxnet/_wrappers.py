"""The iterators that wrap other iterators."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from feedline.compat.mxnet._protocol import DataBatch, DataDesc, DataIter
from feedline.compat.mxnet.base import MXNetError

Renaming = Sequence[Mapping[str, str]] | None


class _Wrapper(DataIter):
    current_batch: DataBatch | None = None

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return self._batch()

    def getdata(self) -> Any:
        return self._batch().data

    def getlabel(self) -> Any:
        return self._batch().label

    def getindex(self) -> Any:
        return self._batch().index

    def getpad(self) -> int | None:
        return self._batch().pad

    def _batch(self) -> DataBatch:
        if self.current_batch is None:
            raise MXNetError("there is no current batch; call iter_next() or next() first")
        return self.current_batch


class ResizeIter(_Wrapper):
    """Gives an iterator epochs of `size` batches, and resets it whenever it ends.

    Args:
        reset_internal: whether `reset` resets it too. If not, an epoch goes on behind the last.
    """

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key
        self.cur = 0

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        if 0 <= self.size <= self.cur:
            return False
        if (batch := _next_of(self.data_iter)) is None:
            self.data_iter.reset()
            batch = _next_of(self.data_iter)
        if batch is None:
            raise MXNetError(f"{type(self.data_iter).__name__} has no batch, even after a reset")
        self.current_batch, self.cur = batch, self.cur + 1
        return True


class PrefetchingIter(_Wrapper):
    """Runs one or more iterators a batch ahead, each on its own thread, and joins their batches.

    Args:
        rename_data, rename_label: for each iterator, a dictionary from old names to new ones.
    """

    def __init__(
        self, iters: Any, rename_data: Renaming = None, rename_label: Renaming = None
    ) -> None:
        self.iters: list[Any] = list(iters) if isinstance(iters, list | tuple) else [iters]
        if not self.iters:
            raise MXNetError("PrefetchingIter needs at least one iterator")
        self.n_iter = len(self.iters)
        self.rename_data, self.rename_label = rename_data, rename_label
        super().__init__(self.provide_data[0][1][0])
        # Its threads end when it is collected.
        self._threads = ThreadPoolExecutor(self.n_iter, "feedline-prefetch")
        self._process = os.getpid()
        self._start()

    @property
    def provide_data(self) -> list[Any]:
        """The name and shape of each array in a batch's data."""
        return _renamed([each.provide_data for each in self.iters], self.rename_data)

    @property
    def provide_label(self) -> list[Any]:
        """The name and shape of each array in a batch's label."""
        return _renamed([each.provide_label for each in self.iters], self.rename_label)

    def reset(self) -> None:
        self._wait()
        for each in self.iters:
            each.reset()
        self._start()

    def iter_next(self) -> bool:
        self._wait()
        try:
            results = [each.result() for each in self._ahead]
        except Exception:
            self._start()
            raise
        if not (batches := [batch for batch in results if batch is not None]):
            return False
        if len(batches) < self.n_iter or len({batch.pad for batch in batches}) > 1:
            raise MXNetError("the iterators of a PrefetchingIter differ in their number of samples")
        self.current_batch = DataBatch(
            [array for batch in batches for array in batch.data],
            [array for batch in batches for array in batch.label or ()],
            batches[0].pad,
            batches[0].index,
            batches[0].bucket_key,
            self.provide_data,
            self.provide_label,
        )
        self._start()
        return True

    def _start(self) -> None:
        self._ahead: list[Future[DataBatch | None]] = [
            self._threads.submit(_next_of, each) for each in self.iters
        ]

    def _wait(self) -> None:
        if os.getpid() != self._process:
            raise MXNetError(
                "this PrefetchingIter was made before a fork; make one in this process"
            )
        wait(self._ahead)


def _next_of(iterator: Any) -> DataBatch | None:
    """Calls `next()`, since users' iterators from Python 2 have no `__next__`."""
    try:
        batch: DataBatch = iterator.next()
    except StopIteration:
        return None
    return batch


def _renamed(groups: list[Any], renaming: Renaming) -> list[Any]:
    if renaming is None:
        return [each for group in groups for each in group or ()]
    return [
        DataDesc(names[each[0]], each[1], **vars(each) if isinstance(each, DataDesc) else {})
        for names, group in zip(renaming, groups, strict=True)
        for each in group or ()
    ]
