"""Turns the labels of a list of images into numbers."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._sources.class_names import doubt_about, in_order, is_numeral, order_in
from feedline._sources.image_files import ClassNumbers, composed
from feedline._sources.labels import typed_labels
from feedline._sources.list_file import is_number
from feedline._sources.spelling import literal

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_LONG_WHOLE_NUMBER = re.compile(r"[-+]?\d{16,}(\.0*)?")
_AS_NAMES = 'if the labels are names, pass classes="text"'


class LabelSite(NamedTuple):
    """Where labels come from.

    Attributes:
        error: makes the error for a row from its cause.
        columns: the names or positions of the list file's label columns, if there is a file.
    """

    error: Callable[[int, str], DataError]
    columns: Sequence[int | str] = ()
    # Whether any word is a class name, even one that looks like a path or several labels.
    is_trusted: bool = False


def encode_labels(
    labels: Any, count: int, classes: Iterable[str] | None, site: LabelSite
) -> tuple[NDArray[Any], list[str]]:
    """Returns the labels of `count` images as numbers, and the names of the classes."""
    order = order_in(classes)
    numbers = None if classes is None or order else ClassNumbers(classes)
    names = numbers.names if numbers else []
    if labels is None:
        if order:
            raise ValueError(f"classes={literal(order)} needs labels, and the images have none")
        return np.zeros(count, np.int64), names
    values = _as_array(labels, count)
    if values.dtype.kind in "biuf" and not order:
        return _in_range(typed_labels(values), names, site), names

    values = values.astype(str)
    words = values.ravel().tolist()
    numeric = {word: is_number(word) for word in dict.fromkeys(words)}
    named = numbers is not None and all(numbers.get(word) is not None for word in numeric)
    if all(numeric.values()) and not (named or order):
        return _in_range(_parsed(values, numeric, site), names, site), names
    _refuse_empty(values, numeric, site)
    if values.ndim > 1:
        raise _not_a_vector(values, site)
    if numbers is None:
        distinct = list(dict.fromkeys(map(composed, numeric)))
        _refuse_doubtful(words, numeric, distinct, order, site)
        numbers = ClassNumbers(in_order(distinct, order or "text"))
    found = {word: numbers.get(word) for word in numeric}
    for word, number in found.items():
        if number is None:
            raise site.error(words.index(word), f"the label {word!r} is not in `classes`")
    return np.array([found[word] for word in words], np.int64), numbers.names


def _as_array(labels: Any, count: int) -> NDArray[Any]:
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "U":
        values = labels
    else:
        items = labels.tolist() if hasattr(labels, "tolist") else list(labels)
        values = np.asarray(items)
        # NumPy would round these, to fit them beside fractions or beyond 64 bits.
        if values.dtype.kind in "ufO" and any(type(n) is int and abs(n) > 2**53 for n in items):
            values = np.array(list(map(str, items)))
    if len(values) != count:
        raise ValueError(f"there are {len(values)} labels for {count} images")
    if values.dtype.kind not in "biufU":
        raise TypeError("labels must be numbers, vectors of numbers, or words")
    return values[:, 0] if values.shape[1:] == (1,) else values


def _parsed(cells: NDArray[Any], distinct: Collection[str], site: LabelSite) -> NDArray[Any]:
    """The numbers that the cells spell. One that could not be held exactly is refused."""
    all_whole = all(word.lstrip("+-").isdecimal() for word in distinct)
    for word in () if site.is_trusted else distinct:
        if _LONG_WHOLE_NUMBER.fullmatch(word):
            number = Decimal(word)
            if abs(number) >= 2**63 or not (all_whole or Decimal(float(word)) == number):
                raise site.error(
                    _row_of(cells, word),
                    f"the label {word} is too large to be held exactly; to number the labels "
                    'from 0, pass classes="numeric"',
                )
    fits = all_whole and not (site.is_trusted and max(map(len, distinct)) > 18)
    return typed_labels(cells.astype(np.int64 if fits else np.float64))


def _in_range(labels: NDArray[Any], names: list[str], site: LabelSite) -> NDArray[Any]:
    """Returns the labels, if all are positions in `names`. Negative ones mark samples to ignore."""
    if names and labels.ndim == 1 and labels.dtype == np.int64 and labels.max() >= len(names):
        row = int((labels >= len(names)).argmax())
        cause = f"the label {labels[row]} is not in `classes`, which names 0 to {len(names) - 1}"
        raise site.error(row, cause)
    return labels


def _row_of(cells: NDArray[Any], word: str) -> int:
    return int(np.argwhere(cells == word)[0, 0])


def _refuse_empty(cells: NDArray[Any], distinct: Collection[str], site: LabelSite) -> None:
    blank = [word for word in distinct if not word.strip()]
    if len(blank) == len(distinct):
        raise site.error(0, f"the label column is empty; {_without_labels(site)}")
    if blank:
        cause = "the label is empty; fill it in, or remove the image from the list"
        raise site.error(_row_of(cells, blank[0]), cause)


def _without_labels(site: LabelSite) -> str:
    return "to go without labels, pass label=[]" if site.columns else "leave the labels out"


def _not_a_vector(cells: NDArray[Any], site: LabelSite) -> DataError:
    word = next((word for word in cells.ravel().tolist() if not is_number(word)), None)
    cause = "a vector of labels has no `classes` to find"
    if word is not None:
        cause = f"the label {word!r} is not a number, and is one of {cells.shape[1]} in its row"
    row, column = np.argwhere(cells == word)[0, :2].tolist() if word is not None else (0, 0)
    if site.columns:
        cause += f"; to choose one column, pass label={literal(site.columns[column])}"
    return site.error(row, cause)


def _refuse_doubtful(
    words: list[str],
    numeric: dict[str, bool],
    distinct: list[str],
    order: str | None,
    site: LabelSite,
) -> None:
    """Raises DataError for labels that may be no class names, such as paths or a stray word."""

    def refusal(name: str, fault: str, remedy: str) -> DataError:
        row = next(row for row, word in enumerate(words) if composed(word) == name)
        return site.error(row, f"the label {name!r} {fault}; {remedy}")

    if order:
        if order == "numeric" and (others := [n for n in distinct if not is_numeral(n)]):
            raise refusal(others[0], "is not a number", f"correct it, or {_AS_NAMES}")
        return
    column = str(site.columns[0]) if site.columns else ""
    doubt = None if site.is_trusted else doubt_about(distinct, column)
    # A stray word among numbers would otherwise turn every number into a class name.
    mostly_numbers = 2 * sum(map(numeric.__getitem__, words)) >= len(words)
    for word in numeric:
        if not numeric[word] and (mostly_numbers or _DECIMAL_COMMA.fullmatch(word)):
            several = doubt == (word, "holds several labels") and "," not in word
            if not several:
                raise refusal(composed(word), "is not a number", f"correct it, or {_AS_NAMES}")
    if doubt:
        remedy = {
            "holds several labels": "give fl.ImageList(paths, labels) a row of 0 and 1 for each",
            "is a path": _without_labels(site),
            "is a caption": _without_labels(site),
        }.get(doubt[1], "correct it")
        raise refusal(*doubt, f"{remedy}, or {_AS_NAMES}")
