"""Parses lists of images as people write them.

A line holds one path and any labels, apart by tabs, commas, semicolons or spaces. The path is the
field that ends like an image's name. Lines above the first path are a header.
"""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from feedline._errors import DataError
from feedline._runtime.files import is_remote
from feedline._sources.image_files import IMAGE_EXTENSIONS
from feedline._sources.text import read_lines

_LONGEST_HEADER = 5
_EXTENSION = "|".join(map(re.escape, IMAGE_EXTENSIONS))
_PATH_THEN_REST = re.compile(rf"""["']?(.*?(?:{_EXTENSION}))["']?(?:\s+(.*))?""", re.IGNORECASE)
_PATH_THEN_DELIMITER = re.compile(rf"""(?:{_EXTENSION})["' ]*([\t,;|])""", re.IGNORECASE)
_DELIMITER_THEN_PATH = re.compile(rf"([\t,;|])[^\t,;|]*(?:{_EXTENSION})[\"' ]*$", re.IGNORECASE)


class Entry(NamedTuple):
    line: int
    path: str
    labels: list[str]


def read_list(file: str, root: str) -> list[Entry]:
    lines = [
        (number, line)
        for number, line in enumerate(read_lines(file), 1)
        if line.strip(" \t,;\xa0\x1a") and not (line.startswith("#") and not _is_file(root, line))
    ]
    for start, (_, line) in enumerate(lines[: _LONGEST_HEADER + 1]):
        split = _splitter(line, root, spaced_columns=file.lower().endswith(".lst"))
        if (column := _path_column(split(line), root)) is not None:
            header = split(lines[start - 1][1]) if start else []
            return _entries(file, header, lines[start:], split, column)
    raise DataError(
        "it lists no images: no line near its top has the name of an image file; if it has ids, "
        "make the names yourself and pass ImageList(paths, labels)",
        file,
    )


def _entries(
    file: str,
    header: list[str],
    lines: list[tuple[int, str]],
    split: Callable[[str], list[str]],
    column: int,
) -> list[Entry]:
    width = len(split(lines[0][1]))
    # As im2rec writes it: an id, the labels and the path.
    numbered = column >= 2 and column == width - 1
    # Before a path that stands alone, numbers are labels unless their column has no name.
    may_be_index = column == 1 and (width > 2 or header[:1] == [""])
    if may_be_index and _start_with_row_numbers([split(line) for _, line in lines]):
        numbered = True
    elif column >= 1 and column != width - 1:
        raise DataError(
            "there are fields on both sides of the path, so the label is unclear; "
            "read the file yourself and pass ImageList(paths, labels)",
            file,
            line=lines[0][0],
        )
    entries = []
    for number, line in lines:
        fields = split(line)
        if len(fields) != width:
            raise DataError(
                f"it has {len(fields)} fields, but line {lines[0][0]} has {width}",
                file,
                line=number,
            )
        path = fields.pop(column)
        entries.append(Entry(number, path, fields[numbered:]))
    return entries


def _start_with_row_numbers(rows: list[list[str]]) -> bool:
    """As pandas and R save a table."""
    return len(rows) > 1 and any(
        all(row[:1] == [str(number)] for number, row in enumerate(rows, first)) for first in (0, 1)
    )


def _splitter(line: str, root: str, spaced_columns: bool) -> Callable[[str], list[str]]:
    after = _PATH_THEN_DELIMITER.findall(line.strip())
    before = ["\t"] if "\t" in line.strip() else _DELIMITER_THEN_PATH.findall(line)
    if (found := after + before) and ("\t" in found or not _is_file(root, line)):
        delimiter = "\t" if "\t" in after else found[0]
        return lambda line: _split_delimited(line, delimiter)
    return str.split if spaced_columns and not _is_file(root, line) else _split_spaced


def _split_delimited(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        fields = line.split(delimiter)
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _split_spaced(line: str) -> list[str]:
    """A path may hold spaces, so it ends at its extension."""
    line = line.strip()
    if not (match := _PATH_THEN_REST.fullmatch(line)):
        return line.split()
    rest = (match[2] or "").split()
    # A label in words may hold spaces too.
    return [match[1], *(rest if all(map(is_number, rest)) else [match[2]])]


def _path_column(fields: list[str], root: str) -> int | None:
    named = [
        i
        for i, field in enumerate(fields)
        if field.lower().endswith(IMAGE_EXTENSIONS) or is_remote(field)
    ]
    existing = (i for i, field in enumerate(fields) if _is_file(root, field))
    return named[0] if named else next(existing, None)


def _is_file(root: str, text: str) -> bool:
    try:
        return Path(root, _split_spaced(text)[0]).is_file()
    except (OSError, IndexError):
        return False


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return "_" not in text
