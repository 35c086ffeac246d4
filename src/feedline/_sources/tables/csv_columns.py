"""The user's choice of a CSV file's columns."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from feedline._errors import DataError
from feedline._sources.tables.csv_head import Head
from feedline._sources.tables.csv_index import index_columns
from feedline._sources.tables.faults import quoted

Columns: TypeAlias = int | str | slice | Sequence[int | str]

_NAMES_SHOWN = 20


class Choice(NamedTuple):
    """The arguments of fl.CSV that choose columns, and the type of the data."""

    label: Columns | None
    columns: Columns | None
    exclude: Columns | None
    dtype: np.dtype[Any] | None
    # Whether the file holds nothing but labels.
    only_labels: bool = False

    def names(self) -> list[str]:
        """The columns that are chosen by name."""
        return [column for column in self._all() if isinstance(column, str)]

    def numbers(self) -> list[Any]:
        """The columns that are chosen by position."""
        return [column for column in self._all() if isinstance(column, Integral)]

    def _all(self) -> list[Any]:
        return listed(self.label) + listed(self.columns) + listed(self.exclude)

    def resolve(
        self, names: list[str] | None, head: Head, origin: str
    ) -> tuple[list[int], list[int]]:
        """The positions of the data's columns, and of the label's."""
        label = _positions("label", self.label, names, head.width)
        if isinstance(self.label, slice):
            label = [column for column in label if column not in head.unused]
        if self.label is not None and not label:
            raise ValueError(f"label chooses no column: {self.label!r}")
        left_out = set(_positions("exclude", self.exclude, names, head.width))
        if self.columns is None:
            left_out |= {*label, *head.unused}
            index, doubtful = index_columns(names or [], head)
            rest = sorted(set(range(head.width)) - left_out - index - doubtful)
            if self.only_labels:
                return [], rest
            if unsettled := doubtful - left_out:
                raise DataError(
                    f"column {min(unsettled) + 1} may be data, or the index that pandas saves; "
                    f"pass exclude={sorted(left_out - set(label) - head.unused | unsettled)} to "
                    "leave it out, or columns=slice(None) to keep it",
                    origin,
                    line=head.start.line,
                )
            return rest, label
        if isinstance(self.columns, slice) and self.columns == slice(None):
            left_out |= {*label, *head.unused}
        data = _positions("columns", self.columns, names, head.width)
        data = [column for column in data if column not in left_out]
        if shared := set(data) & set(label):
            raise ValueError(f"column {min(shared)} is in both columns and label")
        return data, label


def listed(columns: Any) -> list[Any]:
    """An argument that may be None, one value or several, as a list."""
    if columns is None:
        return []
    return [columns] if isinstance(columns, Integral | str | slice | float) else list(columns)


def _positions(argument: str, columns: Any, names: list[str] | None, width: int) -> list[int]:
    found: list[int] = []
    for column in listed(columns):
        if isinstance(column, slice):
            found += range(width)[column]
        elif isinstance(column, str):
            found.append(_position_of_name(argument, column, names))
        elif isinstance(column, bool) or not isinstance(column, Integral):
            raise TypeError(f"{argument} must be names or positions of columns, not {column!r}")
        elif not -width <= int(column) < width:
            raise ValueError(f"{argument} is {column}, but the file has columns 0 to {width - 1}")
        else:
            found.append(int(column) % width)
    if len(set(found)) != len(found):
        raise ValueError(f"{argument} names a column twice: {columns!r}")
    return found


def _position_of_name(argument: str, name: str, names: list[str] | None) -> int:
    if names is None:
        raise ValueError(f"{argument} is {name!r}, but header=False; give the column's position")
    if names.count(name) > 1:
        raise ValueError(f"{argument} is {name!r}, which the header has twice; give its position")
    if name not in names:
        shown = ", ".join(map(quoted, names[:_NAMES_SHOWN])) + ", ..." * (len(names) > _NAMES_SHOWN)
        hint = "; for a file of labels, pass label_file=" if argument == "label" else ""
        raise ValueError(f"{argument} is {name!r}, but the columns are {shown}{hint}")
    return names.index(name)
