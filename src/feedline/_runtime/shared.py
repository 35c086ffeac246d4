"""What all passes of one loader share."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from feedline import _native
from feedline._runtime.stats import Stats, Tally


class Shared:
    def __init__(self, cache: Path | None) -> None:
        self.cache = cache
        self.counters = _native.Counters()
        self.tally = Tally()

    @contextlib.contextmanager
    def timing(self, stage: Literal["reading", "decoding", "transforming"]) -> Iterator[None]:
        """For work done in Python. Native code keeps its own time."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.tally.add(stage, time.perf_counter() - start)

    def stats(self) -> Stats:
        return self.tally.summarise(self.counters.read())

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.cache,)
