"""Chooses the label among the columns of a list of images."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from feedline._errors import DataError
from feedline._sources.column_names import role_of
from feedline._sources.list_file import ListFile, is_number
from feedline._sources.spelling import literal


def label_columns(table: ListFile, label: Any) -> list[int]:
    """The positions of the columns that `label` names, or else that can only be the label."""
    if label is not None:
        several = isinstance(label, Sequence) and not isinstance(label, str)
        return [_position(table, column) for column in (label if several else [label])]
    others = [at for at in range(len(table.columns)) if at != table.path_column]
    return _by_header(table, others) if table.header else _without_header(table, others)


def columns_by_position(table: ListFile) -> list[int]:
    """The positions of all columns beside the path, except a first one that numbers the rows."""
    others = [
        at for at, cells in enumerate(table.columns) if at != table.path_column and any(cells)
    ]
    column, last = table.path_column, max([table.path_column, *others])
    may_count = column == 1 and (last > 1 or table.header[:1] == [""])
    if (column >= 2 and column == last) or (may_count and _counts_rows(table.columns[0])):
        return others[1:]
    if 0 < column < last:
        raise DataError(
            "there are fields on both sides of the path", table.file, line=table.lines[0]
        )
    return others


def _position(table: ListFile, column: object) -> int:
    width = len(table.columns)
    if isinstance(column, bool) or not isinstance(column, str | Integral):
        raise TypeError(f"label must be a column's name or position, or a list, not {column!r}")
    if isinstance(column, str):
        if table.header.count(column) != 1:
            has = f"its header is {literal(table.header)}" if table.header else "it has no header"
            raise DataError(f"label={literal(column)} names no single column: {has}", table.file)
        at = table.header.index(column)
    elif -width <= int(column) < width:
        at = int(column) % width
    else:
        raise DataError(f"label={column} is outside its {width} columns", table.file)
    if at == table.path_column:
        raise DataError(f"label={literal(column)} is the column of the paths", table.file)
    return at


def _by_header(table: ListFile, others: list[int]) -> list[int]:
    header, columns = table.header, table.columns
    if named := [at for at in others if header[at].lower() == "label"]:
        if len(named) > 1:
            raise _unclear(table, named, "several columns are named label")
        return named
    roles = {at: role_of(header[at]) for at in others}
    if "label" not in roles.values():
        roles = {at: None if role == "note" else role for at, role in roles.items()}
    kept = [at for at in others if roles[at] != "text" and not _is_id(table, at, len(others))]
    # A name says what a column is not more surely than what it is.
    likely = [at for at in kept if roles[at] in ("label", None)]
    if len(kept) == 1 and roles[kept[0]] == "id" and _is_distinct(columns[kept[0]]):
        raise _unclear(table, kept, f"the column {header[kept[0]]!r} may be an id or the label")
    if len(kept) <= 1 and not any(roles[at] == "split" for at in kept):
        return kept
    if len(likely) == 1 and (roles[likely[0]] or not is_number(columns[likely[0]][0])):
        return likely
    # Width and height are part of a box, but alone they are the picture's.
    is_vector = bool(likely) and all(roles[at] in ("size", None) for at in kept)
    is_vector = is_vector or all(roles[at] == "label" for at in kept)
    if is_vector and not kept[0] < table.path_column < kept[-1]:
        return kept
    names = ", ".join(repr(header[at]) for at in kept)
    raise _unclear(table, likely or kept, f"it is unclear which column is the label, of {names}")


def _is_id(table: ListFile, at: int, count: int) -> bool:
    """Whether column `at` only identifies the rows. `count` columns stand beside the path."""
    name, cells = table.header[at], table.columns[at]
    if not name or name.startswith("Unnamed: "):  # pandas' index, which may repeat after a concat
        return not any(cells) or (at == 0 and (_is_distinct(cells) or all(map(str.isdigit, cells))))
    if role_of(name) == "id":
        return _is_distinct(cells) and (count > 1 or _counts_rows(cells))
    return at == 0 and count > 1 and role_of(name) is None and _counts_rows(cells, fewest=8)


def _without_header(table: ListFile, others: list[int]) -> list[int]:
    path, first = table.path_column, table.columns[0]
    if path == 0:
        return others
    if len(others) == 1:  # a number before the path is the label, unless it counts the rows
        return [] if _counts_rows(first, fewest=3) else others
    if path == 1:
        if _counts_rows(first):
            return others[1:]
    elif path == len(others):
        # im2rec writes an id, the labels with six decimals, and the path, with tabs between.
        signs = [
            _is_distinct(first) and all(map(str.isdigit, first)),
            table.has_tabs or table.file.lower().endswith(".lst"),
            re.fullmatch(r"-?\d+\.\d{6}", table.columns[1][0]) is not None,
        ]
        if all(map(str.isdigit, first)) and (
            sum(signs) > 1 or _counts_rows(sorted(first, key=int))
        ):
            return others[1:]
        raise _unclear(table, others, "its first column may be an id or a label")
    raise _unclear(table, others, "there are fields on both sides of the path")


def _unclear(table: ListFile, choices: list[int], cause: str) -> DataError:
    """The error that asks the user to choose among these columns."""
    header = table.header
    names = [header[at] if header and header.count(header[at]) == 1 else at for at in choices]
    options = " or ".join(f"label={literal(name)}" for name in names[:4])
    are_numbers = len(names) > 1 and all(is_number(table.columns[at][0]) for at in choices)
    vector = f", or for a vector label={literal(names)}" if are_numbers else ""
    return DataError(
        f"{cause}; pass {options}{vector}, or for no labels label=[]",
        table.file,
        line=None if header else table.lines[0],
    )


def _is_distinct(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)


def _counts_rows(cells: list[str], fewest: int = 2) -> bool:
    """Whether the cells count up from 0 or 1, as pandas and R number the rows of a table."""
    return len(cells) >= fewest and any(
        all(cell == str(number) for number, cell in enumerate(cells, first)) for first in (0, 1)
    )
