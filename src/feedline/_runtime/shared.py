"""What all passes of one loader share."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from feedline import _native
from feedline._runtime.mark_store import MarkStore, size_cap
from feedline._runtime.stats import Stats, Tally


class Shared:
    def __init__(self, cache: Path | None) -> None:
        self.cache = cache
        self.native = _native.Shared()
        self.tally = Tally()
        self._cap = size_cap() if cache else 0
        self._marks: MarkStore | None = None
        self._tables: list[_native.MarkTable] = []

    def attend_to_marks(self) -> None:
        """Call before fetching a batch of images. It seldom does more than read a clock."""
        if self.cache is None or not self._cap:
            return
        marks = self._marks
        new = marks is None or marks.inherited
        if marks is None or new:
            self._marks = marks = MarkStore.in_cache(self.cache, self._cap)
        if (tables := marks.tables(look_now=new)) is not self._tables:
            self.native.tables = self._tables = tables

    def close(self) -> None:
        """Lets go of the store's files."""
        self._marks, self._tables, self.native.tables = None, [], []

    @contextlib.contextmanager
    def timing(
        self, stage: Literal["reading", "decoding", "transforming", "serial"]
    ) -> Iterator[None]:
        """For work done in Python. Native code keeps its own time."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.tally.add(stage, time.perf_counter() - start)

    def stats(self) -> Stats:
        return self.tally.summarise(self.native.counts())

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.cache,)
