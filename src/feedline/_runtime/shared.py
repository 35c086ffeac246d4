"""What all passes of one loader share."""

import collections
import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from feedline import _native
from feedline._runtime.mark_store import OPEN, MarkStore, size_cap
from feedline._runtime.stats import Stats, summarise


class Shared:
    """A loader's seek marks, timings and warnings, which outlast each pass."""

    def __init__(self, cache: Path | None) -> None:
        self.cache = cache
        self.native = _native.Shared()
        # No lock: a fork could inherit it held, and a rare lost update harms nothing.
        self.totals: dict[str, float] = collections.defaultdict(float)
        self._cap = size_cap() if cache else 0
        self._marks: MarkStore | None = None
        self._tables: list[_native.MarkTable] = []
        self._said: dict[str, object] = {}

    def attend_to_marks(self) -> None:
        """Keeps the tables of seek marks current. Call it before fetching a batch of images.

        It seldom does more than read a clock.
        """
        if self.cache is None or not self._cap:
            return
        marks, tables = self._marks, self._tables
        new = marks is None or marks.process != os.getpid()
        is_current = marks and tables is marks.latest and time.monotonic() < marks.next_look
        if is_current and not new and tables and tables[0].state == OPEN:
            return
        if marks is None or new:
            self._marks = marks = MarkStore.in_cache(self.cache, self._cap)
        if (tables := marks.tables(look_now=new)) is not self._tables:
            self.native.tables = self._tables = tables

    def is_first(self, message: str) -> bool:
        """True once for each message, so that a loader warns of a thing only once."""
        return self._said.setdefault(message, mark := object()) is mark

    def close(self) -> None:
        """Closes the files of the seek marks."""
        self._marks, self._tables, self.native.tables = None, [], []

    @contextlib.contextmanager
    def timing(
        self, stage: Literal["reading", "decoding", "transforming", "serial"]
    ) -> Iterator[None]:
        """Adds the time of a block of Python code to a stage. Native code keeps its own time."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.totals[stage] += time.perf_counter() - start

    def stats(self) -> Stats:
        """The loader's totals so far."""
        return summarise(self.totals, self.native.counts())

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.cache,)
