"""Deals with bad samples, by raising an error for the first or by skipping them all."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from feedline import _checks
from feedline._engine.batches import BatchRows, Readable
from feedline._engine.partners import BadPartners
from feedline._errors import BadSamples, DataError, amended

_Result = TypeVar("_Result")
# Makes a batch of some rows, or raises BadSamples.
Attempt = Callable[[BatchRows], _Result]

_DEFAULT_SHARE = 0.1
# In a small data set a few bad files are a large share, and no sign that something is broken.
_DEFAULT_LEAST = 10
_SPARE_ROWS = 32


def first_error(source: Readable, rows: BatchRows, bad: BadSamples) -> DataError:
    """Returns the error for the first bad row, with its file."""
    row = min(bad.causes)
    return source._error(int(rows.indices[row]), bad.causes[row])


def spread(count: int) -> "np.typing.NDArray[np.int64]":
    """Returns positions for spare rows from all over an epoch, as bad samples often cluster."""
    return np.linspace(0, count - 1, min(count, _SPARE_ROWS), dtype=np.int64)


class Trial(Generic[_Result]):
    """Finds the good rows of one batch. Each attempt finds all that fail at one stage."""

    def __init__(self, attempt: Attempt[_Result], source: Readable, rows: BatchRows) -> None:
        self._attempt, self._source, self._rows = attempt, source, rows
        self._real = len(rows.indices) - rows.pad
        self._causes: dict[int, str] = {}

    def run(self, size: int | None = None, among: Sequence[int] | None = None) -> _Result | None:
        """Returns the batch of the good rows, or None if there is none.

        Args:
            size: tops the batch up to so many rows, with the good ones again.
            among: tries only these rows.
        """
        everyone = range(len(self._rows.indices))
        while good := [r for r in (everyone if among is None else among) if r not in self._causes]:
            rows = good if size is None else (good * math.ceil(size / len(good)))[:size]
            pad = len(rows) - sum(row < self._real for row in good)
            is_whole = len(good) == len(rows) == len(everyone)
            try:
                return self._attempt(self._rows if is_whole else self._rows.take(rows, pad))
            except BadSamples as bad:
                self._causes |= {rows[row]: cause for row, cause in bad.causes.items()}
            except BadPartners as bad:  # each is reported where it has a row of its own
                assert self._rows.partners is not None
                self._rows = self._rows._replace(partners=self._rows.partners.replacing(bad.causes))
        return None

    def errors(self, padding_too: bool = False) -> list[DataError]:
        """Returns the errors found so far.

        Bad padding is reported by the rank that owns the sample.
        """
        return [
            self._source._error(int(self._rows.indices[row]), cause)
            for row, cause in sorted(self._causes.items())
            if padding_too or row < self._real
        ]


class OnError:
    """Raises for a bad sample, or puts padding in its place and keeps count.

    Attributes:
        errors: the samples skipped so far, each once.
    """

    def __init__(self, on_error: str, max_skipped: float | None) -> None:
        self.skips = _checks.choice("on_error", on_error, ("raise", "skip")) == "skip"
        if max_skipped is not None and not self.skips:
            raise ValueError('max_skipped needs on_error="skip"')
        self._share = (
            None if max_skipped is None else _checks.real("max_skipped", max_skipped, 0, 1)
        )
        self.errors: dict[tuple[int | None, str], DataError] = {}
        self.suspects: set[int | None] = set()

    def record(self, skipped: Sequence[DataError], so_far: int | None, rows: int) -> None:
        """Notes skipped samples, and raises if there are too many.

        Args:
            skipped: the errors of one batch.
            so_far: how many rows of this rank's epoch have been bad. None counts all errors ever
                noted.
            rows: the rows of this rank's epoch, of which the limit is a share.
        """
        for error in skipped:
            self.errors.setdefault((error.index, error.place), error)
            self.suspects.add(error.index)
        so_far = len(self.errors) if so_far is None else so_far
        if self._share is None:
            limit = max(math.floor(_DEFAULT_SHARE * rows), _DEFAULT_LEAST)
        else:
            limit = math.floor(round(self._share * rows, 6))
        if so_far > limit:
            raise amended(
                skipped[-1],
                f"that makes {so_far:,} bad samples among {rows:,}, over the limit of {limit:,}; "
                "loader.errors lists them, and max_skipped sets the share allowed",
            )


def make_batch(
    attempt: Attempt[_Result],
    source: Readable,
    rows: BatchRows,
    on_error: OnError,
    spare: Callable[[], BatchRows] | None,
) -> tuple[_Result | None, Sequence[DataError]]:
    """Makes a batch, and returns it with the samples that were skipped for it.

    `spare` gives other samples, to fill a batch that has no good row. Without it, such a batch is
    None.
    """
    if not on_error.skips:
        try:
            return attempt(rows), ()
        except BadSamples as bad:
            raise first_error(source, rows, bad) from bad.__cause__
        except BadPartners as bad:
            raise source._error(*next(iter(bad.causes.values()))) from bad.__cause__
    trial, size = Trial(attempt, source, rows), len(rows.indices)
    # Damage within a scan shows only as the batch is decoded, which must then be done again.
    # Samples that failed before are tried on their own, so that this happens once for each.
    if suspects := on_error.suspects:
        trial.run(among=[r for r, index in enumerate(rows.indices.tolist()) if index in suspects])
    batch, skipped = trial.run(size), trial.errors()
    if batch is None and spare is not None:
        others = spare()
        batch = Trial(attempt, source, others._replace(pad=len(others.indices))).run(size)
        if batch is None:
            error = (skipped or trial.errors(padding_too=True))[0]
            raise amended(error, "no good sample was found to take its place")
    return batch, skipped
