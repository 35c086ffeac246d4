"""One pass over an epoch, with batches made ahead."""

import collections
import weakref
from collections.abc import Callable
from concurrent.futures import Future

from feedline._containers.batch import Batch
from feedline._loader.pipeline import Epoch
from feedline._runtime.shared import Shared
from feedline._runtime.stats import PassClock
from feedline._runtime.workers import Workers


class Pass:
    """The iterator of a Loader. It owns its threads, so passes cannot disturb each other.

    Each batch is made by one plain call on a thread of its own, which spends nearly all its time
    waiting for native code. After an error, the next call gives the next batch.
    """

    def __init__(
        self, claim_epoch: Callable[[], Epoch], threads: int, prefetch: int, shared: Shared
    ) -> None:
        self._claim_epoch = claim_epoch
        self._epoch: Epoch | None = None
        self._submitted = 0
        self._depth = prefetch + 1
        self._ahead: collections.deque[Future[Batch]] = collections.deque()
        self._closed = False
        self._workers = Workers(threads, self._depth, shared)
        self._clock = PassClock(shared.tally)
        # For a loop that is left early. No task refers to this object, or it would never be freed.
        weakref.finalize(self, self._workers.stop)

    def __iter__(self) -> "Pass":
        return self

    def __next__(self) -> Batch:
        if self._closed:
            raise RuntimeError("the loader was closed during this pass")
        if self._workers.inherited:
            raise RuntimeError("this pass began before a fork; call iter(loader) in this process")
        if self._epoch is None:
            self._epoch = self._claim_epoch()
        while self._submitted < len(self._epoch) and len(self._ahead) < self._depth:
            submit = self._workers.batches.submit
            self._ahead.append(submit(self._epoch.load, self._submitted, self._workers))
            self._submitted += 1
        if not self._ahead:
            raise StopIteration

        # Waits first, so that Ctrl-C here loses no batch.
        with self._clock:
            self._ahead[0].exception()
        if len(self._ahead) == 1 and self._submitted == len(self._epoch):
            self._workers.close()
        try:
            return self._ahead.popleft().result()
        except StopIteration as error:  # from a user's function; it would end the epoch silently
            raise RuntimeError("a transform raised StopIteration") from error

    def close(self) -> None:
        self._closed = True
        self._workers.close()
        self._ahead.clear()
