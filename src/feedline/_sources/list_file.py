"""Parses lists of images as people write them.

A line holds one path and any labels, separated by tabs, commas, semicolons or spaces. The path is
the field that ends like an image's name. Lines above the first path are a header.
"""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.column_names import role_of
from feedline._sources.csv_format import sniff
from feedline._sources.text import read_lines

_LONGEST_HEADER = 5
_PROBED = 8
_OPEN_CELL = re.compile(r'^(?!#)(.*[\t,;|])? *"([^"]|"")*$')
_NUMBERED = re.compile(r"\s*-?\d+(\.\d+)? +\S")
_EXTENSION = "|".join(map(re.escape, IMAGE_EXTENSIONS))
_PATH_THEN_REST = re.compile(rf"""["']?(.*?(?:{_EXTENSION}))["']?(?:\s+(.*))?""", re.IGNORECASE)


class ListFile(NamedTuple):
    """The content of a list of images.

    Attributes:
        header: a name for each column, or an empty list.
        lines: each row's line in the file.
        columns: the cells of each column.
    """

    file: str
    header: list[str]
    lines: list[int]
    columns: list[list[str]]
    path_column: int
    has_tabs: bool


def read_list(file: str, root: str) -> ListFile:
    """Parses a list file whose relative paths start at `root`. Raises DataError."""
    every = read_lines(file)
    lines = [
        (number, line)
        for number, line in _whole_rows(every)
        if line.strip(" \t,;\xa0\x1a") and not (line.startswith("#") and not _is_file(root, line))
    ]
    for start, (number, line) in enumerate(lines[: _LONGEST_HEADER + 1]):
        above = lines[start - 1][1] if start else ""
        split = _splitter(line, above, root, spaced_columns=file.lower().endswith(".lst"))
        if split is _split_spaced and _start_with_numbers(
            [text for _, text in lines[start:]], root
        ):
            split = _split_numbered
        if (column := _path_column(split(line), root)) is None:
            continue
        header = _header(every[: number - 1], [text for _, text in lines[:start]], split)
        if split is _split_spaced and _are_columns(header, line):
            split = str.split
            column = _path_column(split(line), root) or 0
        numbers, columns = _columns(file, lines[start:], split, header, column)
        if len(header) == len(columns) - 1 > 1:  # R gives its row names no heading
            header = ["", *header]
        header = header if len(header) == len(columns) else []
        return ListFile(file, header, numbers, columns, column, "\t" in line)
    raise DataError(
        "it lists no images: no line near its top has the name of an image file; if it has ids, "
        'read it as fl.Table(file, image=fl.Image("images/{id}.jpg"), ...), or make the '
        "names yourself and pass ImageList(paths, labels)",
        file,
    )


