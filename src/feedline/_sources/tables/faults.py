"""Why the native parsers refuse a row."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

_LONGEST_QUOTE = 40


class Fault(IntEnum):
    """What is wrong with a row. The numbers match native/text/faults.h."""

    NOT_A_NUMBER = 1
    NOT_WHOLE = 2
    OUT_OF_RANGE = 3
    MISSING = 4
    CELL_COUNT = 5
    UNKNOWN_CLASS = 6
    NOT_EMPTY = 7
    NOT_A_PAIR = 8
    INDEX_OUT_OF_RANGE = 9
    REPEATED_INDEX = 10


def new_verdicts(count: int) -> NDArray[np.int32]:
    """The array in which a parser notes the fault of each row, or 0, and its column."""
    return np.empty((2, count), np.int32)


def faults_in(verdicts: NDArray[np.int32]) -> list[tuple[int, Fault, int]]:
    """The row, fault and column of each row that failed."""
    rows = verdicts[0].nonzero()[0].tolist()
    return [(row, Fault(verdicts[0, row]), int(verdicts[1, row])) for row in rows]


def quoted(text: str | bytes) -> str:
    """A cell for a message: in quotes, and shortened if it is long."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")
