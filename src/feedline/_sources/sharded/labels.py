"""The labels of a container's samples."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline._data.ragged import grouped, spans
from feedline._errors import DataError
from feedline._sources.base import read_only
from feedline._sources.class_names import doubt_about, in_order, is_numeral
from feedline._sources.image_files import ClassNumbers, composed
from feedline._sources.labels import typed_labels
from feedline._sources.sharded import numbering
from feedline._sources.sharded.numbering import ErrorAt, Numbering, StoredNames
from feedline._types import Bools, Ints

# What `label_kind` gives, beside 0 for a value that is no label.
NUMBER, VECTOR, NAME, _SEVERAL_NAMES = 1, 2, 3, 4
UNUSABLE = "its label is missing, or is not of the same kind as the others"
_TYPED_BY = 1024
_NOT_AS_LABEL = 'in `fields`, give it another name than "label", or leave it out'
_NO_LABELS = f"no sample's label is a number, numbers or a name; {_NOT_AS_LABEL}"


class LabelForm(NamedTuple):
    """What a source's labels are like.

    Attributes:
        shape: that of one label, or None if their lengths differ.
    """

    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None
    are_words: bool
    classes: list[str]


class Labels:
    """Numbers, vectors of numbers or class names: whichever most samples have.

    Attributes:
        classes: the name of each label, or an empty list.
        are_words: whether the files hold the names themselves.
        unusable: the samples whose label is missing or of another kind.
    """

    def __init__(self, values: Sequence[Any], classes: Numbering, error: ErrorAt) -> None:
        kinds = np.array(list(map(label_kind, values)), np.int8)
        for sample in (kinds == _SEVERAL_NAMES).nonzero()[0][:1].tolist():
            raise error(sample, f"its label is the list {values[sample]!r}; {_NOT_AS_LABEL}")
        if not any(kind and _is_filled(value) for kind, value in zip(kinds, values, strict=True)):
            raise error(0, _NO_LABELS)
        if NUMBER in kinds and _numbers_are_names(values, kinds, classes, error):
            values = [str(value) if label_kind(value) == NUMBER else value for value in values]
            kinds[kinds == NUMBER] = NAME
        usual = int(np.bincount(kinds, minlength=2)[1:].argmax()) + 1
        # Where some samples have several labels, those with one have a vector of one.
        if usual != NAME and VECTOR in kinds:
            values = [[value] if label_kind(value) == NUMBER else value for value in values]
            usual = kinds[kinds == NUMBER] = VECTOR
        self.unusable = kinds != usual
        self.are_words = usual == NAME
        self.classes: list[str] = []
        samples = (~self.unusable).nonzero()[0]
        usable = [values[sample] for sample in samples.tolist()]
        if self.are_words:
            self.classes, usable = _numbered(
                usable, classes, lambda at, cause: error(int(samples[at]), cause)
            )
        self._store(usable, ragged=usual == VECTOR and len(set(map(len, usable))) > 1)

    @classmethod
    def of_numbers(
        cls, values: NDArray[Any], missing: Bools, classes: Numbering, error: ErrorAt
    ) -> "Labels":
        """From a number or a vector for each sample. `values` is taken over."""
        if values.ndim == 1 and isinstance(classes, ClassNumbers):  # they may be its names
            distinct, codes = np.unique(values, return_inverse=True)
            codes[missing] = len(distinct)
            used = np.bincount(codes, minlength=len(distinct) + 1) > 0
            kept = list(itertools.compress([*distinct.tolist(), None], used))
            return cls.of_codes(kept, (used.cumsum() - 1)[codes], classes, error)
        if (missing | np.isnan(values) if values.ndim == 1 else missing).all():
            raise error(0, _NO_LABELS)
        labels = cls.__new__(cls)
        labels.unusable, labels.are_words, labels.classes = missing, False, []
        # Seen in a part, which spares several copies of the whole.
        is_typed = typed_labels(values[:_TYPED_BY]).dtype == values.dtype != np.float64
        labels._values = values if is_typed else typed_labels(values)
        labels._values[missing], labels._starts = -1, None
        read_only(labels._values)
        return labels

    @classmethod
    def of_vectors(
        cls, values: NDArray[Any], counts: Ints, missing: Bools, error: ErrorAt
    ) -> "Labels":
        """Makes labels from vectors that lie end to end. A missing one has the count 0."""
        if not len(values):
            raise error(0, _NO_LABELS)
        if not np.ptp(counts[~missing]):
            matrix = np.zeros((len(counts), counts.max()), values.dtype)
            matrix[~missing] = values.reshape(-1, matrix.shape[1])
            return cls.of_numbers(matrix, missing, None, error)
        labels = cls.__new__(cls)
        labels.unusable, labels.are_words, labels.classes = missing, False, []
        labels._set_ragged(values, counts)
        return labels

    @classmethod
    def of_codes(
        cls, distinct: list[Any], codes: NDArray[Any], classes: Numbering, error: ErrorAt
    ) -> "Labels":
        """From labels that are all words or all numbers, and the place of each sample's."""
        labels = cls(distinct, classes, lambda at, cause: error(int((codes == at).argmax()), cause))
        labels.unusable, labels._values = labels.unusable[codes], read_only(labels._values[codes])
        return labels

    def _store(self, usable: list[Any], ragged: bool) -> None:
        self._starts: Ints | None = None
        if ragged:
            counts = np.zeros(len(self.unusable), np.int64)
            counts[~self.unusable] = list(map(len, usable))
            self._set_ragged(np.array([number for vector in usable for number in vector]), counts)
        else:
            typed = typed_labels(np.array(usable))
            self._values = np.full((len(self.unusable), *typed.shape[1:]), -1, typed.dtype)
            self._values[~self.unusable] = typed
        read_only(self._values)

    def _set_ragged(self, values: NDArray[Any], counts: Ints) -> None:
        self._counts, self._starts = counts, counts.cumsum() - counts
        self._values = read_only(typed_labels(values[:, None])[:, 0])

    def name(self, stored: StoredNames, classes: Numbering, error: ErrorAt) -> None:
        """Names labels that are numbers, and renumbers them where `classes` differs."""
        if classes is None:
            self.classes = numbering.common_names(stored)
            return
        classes = numbering.resolved(classes, stored.names, error)
        counts = self._values[0].size if self._starts is None else self._counts
        samples = np.repeat(np.arange(len(self.unusable)), counts)
        values = numbering.renumbered(self._values.ravel(), samples, stored, classes, error)
        self._values, self.classes = read_only(values.reshape(self._values.shape)), classes.names
        if self._starts is None and self._values.ndim == 1:
            numbering.require_named(self._values, classes, error)

    @property
    def form(self) -> LabelForm:
        shape = self._values.shape[1:] if self._starts is None else None
        return LabelForm(self._values.dtype, shape, self.are_words, self.classes)

    def all(self) -> Any:
        return self._values if self._starts is None else self[np.arange(len(self.unusable))]

    def __getitem__(self, indices: Ints) -> Any:
        if self._starts is None:
            return self._values[indices]
        counts = self._counts[indices]
        return grouped(self._values[spans(self._starts[indices], counts)], counts)

    def causes(self, indices: Ints) -> dict[int, str]:
        rows = self.unusable[indices].nonzero()[0].tolist()
        return dict.fromkeys(rows, UNUSABLE)


