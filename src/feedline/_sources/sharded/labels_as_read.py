"""Converts the labels of a batch, for a source that has not read all its labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._data.ragged import grouped
from feedline._sources.class_names import is_numeral
from feedline._sources.image_files import ClassNumbers
from feedline._sources.sharded import numbering
from feedline._sources.sharded.labels import NAME, NUMBER, UNUSABLE, VECTOR, LabelForm, label_kind
from feedline._sources.sharded.numbering import ErrorAt, Numbering, StoredNames
from feedline._types import Ints


def may_be_read_late(
    examples: Sequence[Any], classes: Numbering, words: list[str] | None = None
) -> bool:
    """Returns whether labels like these can be numbered without seeing all of them.

    Args:
        words: all labels, if they are known to be words.
    """
    kinds = set(map(label_kind, examples)) - {0}
    if not isinstance(classes, ClassNumbers):
        return bool(words) or (bool(kinds) and kinds <= {NUMBER, VECTOR})
    # With classes such as "1" and "2", only the largest label shows if numbers are their names.
    is_plain = all(name == str(at) or not is_numeral(name) for at, name in enumerate(classes.names))
    return kinds == {NAME} or (bool(kinds) and is_plain)


class LabelsAsRead:
    """Gives labels the type and the numbering that a sample of them has got.

    Args:
        stored: the names that the files give their labels, with an owner for each file.
        remedy: what to do about labels that prove to be of another type.
    """

    def __init__(
        self, form: LabelForm, classes: Numbering, stored: StoredNames, remedy: str
    ) -> None:
        self._dtype, self._shape, self._are_words, names = form
        self._stored, self._remedy = stored, remedy
        self._classes = ClassNumbers(names) if form.are_words or classes is not None else None

    def convert(
        self, values: Sequence[Any] | NDArray[Any], files: Ints, error: ErrorAt
    ) -> tuple[Any, dict[int, str]]:
        """Returns the column of labels, or else why some rows are bad.

        Args:
            values: as they are stored. An array must hold integers, as the sample did.
            files: each row's file.
            error: names a row.
        """
        if isinstance(values, np.ndarray):
            rows = np.arange(len(values))
            return self._renumbered(values.astype(np.int64), rows, files, error), {}
        if self._are_words:
            values = [self._number_of(value, row, error) for row, value in enumerate(values)]
        kinds = list(map(label_kind, values))
        if bad := [row for row, kind in enumerate(kinds) if kind not in (NUMBER, VECTOR)]:
            return None, dict.fromkeys(bad, UNUSABLE)
        vectors = [value if isinstance(value, list) else [value] for value in values]
        counts = np.array(list(map(len, vectors)))
        rows = np.arange(len(values)).repeat(counts)
        numbers = np.array([number for vector in vectors for number in vector])
        with np.errstate(invalid="ignore", over="ignore"):
            typed = numbers.astype(self._dtype)
        must_be_exact = (numbers == np.trunc(numbers)) | (self._dtype.kind == "i")
        misfits = set(rows[must_be_exact & (typed != numbers)].tolist())
        if self._shape == ():
            misfits.update(row for row, kind in enumerate(kinds) if kind == VECTOR)
        elif self._shape is not None:
            misfits.update((counts != self._shape[0]).nonzero()[0].tolist())
        for row in sorted(misfits)[:1]:
            usual = f"{self._dtype}" + f" of shape {self._shape}" * bool(self._shape)
            cause = f"its label is {values[row]!r}, but those seen at first were {usual}"
            raise error(row, f"{cause}; {self._remedy}")
        typed = self._renumbered(typed, rows, files, error)
        if self._shape is None:
            return grouped(typed, counts), {}
        return typed.reshape(len(values), *self._shape), {}

    def _number_of(self, value: Any, row: int, error: ErrorAt) -> int | None:
        assert self._classes
        if (kind := label_kind(value)) not in (NAME, NUMBER):
            return None
        number = self._classes.get(str(value))
        number = self._classes.get(str(value).strip()) if number is None else number
        if number is None and kind == NAME:
            raise error(row, f"its label {value!r} is not in `classes`")
        return number

    def _renumbered(
        self, numbers: NDArray[Any], rows: Ints, files: Ints, error: ErrorAt
    ) -> NDArray[Any]:
        if self._are_words or self._classes is None:
            return numbers
        stored = self._stored._replace(owners=self._stored.owners[files])
        numbers = numbering.renumbered(numbers, rows, stored, self._classes, error)
        if self._shape == ():
            numbering.require_named(numbers, self._classes, error)
        return numbers
