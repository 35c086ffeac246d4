"""Finds the columns in which pandas or R saved the names of a table's rows."""

import itertools
import re

from feedline._sources.tables.csv_dialect import is_number
from feedline._sources.tables.csv_head import Head

# What pandas calls an index that it has read back as a column.
_SAVED_AGAIN = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__")
# What reset_index() calls it. Data may have these names too.
_RESET = ("index", "level_0")
_WHOLE = re.compile(r"-?\d+(\.0)?")
# In fewer rows than this, the values often all differ by chance.
_MANY_ROWS = 10


def index_columns(names: list[str], head: Head) -> tuple[set[int], set[int]]:
    """The columns that are an index, and those that may as well be data."""
    unnamed = set(itertools.takewhile(lambda column: not names[column], range(len(names))))
    found = {column for column, name in enumerate(names) if _SAVED_AGAIN.fullmatch(name)}
    doubtful = set()
    for column, name in enumerate(names):
        if len(names) == 1 or name not in ("", *_RESET):
            continue
        cells = [row.cells[column] for row in head.rows]
        whole = all(map(_WHOLE.fullmatch, cells))
        if column not in unnamed:
            certain = cells == list(map(str, range(len(cells)))) and len(cells) > 1
            possible = bool(name) and whole and len(set(cells)) == len(cells) >= _MANY_ROWS
        else:
            certain, possible = whole or not all(map(is_number, filter(None, cells))), True
        if certain:
            found.add(column)
        elif possible:
            doubtful.add(column)
    return found, doubtful
