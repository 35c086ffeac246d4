"""One pass over an epoch, with batches made ahead."""

import collections
import weakref
from collections.abc import Callable
from typing import TypeAlias

from feedline._containers.batch import Batch
from feedline._loader.epochs import Epoch
from feedline._loader.pipeline import Loaded
from feedline._loader.progress import Claim, Progress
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
        begin: Callable[[object], tuple[Epoch, Claim]],
        confirm: Callable[[Claim], None],
        progress: Progress,
        skipping: Skipping | None,
        threads: int,
        prefetch: int,
        shared: Shared,
    ) -> None:
        self._begin, self._confirm, self._progress = begin, confirm, progress
        self._claimed: tuple[Epoch, Claim] | None = None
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
            self._claimed = self._begin(self)
        elif not self._claimed[1].confirmed:
            self._confirm(self._claimed[1])
        epoch, claim = self._claimed

        while self._step != epoch.steps:
            loaded, position = self._take(epoch)
            if loaded is None:
                break
            if loaded.skipped and self._skipping:
                self._skipped += len(loaded.skipped)
                self._skipping.record(loaded.skipped, self._skipped, epoch.rows())
            if loaded.batch is not None:
                batch = loaded.receive()
                self._progress.advance(claim, position)
                return batch
        if not claim.confirmed:
            self._confirm(claim)
        self._ended = True
        self._release()
        self._progress.finish(claim)
        raise StopIteration

    def close(self) -> None:
        self._closed = True
        self._release()

    def _take(self, epoch: Epoch) -> tuple[Loaded | None, int]:
        """The next step's batch, and the position after it."""
        # Waits first, so that Ctrl-C or another signal's exception loses no batch.
        with self._clock:
            loaded, error = self._wait(epoch) if self._depth else self._make(epoch)
        if self._closed:
            raise RuntimeError(_CLOSED)
        position = self._advance(epoch)
        if isinstance(error, StopIteration):  # it would end the epoch silently
            raise RuntimeError("a transform raised StopIteration") from error
        try:
            if error is not None:
                raise error
        finally:
            del error  # its traceback holds this frame, and a cycle would keep the threads alive
        return loaded, position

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

    def _advance(self, epoch: Epoch) -> int:
        if self._ahead:
            self._ahead.popleft()
        position = epoch.leave(self._step)
        self._step += 1
        if self._step == epoch.steps:
            self._release()
        return position

    def _release(self) -> None:
        self._workers.close()
        self._ahead.clear()
