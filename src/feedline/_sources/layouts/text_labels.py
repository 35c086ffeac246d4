"""Numbers the labels of a column of text, looking at each distinct cell once."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._fields.values import Label, listed_in
from feedline._sources.class_names import MISSING, MOST_CLASSES, doubt_about
from feedline._sources.image_files import composed
from feedline._sources.labels import typed_labels
from feedline._sources.list_file import is_number
from feedline._sources.spelling import literal

_MOST_LISTED = 30


class Numbered(NamedTuple):
    """The labels of a column's distinct cells.

    Attributes:
        kind: the Label, with the classes that were found.
        values: the label of each cell.
        faults: why a cell has no label, under its position.
    """

    kind: Label
    values: NDArray[Any]
    faults: dict[int, str]


def numbered(kind: Label, cells: Sequence[Any], error: Callable[[int, str], DataError]) -> Numbered:
    """Gives each of the distinct `cells` its label, and finds the classes if the kind has none.

    Args:
        error: makes the error for the cell at a position from its cause.
    """
    cells = [_plain(cell) for cell in cells]
    if kind.classes is None:
        kind = replace(kind, classes=(_several if kind.multi else _single)(kind, cells, error))
    names = kind.classes if isinstance(kind.classes, tuple) else ()
    values, faults = [], {}
    for at, cell in enumerate(cells):
        try:
            is_mark = isinstance(cell, str) and cell in MISSING and cell not in names
            if (is_mark and cell) or (not kind.multi and (is_mark or cell is None)):
                raise ValueError("it is missing")
            if isinstance(cell, str) and is_number(cell) and composed(cell) not in names:
                cell = int(cell) if re.fullmatch(r"[-+]?\d{1,18}", cell) else float(cell)
                cell = [cell] if kind.multi else cell
            if kind.multi:
                values.append(kind._row([] if cell is None else cell))
            else:
                values.append(cell if kind.classes is None else kind._number(cell))
        except (TypeError, ValueError) as fault:
            faults[at] = str(fault)
            values.append(kind._row([]) if kind.multi else -1)
    labels = np.array(values, np.float32) if kind.multi else typed_labels(np.array(values))
    return Numbered(kind, labels, faults)


def _plain(cell: Any) -> Any:
    cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    return str(cell).strip() if isinstance(cell, str | int | float) else cell


def _single(
    kind: Label, cells: list[Any], error: Callable[[int, str], DataError]
) -> list[str] | None:
    """The sorted class names of a column with one label in a cell, or None if all are numbers."""
    for at in (at for at, cell in enumerate(cells) if not isinstance(cell, str | None)):
        raise error(at, f"its label is {cells[at]!r}; for several classes, pass multi=True")
    texts = {cell: at for at, cell in enumerate(cells) if cell is not None and cell not in MISSING}
    words = [text for text in texts if not is_number(text)]
    if not words:
        return None
    names = sorted(set(map(composed, texts)))
    doubt = doubt_about(names, str(kind.origin))
    is_stray = 2 * len(words) <= len(texts) or re.fullmatch(r"[-+]?\d+,\d+", words[0])
    if is_stray and not (doubt and doubt[1] == "holds several labels"):
        doubt = words[0], "is not a number, as others are"
    if doubt:
        listed = literal(names) if len(names) <= _MOST_LISTED else "[...]"
        remedy = "correct it"
        if doubt[1] == "holds several labels":
            remedy = f"declare it as fl.Label({literal(kind.origin)}, multi=True)"
        raise error(
            texts.get(doubt[0], 0),
            f"the label {doubt[0]!r} {doubt[1]}; {remedy}, or if it is a name, pass "
            f"classes={listed}",
        )
    return names


def _several(
    kind: Label, cells: list[Any], error: Callable[[int, str], DataError]
) -> list[str] | int:
    """The sorted class names of a column of lists, or the number of classes if all are numbers."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell not in MISSING]
    # Spaces separate the classes only in a column that has no other separator.
    is_marked = any(re.search(r"""[,;|]|^\[['"]""", text) for text in texts)
    parts = {part for text in texts for part in listed_in(text)}
    members = parts if is_marked else {word for part in parts for word in part.split()}
    members |= {str(member) for cell in cells if isinstance(cell, list | tuple) for member in cell}
    if not members:
        raise error(0, "no sample has any class; give the Label classes=[...]")
    if not all(member.isdecimal() for member in members):
        return sorted(set(map(composed, members)))
    if (largest := max(map(int, members))) >= MOST_CLASSES:
        raise error(0, f"the class {largest} is too large; give the Label classes=[...] as names")
    return largest + 1
