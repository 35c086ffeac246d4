"""Finds whole numbers that float32 cannot hold, such as ids and times, which would collide."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._runtime.index_cache import Index, from_json
from feedline._sources.tables.faults import quoted
from feedline._sources.tables.plain_file import PlainFile
from feedline._types import Floats, Ints

_EXACT_IN_FLOAT32, _EXACT_IN_FLOAT64 = 2**24, 2**53


def may_have_large(text: bytes) -> bool:
    """Whether the text could hold such a number. It costs far less than parsing.

    The text must have no thousands separators.
    """
    # Eight digits in a row fill at least one aligned word of four, and digits are 0x30 to 0x39.
    words = np.frombuffer(text, np.uint32, len(text) // 4)
    return b"e" in text or b"E" in text or bool((words & 0xF0F0F0F0 == 0x30303030).any())


def has_large(values: NDArray[Any]) -> bool:
    """Whether any value is past the range in which float32 holds every whole number."""
    return bool((np.abs(values) >= _EXACT_IN_FLOAT32).any())


def first_rounded(values: Floats, columns: Ints, text_of: Callable[[int], str]) -> int | None:
    """The place of a whole number that float32 would round, if there is one.

    A column that has fractions holds measurements, which every float rounds. It counts only if two
    of its whole numbers would become one.
    """
    size, whole = np.abs(values), values == np.trunc(values)
    measured = set(np.unique(columns[~whole & np.isfinite(values)]).tolist())
    large = (whole & (size >= _EXACT_IN_FLOAT32) & (size <= np.finfo(np.float32).max)).nonzero()[0]
    large = large[columns[large].argsort(kind="stable")]
    for places in np.split(large, np.diff(columns[large]).nonzero()[0] + 1):
        narrow = values[places].astype(np.float32)
        # Past float64's own range, `values` may be rounded already.
        lost = places[(narrow != values[places]) | (size[places] >= _EXACT_IN_FLOAT64)]
        if not len(lost) or not _is_written_in_full(text_of(lost[0]), size[lost[0]]):
            continue
        collide = len(np.unique(narrow)) < len(np.unique(values[places]))
        if collide or columns[lost[0]] not in measured:
            return int(lost[0])
    return None


def refuse_rounded(
    files: Sequence[PlainFile],
    indexes: Sequence[Index],
    finding: str,
    argument: str,
    other: str = "",
) -> None:
    """Raises DataError if the scan of a file has found a number that float32 would round.

    Args:
        finding: the index's key for that number's line, its column in words, and its text.
        argument: the argument that sets the type.
        other: a further remedy to name.
    """
    for file, index in zip(files, indexes, strict=True):
        if finding in index:
            line, column, text = from_json(index[finding])
            raise DataError(
                f"{column}: {quoted(text)} is a whole number that float32 cannot hold, so it would "
                f"equal its neighbours; pass {argument}='float64' to keep up to 15 digits, "
                f"{other}or {argument}='float32' to round it",
                file.origin,
                line=line,
            )


def _is_written_in_full(text: str, size: float) -> bool:
    """Whether the text has all digits of the number, unlike 6.02e23, which is whole by omission."""
    digits = re.sub(r"(?i)e.*|\D", "", text)
    return len(digits) >= len(f"{size:.0f}") or "e" not in text.lower()