def refuse_classes(classes: Numbering, location: str) -> None:
    """For a source without labels."""
    if isinstance(classes, str) or (classes and classes.names):
        raise DataError("it has no label for `classes` to name; give one in `fields`", location)


def classes_among(labels: Iterable[Any]) -> list[str]:
    """The sorted names. Spellings that differ only in accents' encoding or padding are one."""
    words = sorted({label for label in labels if label_kind(label) == NAME}, reverse=True)
    return sorted({composed(word.strip()): word.strip() for word in words}.values())


def _numbered(
    words: list[str], classes: Numbering, error: ErrorAt
) -> tuple[list[str], list[int | None]]:
    if not isinstance(classes, ClassNumbers):
        names = classes_among(words)
        if classes is None and (doubt := _doubt(names)):
            raise error(list(map(str.strip, words)).index(doubt[0]), doubt[1])
        classes = numbering.resolved(classes or "text", names, error)
    numbers = {word: classes.get(word) for word in dict.fromkeys(words)}
    for word in [word for word, number in numbers.items() if number is None]:
        numbers[word] = classes.get(word.strip())
        if numbers[word] is None:
            raise error(words.index(word), f"its label {word!r} is not in `classes`")
    return classes.names, list(map(numbers.get, words))


def _doubt(names: list[str]) -> tuple[str, str] | None:
    """A name that keeps these from being plain classes, and the cause in words."""
    if doubt := doubt_about(names):
        name, why = doubt
        return name, (
            f'its label {name!r} {why}; correct it, give it another name than "label" in '
            '`fields`, or if it is a class, pass classes="text"'
        )
    if all(map(is_numeral, names)):
        for name, by_value in zip(names, in_order(names, "numeric"), strict=True):
            if name != by_value:
                return name, (
                    f"its labels are numbers stored as text, and {name!r} comes before "
                    f'{by_value!r} only as text; pass classes="numeric" or classes="text"'
                )
    return None


def _numbers_are_names(
    values: Sequence[Any], kinds: Any, classes: Numbering, error: ErrorAt
) -> bool:
    """As with the classes "0" to "9" and "A" to "Z", in a file that stores labels as text."""
    numbers, words = (kinds == NUMBER).nonzero()[0], (kinds == NAME).nonzero()[0]
    if isinstance(classes, str):
        return bool(len(words))
    if classes is not None:
        distinct = {values[sample] for sample in numbers.tolist()}
        could_be_positions = max(distinct) < len(classes.names) and not len(words)
        if could_be_positions and all(name.isdecimal() for name in classes.names):
            return False
        return all(classes.get(str(number)) is not None for number in distinct)
    # A few strays are bad samples. More would be whole classes that could never be read.
    if min(len(numbers), len(words)) > max(1, len(values) // 100):
        raise error(
            int(words[0]),
            f"its label is the word {values[words[0]]!r}, but others are numbers, such as "
            f'{values[numbers[0]]}; correct them, or if all are names, pass classes="text"',
        )
    return False


def _is_filled(value: Any) -> bool:
    return value != [] and not (isinstance(value, float) and np.isnan(value))


def label_kind(value: Any) -> int:
    """Returns NUMBER, VECTOR or NAME for a value that can be a label."""
    if isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63):
        return NUMBER
    if isinstance(value, list):
        kinds = set(map(label_kind, value))
        return VECTOR if kinds <= {NUMBER} else _SEVERAL_NAMES if kinds == {NAME} else 0
    return NAME if isinstance(value, str) and value.strip() else 0