def _whole_rows(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yields each row with its line's number. A row goes on while a quoted cell is open."""
    start = 0
    while start < len(lines):
        end = start
        if lines[start].count('"') % 2 and _OPEN_CELL.search(lines[start]):
            ends = (at for at in range(start + 1, len(lines)) if lines[at].count('"') % 2)
            end = next(ends, start)
        yield start + 1, "\n".join(lines[start : end + 1])
        start = end + 1


def _header(every: list[str], plain: list[str], split: Callable[[str], list[str]]) -> list[str]:
    """The columns' names, from the lines above the first image.

    Args:
        every: all of those lines.
        plain: those that are neither blank nor comments.
    """
    # A title may stand above the names and units below them, and NumPy saves them as a comment.
    for line in reversed(plain or every[-1:]):
        names = split(line if plain else line.lstrip("# "))
        roles = set(map(role_of, filter(None, names)))
        if "path" in roles or (plain and "label" in roles and len(names) > 1):
            return names
    return split(plain[-1]) if plain else []


def _are_columns(header: list[str], line: str) -> bool:
    """Whether the spaces of a line separate columns, and do not belong to a path or a label."""
    fits = len(_split_spaced(line)) != len(header) == len(line.split())
    return fits and "path" in map(role_of, header)


def _columns(
    file: str,
    lines: list[tuple[int, str]],
    split: Callable[[str], list[str]],
    header: list[str],
    path_column: int,
) -> tuple[list[int], list[list[str]]]:
    """Each row's line number, and each column's cells.

    Empty cells at the end of a line count only where the header names them.
    """
    rows = [split(line) for _, line in lines]
    width = len(rows[0])
    is_delimited = split not in (str.split, _split_spaced, _split_numbered)
    named = len(header) > path_column and role_of(header[path_column]) in ("path", "id")
    # The line above may be a title, and then names neither the path nor a label.
    named = named or (is_delimited and "label" in map(role_of, header))
    padded = named and len(header) >= width and (is_delimited or len(header) == 2)
    width = len(header) if padded else width
    for (number, _), row in zip(lines, rows, strict=True):
        if len(row) != width:
            if not (padded and path_column < len(row) < width):
                first = "the header" if padded else f"line {lines[0][0]}"
                cause = f"it has {len(row)} fields, but {first} has {width}"
                raise DataError(cause, file, line=number)
            row += [""] * (width - len(row))
    return [number for number, _ in lines], [[row[at] for row in rows] for at in range(width)]


def _splitter(line: str, above: str, root: str, spaced_columns: bool) -> Callable[[str], list[str]]:
    """The function that cuts lines like this one into fields. `above` is the line before it."""
    delimiter = _delimiter_of(line, above)
    if delimiter and (delimiter == "\t" or not _is_file(root, line)):
        return lambda line: _split_delimited(line, delimiter)
    return str.split if spaced_columns and not _is_file(root, line) else _split_spaced


def _delimiter_of(line: str, above: str) -> str | None:
    """The delimiter that sets an image's name apart in this line, or None if only spaces could."""
    has_tabs = "\t" in line.strip()

    def as_name(cell: str) -> float:
        if not cell.rstrip("' ").lower().endswith(IMAGE_EXTENSIONS):
            return 0
        return 1 if has_tabs or not re.search("[,;|]", cell) else 0.5

    # Without its quotes, since a stray one would hide the name.
    found = sniff(
        re.sub('["\n]', "", line.rstrip()).encode(errors="replace"), as_name, spaces=False
    )
    if found and found.score:
        return found.delimiter
    if has_tabs:
        return "\t"
    # Where a URL has no extension to end it, the header shows the delimiter.
    header = sniff(above.encode(errors="replace"), spaces=False) if "://" in line else None
    fits = header and header.delimiter in ",;" and line.count(header.delimiter) >= header.width - 1
    return header.delimiter if header and fits else None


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
    """Splits a line into its labels and its path, which may hold spaces before its extension."""
    line = line.strip()
    if not (match := _PATH_THEN_REST.fullmatch(line)):
        return line.split()
    rest = (match[2] or "").split()
    # A label in words may hold spaces too.
    return [match[1], *(rest if all(map(is_number, rest)) else [match[2]])]


def _start_with_numbers(lines: list[str], root: str) -> bool:
    """Whether a number and a space stand before each path, and are no part of its name."""
    if not all(_NUMBERED.match(line) for line in lines):
        return False
    some = (_split_spaced(line)[0] for line in lines[:: len(lines) // _PROBED + 1])
    return not any(files.offers(files.join(root, path)) for path in some if "://" not in path)


def _split_numbered(line: str) -> list[str]:
    first, *rest = line.split(maxsplit=1)
    return [first, *(_split_spaced(rest[0]) if rest else ())]


def _path_column(fields: list[str], root: str) -> int | None:
    """The position of the first field that is an image's name, a URL or an existing file."""
    named = [
        i
        for i, field in enumerate(fields)
        if field.lower().endswith(IMAGE_EXTENSIONS) or files.is_url(field)
    ]
    existing = (i for i, field in enumerate(fields) if _is_file(root, field))
    return named[0] if named else next(existing, None)


def _is_file(root: str, text: str) -> bool:
    try:
        return Path(root, _split_spaced(text)[0]).is_file()
    except (OSError, IndexError):
        return False


def is_number(text: str) -> bool:
    """Whether Python reads the text as a float, without counting 1_000."""
    try:
        float(text)
    except ValueError:
        return False
    return "_" not in text
