"""Columns that Hive, Spark and pyarrow keep in folder names, as in `label=cat/part-0.parquet`."""

import itertools
import re
import sys
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import unquote

from feedline._runtime import files

_FOLDER = re.compile(r"([^=]+)=(.*)", re.DOTALL)
_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_FLOAT = re.compile(r"-?([0-9]+\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+][0-9]+|[0-9]{1,15})")
# Without a limit, the listing would not follow links.
_DEEPEST = 16


def partitioned_names(folder: str) -> list[str]:
    """The files that are reached through partition folders alone."""
    paths = (name.split("/") for name in files.names_in(folder, _DEEPEST))
    return ["/".join(path) for path in paths if all(map(_FOLDER.fullmatch, path[:-1]))]


class Partitions:
    """A column is int64, double or string: the first that suits its values in all the files."""

    def __init__(self, locations: Sequence[str]) -> None:
        self._texts = {location: _texts_above(location) for location in locations}
        values: dict[str, set[str]] = {}
        for texts in self._texts.values():
            for name, text in texts.items():
                values.setdefault(name, set()).add(text)
        self._types = {name: _type_of(found - {_NULL}) for name, found in values.items()}

    def widened(self, schema: Any, location: str) -> Any:
        """A column in the file takes the place of a folder of the same name."""
        arrow = sys.modules["pyarrow"]
        for name in self._texts[location]:
            if name not in schema.names:
                schema = schema.append(arrow.field(name, self._types[name]))
        return schema

    def value(self, location: str, name: str) -> str | None:
        """A partition's text for a file."""
        return None if (text := self._texts[location][name]) == _NULL else text

    def completed(self, table: Any, location: str, columns: Collection[str]) -> Any:
        """The table with those of `columns` that it lacks and the folders have."""
        arrow = sys.modules["pyarrow"]
        for name, text in self._texts[location].items():
            if name in columns and name not in table.column_names:
                value = arrow.scalar(None if text == _NULL else text, "string")
                column = arrow.repeat(value.cast(self._types[name]), table.num_rows)
                table = table.append_column(name, column)
        return table


def _texts_above(location: str) -> dict[str, str]:
    upwards = map(_FOLDER.fullmatch, reversed(files.without_query(location).split("/")[:-1]))
    folders = list(filter(None, itertools.takewhile(bool, upwards)))
    return {unquote(found[1]): unquote(found[2]) for found in reversed(folders)}


def _type_of(texts: set[str]) -> str:
    if all(_INTEGER.fullmatch(text) and abs(int(text)) < 2**63 for text in texts):
        return "int64"
    return "double" if all(map(_FLOAT.fullmatch, texts)) else "string"
