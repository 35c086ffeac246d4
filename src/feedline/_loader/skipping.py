"""`on_error="skip"`: bad rows are removed, and filler takes their place."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from feedline import _checks
from feedline._containers.batch import Batch
from feedline._errors import BadSamples, DataError, amended
from feedline._loader.pipeline import Loaded, Pipeline, Rows
from feedline._runtime.workers import Workers

_DEFAULT_SHARE = 0.1
# In a small data set a few bad files are a large share, and no sign that something is broken.
_DEFAULT_LEAST = 10


def default_limit(rows: int) -> int:
    """How many of so many rows may be skipped."""
    return max(math.floor(_DEFAULT_SHARE * rows), _DEFAULT_LEAST)


class Skipping:
    """The samples that one loader has skipped, and the limit on them."""

    def __init__(self, share: float | None) -> None:
        self._share = share
        self.errors: dict[tuple[int | None, str], DataError] = {}
        self._suspects: set[int | None] = set()

    @classmethod
    def chosen_by(cls, on_error: str, max_skipped: float | None) -> "Skipping | None":
        skip = _checks.choice("on_error", on_error, ("raise", "skip")) == "skip"
        if max_skipped is None:
            return cls(None) if skip else None
        if not skip:
            raise ValueError('max_skipped needs on_error="skip"')
        return cls(_checks.real("max_skipped", max_skipped, 0, 1))

    def load(
        self,
        pipeline: Pipeline,
        rows: Rows,
        spare: Callable[[], Rows] | None,
        epoch: int,
        workers: Workers,
    ) -> Loaded:
        """`spare` gives other samples, to fill a batch that has no good row of its own."""
        trial = _Trial(pipeline, rows, epoch, workers)
        # Damage within a scan shows only as the batch is decoded, which must then be done again.
        # Samples that failed before are tried on their own, so that this happens once for each.
        if suspects := self._suspects:
            trial.sift(
                [row for row, index in enumerate(rows.indices.tolist()) if index in suspects]
            )
        batch = trial.fill(len(rows.indices))
        skipped = trial.errors()
        if batch is None and spare is not None:
            others = spare()
            others = others._replace(pad=len(others.indices))
            batch = _Trial(pipeline, others, epoch, workers).fill(len(rows.indices))
            if batch is None:
                error = (skipped or trial.errors(filler_too=True))[0]
                raise amended(error, "no good sample was found to take its place")
        return Loaded(batch, skipped)

    def record(self, skipped: Sequence[DataError], so_far: int, rows: int) -> None:
        """`so_far` of the `rows` that this rank has in the epoch were bad, these included."""
        for error in skipped:
            self.errors.setdefault((error.index, error.place), error)
            self._suspects.add(error.index)
        if self._share is None:
            limit = default_limit(rows)
        else:
            limit = math.floor(round(self._share * rows, 6))
        if so_far > limit:
            raise amended(
                skipped[-1],
                f"that makes {so_far:,} bad samples among {rows:,}, over the limit of {limit:,}; "
                "loader.errors lists them, and max_skipped sets the share allowed",
            )


class _Trial:
    """Finds the good rows of one batch. Each attempt finds all that fail at one stage."""

    def __init__(self, pipeline: Pipeline, rows: Rows, epoch: int, workers: Workers) -> None:
        self._pipeline = pipeline
        self._rows = rows
        self._epoch = epoch
        self._workers = workers
        self._real = len(rows.indices) - rows.pad
        self._causes: dict[int, str] = {}

    def sift(self, rows: list[int]) -> None:
        while rows and self._attempt(rows, 0) is None:
            rows = [row for row in rows if row not in self._causes]

    def fill(self, size: int) -> Batch | None:
        """The good rows, and then the same again up to `size`. None if there is no good row."""
        intact = not self._causes and size == len(self._rows.indices)
        if intact and (batch := self._attempt(None, self._rows.pad)) is not None:
            return batch
        while good := [row for row in range(len(self._rows.indices)) if row not in self._causes]:
            rows = (good * math.ceil(size / len(good)))[:size]
            pad = size - sum(row < self._real for row in good)
            if (batch := self._attempt(rows, pad)) is not None:
                return batch
        return None

    def errors(self, filler_too: bool = False) -> list[DataError]:
        """Bad filler is reported by the rank that has it as a real row."""
        source, indices = self._pipeline.source, self._rows.indices
        return [
            source._error(int(indices[row]), cause)
            for row, cause in sorted(self._causes.items())
            if filler_too or row < self._real
        ]

    def _attempt(self, rows: list[int] | None, pad: int) -> Batch | None:
        chosen = self._rows if rows is None else self._rows.take(np.array(rows), pad)
        try:
            return self._pipeline.attempt(chosen, self._epoch, self._workers)
        except BadSamples as bad:
            for row, cause in bad.causes.items():
                self._causes[row if rows is None else rows[row]] = cause
            return None
