"""Makes batches ahead of their use."""

import collections
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from feedline._runtime.workers import Task, Workers

_Result = TypeVar("_Result")


class Prefetcher(Generic[_Result]):
    """Calls `make(step, workers)` for each step in turn, `depth` of them at once on other threads.

    Each call spends nearly all its time waiting for native code. With a depth of 0, the workers
    have no such threads, and a step is made when it is asked for.

    Attributes:
        step: the next one to be taken.
        stop: the first that is not made, or None if there is no end.
    """

    def __init__(
        self,
        make: Callable[[int, Workers], _Result],
        workers: Workers,
        depth: int,
        stop: int | None,
        step: int = 0,
    ) -> None:
        self._make, self._workers, self._depth = make, workers, max(depth, 1)
        self.step, self.stop = step, stop
        self._ahead: collections.deque[Task[_Result]] = collections.deque()

    def fill(self) -> None:
        """Starts the steps that there is room for."""
        ahead, workers = self._ahead, self._workers
        while len(ahead) < self._depth and (step := self.step + len(ahead)) != self.stop:
            ahead.append(workers.batches.submit(self._make, step, workers))

    def wait(self) -> Task[_Result]:
        """Waits for the next step's task and leaves it in place, so that Ctrl-C loses nothing."""
        self.fill()
        (task := self._ahead[0]).exception()
        return task

    def advance(self) -> None:
        """Moves past the step that `wait` gave, whether or not it failed."""
        self._ahead.popleft()
        self.step += 1

    def discard(self) -> None:
        """Forgets the steps made ahead. They are made again if they are asked for."""
        self._ahead.clear()

    def __iter__(self) -> Iterator[_Result]:
        while self.step != self.stop:
            result = self.wait().result()
            self.advance()
            yield result
