"""Refuses a CSV file's labels where they would become the wrong classes or numbers."""

import re
from collections.abc import Sequence

from feedline._errors import DataError
from feedline._sources.class_names import doubt_about
from feedline._sources.tables.csv_dialect import Dialect, is_number
from feedline._sources.tables.csv_head import Head
from feedline._sources.tables.csv_layout import Layout
from feedline._sources.tables.csv_options import Options
from feedline._sources.tables.faults import quoted

_NUMBERS = re.compile(r"\d+(\s*[\s,;|]\s*\d+)+")
_NAMES_SHOWN = 20


def refuse_number_lists(
    head: Head, data: list[int], label: int, dialect: Dialect, options: Options, origin: str
) -> None:
    """Raises DataError for labels such as `3 7`, or `3,7` if nothing else shows a decimal comma."""
    marks = {options.decimal, options.thousands}
    for row in head.rows:
        marks.update(*(row.cells[column] for column in data))
    if dialect.syntax.delimiter == ";":
        marks.add(",")
    for row in head.rows:
        cell = row.cells[label]
        is_plain = is_number(cell) and ("," not in cell or "," in marks)
        if _NUMBERS.fullmatch(cell) and not is_plain and cell not in dialect.missing:
            number = f", or pass {_mark_of(dialect)}=',' if it is one number" * is_number(cell)
            raise DataError(
                f"column {label + 1}: {quoted(cell)} may be several labels; give each label a "
                f"column of 0 and 1, and list those in label={number}",
                origin,
                line=row.place.line,
            )


def refuse_doubtful_classes(layout: Layout, origin: str) -> None:
    """Raises DataError for classes that are several labels, paths, or two spellings of one name."""
    (column,), classes = layout.label, list(layout.classes)
    if "None" in classes:
        others = [name for name in classes if name != "None"]
        listed = others if len(others) <= _NAMES_SHOWN else "with the other names"
        raise DataError(
            f"{layout.column_in_words(column)}: 'None' may be a class or a missing label; pass "
            f"classes='text' to make it a class, or classes={listed} to make its rows bad",
            origin,
        )
    if doubt := doubt_about(classes, layout.names[column] if layout.names else ""):
        raise DataError(
            f"{layout.column_in_words(column)}: {quoted(doubt[0])} {doubt[1]}; correct the file or "
            "choose another label=, or if each cell does name one class, pass classes='text'",
            origin,
        )


def require_same_numbers(
    classes: Sequence[str], origin: str, trained: Sequence[str], training: str
) -> None:
    """Refuses classes that a training file numbers differently."""
    numbers = {name: label for label, name in enumerate(trained)}
    for label, name in enumerate(classes):
        if numbers.get(name, label) != label:
            every = [*trained, *(name for name in classes if name not in numbers)]
            others = f" + {every[len(trained) :]}" * (len(every) > len(trained))
            listed = every if len(every) <= _NAMES_SHOWN else f"train.classes{others}"
            raise DataError(
                f"{name!r} would be label {label} here, but is {numbers[name]} in {training}; "
                f"pass classes={listed}",
                origin,
            )


def _mark_of(dialect: Dialect) -> str:
    return "thousands" if dialect.thousands == "," else "decimal"
