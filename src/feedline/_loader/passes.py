"""One pass over an epoch, with batches made ahead."""

import collections
import weakref
from collections.abc import Callable
from typing import TypeAlias

from feedline._containers.batch import Batch
from feedline._loader.epochs import Epoch
from feedline._loader.pipeline import Loaded
from feedline._loader.progress import Cursor
from feedline._loader.skipping import Skipping
from feedline._runtime.shared import Shared
from feedline._runtime.stats import PassClock
from feedline._runtime.workers import Task, Workers

_Outcome: TypeAlias = tuple[Loaded | None, BaseException | None]

_CLOSED = "the loader was closed during this pass"


class Pass:
    """The iterator of a Loader. It owns its threads, so passes cannot disturb each other.

    Each batch is made by one plain call on a thread of its own, which spends nearly all its time
    waiting for native code. With no threads, the consumer makes each batch as it asks for it.
    After an error, the next call gives the next batch.
    """

    def __init__(
        self,
        claim: Callable[[], tuple[Epoch, Cursor]],
        skipping: Skipping | None,
        threads: int,
        prefetch: int,
        shared: Shared,
    ) -> None:
        self._claim = claim
        self._claimed: tuple[Epoch, Cursor] | None = None
        self._skipping = skipping
        self._skipped = 0
        self._step = 0
        self._depth = prefetch + 1 if threads else 0
        self._ahead: collections.deque[Task[Loaded | None]] = collections.deque()
        self._closed = self._ended = False
        self._workers = Workers(threads, self._depth, shared)
        self._clock = PassClock(shared.tally)
        # For a loop that is left early. No task refers to this object, or it would never be freed.
        weakref.finalize(self, self._workers.stop)

    @property
    def cursor(self) -> Cursor | None:
        """None unless the pass is under way."""
        return self._claimed[1] if self._claimed and not self._ended else None

    def __iter__(self) -> "Pass":
        return self

    def __next__(self) -> Batch:
        if self._closed:
            raise RuntimeError(_CLOSED)
        if self._workers.inherited:
            raise RuntimeError("this pass began before a fork; call iter(loader) in this process")
        if self._ended:
            raise StopIteration
        if self._claimed is None:
            self._claimed = self._claim()
        epoch, cursor = self._claimed

        while self._step != epoch.steps and (loaded := self._take(epoch, cursor)):
            if loaded.skipped and self._skipping:
                self._skipped += len(loaded.skipped)
                self._skipping.record(loaded.skipped, self._skipped, epoch.rows())
            if loaded.batch is not None:
                return loaded.receive()
        self._ended = True
        self._release()
        cursor.epoch, cursor.position = cursor.epoch + 1, 0
        raise StopIteration

    def close(self) -> None:
        self._closed = True
        self._release()

    def _take(self, epoch: Epoch, cursor: Cursor) -> Loaded | None:
        # Waits first, so that Ctrl-C or another signal's exception loses no batch.
        with self._clock:
            loaded, error = self._wait(epoch) if self._depth else self._make(epoch)
        if self._closed:
            raise RuntimeError(_CLOSED)
        self._advance(epoch, cursor)
        if isinstance(error, StopIteration):  # it would end the epoch silently
            raise RuntimeError("a transform raised StopIteration") from error
        try:
            if error is not None:
                raise error
        finally:
            del error  # its traceback holds this frame, and a cycle would keep the threads alive
        return loaded

    def _wait(self, epoch: Epoch) -> _Outcome:
        ahead, workers = self._ahead, self._workers
        while len(ahead) < self._depth and (step := self._step + len(ahead)) != epoch.steps:
            ahead.append(workers.batches.submit(epoch.load, step, workers))
        error = ahead[0].exception()
        return (None, error) if error else (ahead[0].result(), None)

    def _make(self, epoch: Epoch) -> _Outcome:
        try:
            return epoch.load(self._step, self._workers), None
        except Exception as error:
            return None, error

    def _advance(self, epoch: Epoch, cursor: Cursor) -> None:
        if self._ahead:
            self._ahead.popleft()
        cursor.position = epoch.leave(self._step)
        self._step += 1
        if self._step == epoch.steps:
            self._release()

    def _release(self) -> None:
        self._workers.close()
        self._ahead.clear()
