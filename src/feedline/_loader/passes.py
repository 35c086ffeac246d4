"""One pass over an epoch, with batches made ahead."""

import functools
import os
import time
import weakref
from collections.abc import Callable, Sequence
from typing import TypeAlias

from feedline._backends.base import Handover
from feedline._data.batch import Batch
from feedline._engine.prefetch import Prefetcher
from feedline._engine.skipping import OnError, make_batch
from feedline._errors import DataError
from feedline._loader.epochs import Epoch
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


class Pass:
    """The iterator of a Loader. It owns its threads, so passes cannot disturb each other.

    After an error, the next call gives the next batch.

    Args:
        begin: takes this pass and its workers, and gives it an epoch.
        confirm: is told that the pass is more than a look at one batch.
        on_skipped: takes a step's skipped samples, the pass's number of them, and the epoch.
    """

    def __init__(
        self,
        begin: Callable[[object, Workers], tuple[Epoch, Claim, Prefetcher[Loaded | None]]],
        confirm: Callable[[Claim], None],
        on_skipped: Callable[[Sequence[DataError], int, Epoch], None],
        progress: Progress,
        workers: Workers,
    ) -> None:
        self._begin, self._confirm, self._on_skipped = begin, confirm, on_skipped
        self._progress, self._workers, self._process = progress, workers, os.getpid()
        self._begun: tuple[Epoch, Claim, Prefetcher[Loaded | None]] | None = None
        self._skipped = 0
        self._closed = self._ended = False
        self._delivered_at: float | None = None
        # For a loop that is left early. No task refers to this object, or it would never be freed.
        weakref.finalize(self, workers.stop)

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
            self._begun = self._begin(self, self._workers)
        elif not self._begun[1].confirmed:
            self._confirm(self._begun[1])
        epoch, claim, ahead = self._begun

        while ahead.step != ahead.stop:
            loaded, position = self._take(epoch, ahead)
            if loaded is None:
                break
            batch, skipped, handover = loaded
            if skipped:
                self._skipped += len(skipped)
                self._on_skipped(skipped, self._skipped, epoch)
            if batch is not None:
                if handover:
                    handover()
                claim.cursor.position, claim.delivered = position, next(self._progress.clock)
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

    def _take(self, epoch: Epoch, ahead: Prefetcher[Loaded | None]) -> tuple[Loaded | None, int]:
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
        if ahead.step == ahead.stop:
            self._release()
        try:
            return task.result(), position
        except StopIteration as error:  # it would end the epoch silently
            raise RuntimeError("a transform raised StopIteration") from error
        finally:
            del task  # an error's traceback holds this frame, and a cycle would keep the threads

    def _release(self) -> None:
        self._workers.close()
        if self._begun:
            self._begun[2].discard()
