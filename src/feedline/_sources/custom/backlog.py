"""Samples of a stream that have arrived and have not been delivered."""

import collections
import contextlib
import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from feedline._codecs.stored import is_pillow
from feedline._data.frameworks import map_nested
from feedline._fields.collation import detached
from feedline._runtime.workers import Workers

Sample = Any


class Backlog(ABC):
    """One epoch of a stream. A sample stays until it is delivered, so reading ahead loses none.

    Samples are numbered from the start of the epoch. `first` is the number of the oldest one held.
    """

    def __init__(self, changed: threading.Condition) -> None:
        self.samples: collections.deque[Sample] = collections.deque()
        self.first = 0
        self.ended = False
        # The first sample that was read, which shows what kind of stream it is.
        self.examples: list[Sample] = []
        self._changed = changed

    @property
    def arrived(self) -> int:
        """How many samples of the epoch have arrived so far."""
        return self.first + len(self.samples)

    @property
    def spent(self) -> bool:
        """Whether the epoch has ended and all its samples have been delivered."""
        return self.ended and not self.samples

    def read(self, start: int, stop: int, workers: Workers) -> list[Sample]:
        """Waits for the samples from `start` to `stop`, and returns them.

        Only the end has fewer.
        """
        self._wait(start, stop, workers)
        with self._changed:
            if start < self.first:
                raise RuntimeError("another pass has taken these samples; a stream has one reader")
            self.examples = self.examples or list(itertools.islice(self.samples, 1))
            return list(itertools.islice(self.samples, start - self.first, stop - self.first))

    def release(self, stop: int) -> None:
        """Forgets the samples before `stop`, which have been delivered."""
        with self._changed:
            while self.samples and self.first < stop:
                self.samples.popleft()
                self.first += 1
            self._changed.notify_all()

    @abstractmethod
    def _wait(self, start: int, stop: int, workers: Workers) -> None: ...


class FedBacklog(Backlog):
    """An epoch whose samples the user's threads push with `External.feed`."""

    # The loader is stopped from finalisers, which must take no lock, so waiting threads poll.
    POLL_SECONDS = 0.05

    def __init__(self, changed: threading.Condition) -> None:
        super().__init__(changed)
        self._awaited: list[int] = []

    @property
    def starved(self) -> bool:
        """Whether the loader is waiting for samples that have not been fed."""
        return not self.ended and any(stop > self.arrived for stop in self._awaited)

    def _wait(self, start: int, stop: int, workers: Workers) -> None:
        with self._changed:
            self._awaited.append(stop)
            self._changed.notify_all()
            try:
                while self.arrived < stop and not self.ended:
                    workers.require_running()
                    self._changed.wait(self.POLL_SECONDS)
            finally:
                self._awaited.remove(stop)


class PulledBacklog(Backlog):
    """An epoch whose samples are taken from an iterator as the loader needs them."""

    def __init__(self, items: Iterator[Any], skipped: int) -> None:
        super().__init__(threading.Condition())
        self._items = itertools.islice(items, skipped, None)
        self.first = skipped
        self._pulling = threading.Lock()
        self._failure: Exception | None = None

    def _wait(self, start: int, stop: int, workers: Workers) -> None:
        with self._pulling:
            while self.arrived < stop and not self.ended:
                workers.require_running()
                self._pull()
        if self._failure is not None and start <= self.arrived < stop:
            raise self._failure

    def _pull(self) -> None:
        try:
            sample = next(self._items)
        except Exception as error:
            self._failure = None if isinstance(error, StopIteration) else error
            self.ended = True
            return
        # Copied now, since a generator may reuse its buffers.
        sample = map_nested(_copied, dict(sample) if isinstance(sample, Mapping) else sample)
        with self._changed:
            self.samples.append(sample)


def _copied(value: Any) -> Any:
    if is_pillow(value):
        with contextlib.suppress(OSError, ValueError):  # a damaged one fails with its batch
            return value.copy()
    return detached(value)
