"""One pass over an epoch, with batches made ahead."""

import functools
import os
import time
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from feedline._backends.base import Handover
from feedline._data.batch import Batch
from feedline._engine.prefetch import Prefetcher
from feedline._engine.skipping import OnError, make_batch
from feedline._errors import DataError
from feedline._loader.accelerate import EpochEnd
from feedline._loader.epochs import Epoch
from feedline._loader.next_epoch import NextEpoch
from feedline._loader.progress import Claim, Progress
from feedline._runtime.workers import Workers

# A step's batch (None if a stream had only bad samples for it), the samples that were skipped, and
# what makes the consumer's GPU stream wait for it.
Loaded: TypeAlias = tuple[Batch | None, Sequence[DataError], Handover | None]

_CLOSED = "the loader was closed during this pass"


def load_step(
    epoch: Epoch, seed: int, on_error: OnError, aside: bool, step: int, workers: Workers
) -> Loaded | None:
    """None past the end of a stream. `aside` says that this is not the consumer's thread."""
    if (work := epoch.work(step, workers)) is None:
        return None
    rows, source, executor, spare = work
    attempt = functools.partial(executor.load, source, seed, epoch.number, workers)
    if not executor.backend.on_device:
        return *make_batch(attempt, source, rows, on_error, spare), None
    with executor.backend.queuing(aside) as handover:
        return *make_batch(attempt, source, rows, on_error, spare), handover


def load_unless_made(
    early: NextEpoch[Loaded | None],
    load: Callable[[int, Workers], Loaded | None],
    step: int,
    workers: Workers,
) -> Loaded | None:
    """A step that skipped a sample is made again, since the sample may have been mended."""
    loaded = early.take(step)
    return loaded if loaded and not loaded[1] else load(step, workers)


class Host(Protocol):
    """What a pass asks of its loader."""

    def _begin(self, batches: object, workers: Workers) -> "Begun":
        """Gives the pass its epoch."""

    def _confirm(self, claim: Claim) -> None:
        """The pass is more than a look at one batch."""

    def _on_skipped(self, skipped: Sequence[DataError], so_far: int, epoch: Epoch) -> None:
        """Takes a step's skipped samples, and the pass's number of them."""

    def _start_next(
        self, epoch: Epoch, workers: Workers, is_idle: bool
    ) -> NextEpoch[Loaded | None] | None:
        """The epoch that follows, if it may be begun now. `is_idle`: all steps have been made."""


class Begun(NamedTuple):
    epoch: Epoch
    claim: Claim
    ahead: Prefetcher[Loaded | None]
    # Under Accelerate.
    end: EpochEnd | None


class Pass:
    """The iterator of a Loader. It owns its threads, so passes cannot disturb each other.

    After an error, the next call gives the next batch.
    """

    def __init__(self, host: Host, progress: Progress, workers: Workers, depth: int) -> None:
        self._host, self._progress, self._workers, self._depth = host, progress, workers, depth
        self._process = os.getpid()
        self._begun: Begun | None = None
        self._next: NextEpoch[Loaded | None] | None = None
        self._skipped = 0
        self._closed = self._ended = False
        self._delivered_at: float | None = None
        # For a loop that is left early. No task refers to this object, or it would never be freed.
        self._stopping = weakref.finalize(self, workers.stop)

    def __iter__(self) -> "Pass":
        return self

    def __next__(self) -> Batch:
        if self._closed:
            raise RuntimeError(_CLOSED)
        if os.getpid() != self._process:
            raise RuntimeError("this pass began before a fork; call iter(loader) in this process")
        if self._ended:
            raise StopIteration
        if self._begun is None:
            self._begun = self._host._begin(self, self._workers)
            if self._begun.end:
                weakref.finalize(self, self._begun.end.leave)
        elif not self._begun.claim.confirmed:
            self._host._confirm(self._begun.claim)
        epoch, claim, ahead, end = self._begun

        while ahead.step != ahead.stop:
            loaded, position = self._take(epoch, ahead, claim)
            if loaded is None:
                break
            batch, skipped, handover = loaded
            if skipped:
                self._skipped += len(skipped)
                self._host._on_skipped(skipped, self._skipped, epoch)
            if batch is not None:
                if handover:
                    handover()
                if end:
                    end.end_of_dataloader = ahead.step == ahead.stop
                claim.cursor.position, claim.delivered = position, next(self._progress.clock)
                return batch
        if not claim.confirmed:
            self._host._confirm(claim)
        self._ended = True
        if end:
            end.leave()
        self._release()
        self._progress.finish(claim)
        raise StopIteration

    def close(self) -> None:
        self._closed = True
        self._release()

    def _take(
        self, epoch: Epoch, ahead: Prefetcher[Loaded | None], claim: Claim
    ) -> tuple[Loaded | None, int]:
        """The next step's outcome, and the position after it."""
        totals, asked = self._workers.shared.totals, time.perf_counter()
        if self._delivered_at is not None:
            totals["consuming"] += asked - self._delivered_at
        try:
            task = ahead.wait()
        finally:
            stage = "starting" if self._delivered_at is None else "waiting"
            self._delivered_at = time.perf_counter()
            totals[stage] += self._delivered_at - asked
            totals["batches"] += 1
        if self._closed:
            raise RuntimeError(_CLOSED)
        position = epoch.mark_delivered(ahead.step)
        ahead.advance()
        if ahead.stop is not None and ahead.stop - ahead.step < self._depth - 1 and claim.confirmed:
            self._near_end(epoch, ahead, ahead.stop - ahead.step)
        if ahead.step == ahead.stop:
            self._release()
        try:
            return task.result(), position
        except StopIteration as error:  # it would end the epoch silently
            raise RuntimeError("a transform raised StopIteration") from error
        finally:
            del task  # an error's traceback holds this frame, and a cycle would keep the threads

    def _near_end(self, epoch: Epoch, ahead: Prefetcher[Loaded | None], left: int) -> None:
        """Gives the next epoch the room that this one no longer needs."""
        ahead.fill()
        is_idle = all(task._done for task in ahead._ahead)
        self._next = self._next or self._host._start_next(epoch, self._workers, is_idle)
        if self._next:
            self._next.extend(self._depth - 1 - left)
            if not left:
                self._stopping.detach()
                self._next.finish()

    def _release(self) -> None:
        if self._closed or self._stopping.alive:
            self._workers.close()
        if self._begun:
            self._begun.ahead.discard()
