from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from feedline._native import Blobs, Threads

@final
class TextSyntax:
    def __init__(self, delimiter: str, comment: str, spreadsheet: bool) -> None: ...

@final
class TextRows:
    """Rows of text, without their line ends."""

    @property
    def used(self) -> int:
        """The bytes that `split_text` has dealt with."""

    def __len__(self) -> int: ...
    def __getitem__(self, row: int, /) -> bytes: ...
    def cells(self, row: int) -> list[bytes]: ...
    def find_starts(self, starts: NDArray[np.int64]) -> None:
        """Each row's offset in the text of `split_text`."""

    def distinct_cells(self, threads: Threads, column: int, width: int) -> list[bytes]:
        """What a column holds, in the rows that have `width` cells."""

def split_text(text: bytes, syntax: TextSyntax, complete: bool) -> TextRows: ...
def pick_rows(
    blobs: Blobs,
    syntax: TextSyntax,
    counts: NDArray[np.int64],
    picks: NDArray[np.int64],
    intact: NDArray[np.bool_],
) -> TextRows:
    """Picks among the rows of all blobs. A blob is intact if it has its count of them."""

def count_line_ends(text: bytes, size: int) -> int: ...

@final
class CsvParser:
    def __init__(
        self,
        syntax: TextSyntax,
        decimal: str,
        thousands: str,
        missing: Sequence[str],
        slots: Sequence[int],
        data_width: int,
        classes: dict[str, int],
    ) -> None: ...
    def parse(
        self,
        threads: Threads,
        rows: TextRows,
        data: NDArray[Any],
        labels: NDArray[Any],
        verdicts: NDArray[np.int32],
    ) -> None:
        """`verdicts` has two rows: the fault and its column."""

def parse_libsvm(
    threads: Threads,
    rows: TextRows,
    base: int,
    width: int,
    sum_repeats: bool,
    weights: bool,
    doubles: bool,
    verdicts: NDArray[np.int32],
) -> tuple[NDArray[Any], ...]:
    """Entry counts, indices, values, label counts, labels, weights and qids."""
