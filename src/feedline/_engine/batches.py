"""Describes which samples make up a batch, and what else its transforms may depend on."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from feedline._engine.partners import Partners
from feedline._errors import DataError, Location
from feedline._plan.rng import Keys
from feedline._runtime.workers import Workers
from feedline._types import Ints


class BatchRows(NamedTuple):
    """A batch's positions in the epoch's order, the samples there, and how many are padding."""

    positions: Ints
    indices: Ints
    pad: int = 0
    # The `position_keys`, if they are known already.
    keys: Keys | None = None
    # For a recipe that combines samples.
    partners: Partners | None = None

    def take(self, rows: Any, pad: int = 0) -> "BatchRows":
        """Returns some of the rows, of which the last `pad` are padding."""
        return BatchRows(self.positions[rows], self.indices[rows], pad, None, self.partners)


class BatchContext(NamedTuple):
    """What a batch's transforms may depend on, beside its samples."""

    rows: BatchRows
    seed: int
    epoch: int
    workers: Workers
    # Where the sample with an index is stored.
    locate: Callable[[int], Location] = lambda index: Location(record=index)
    # Where partners are read.
    source: "Readable | None" = None

    def place(self, row: int) -> str:
        """Where a row of the batch came from, in words."""
        return str(self.locate(int(self.rows.indices[row])))


class Readable(Protocol):
    """What the engine asks of a source."""

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]: ...
    def locate(self, index: int) -> Location: ...
    def _error(self, index: int, cause: str) -> DataError: ...
