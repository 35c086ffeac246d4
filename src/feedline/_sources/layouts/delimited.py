"""Parses delimited text into columns of text, so that an id such as 007 stays what it is."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline._errors import DataError
from feedline._sources.csv_format import Row, Syntax, sniff, split_rows
from feedline._sources.layouts.arrow import arrow
from feedline._sources.layouts.tree import is_image
from feedline._types import Ints

HEAD_BYTES = 256 << 10
# Threads share small blocks best. But a row must fit into one, and run lengths can be long.
_BLOCK_BYTES, _LONGEST_ROW = 1 << 20, 256 << 20


class Head(NamedTuple):
    """The top of a table.

    Attributes:
        skipped: the number of lines above the first of `rows`, such as a title.
        rows: the first rows that have the usual number of cells.
    """

    delimiter: str
    skipped: int
    rows: list[list[str]]


class Delimited(NamedTuple):
    """A parsed file. `lines` has each row's line, or only the first row's if there are no gaps."""

    table: Any
    lines: Ints | int
    delimiter: str


def head_of(data: bytes, file: str, delimiter: str | None = None) -> Head:
    """Finds the delimiter and the first rows of a table in UTF-8. Raises DataError."""
    sample = data[:HEAD_BYTES]
    if len(data) > HEAD_BYTES:
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r")) + 1] or sample
    if stated := re.match(rb"(?i)sep=([\t -~])[ \t,;]*(?=[\r\n])", sample):  # a note for Excel
        delimiter, sample = delimiter or stated[1].decode(), sample[stated.end() :]
    found = sniff(sample, delimiter=delimiter, spaces=not file.lower().endswith(".csv"))
    found = found or sniff(sample, delimiter="\t")  # one column, whose cells may hold other marks
    rows = [_stripped(row) for row in found.rows] if found else []
    if not (found and (rows := [row for row in rows if any(row.cells)])):
        raise DataError("it is empty", file)
    while len(rows) > 1 and _is_title(rows[0].cells, rows[1].cells):
        del rows[0]
    return Head(found.delimiter, rows[0].place.line - 1, [row.cells for row in rows])


def parse(data: bytes, file: str, delimiter: str | None, header: Sequence[str] | None) -> Delimited:
    """Parses a whole table in UTF-8. `header` names the columns of a file that does not."""
    pa, head = arrow(), head_of(data, file, delimiter)
    names = list(head.rows[0] if header is None else header)
    if len(names) != len(head.rows[0]):
        raise DataError(f"it has {len(head.rows[0])} columns, and header names {len(names)}", file)
    if head.delimiter == " ":
        data = re.sub(rb"(?m)^ +| +(?=\r?$)|(?<= ) +", b"", data)
    elif b' "' in data[:HEAD_BYTES]:  # for Arrow, a quote opens a cell only at its very start
        mark = re.escape(head.delimiter.encode())
        data = re.sub(rb'("(?:[^"]|"")*")|(' + mark + rb') +(?=")', rb"\1\2", data)
    # Without a header, nothing tells a title from a damaged first row, so none is skipped.
    skipped = head.skipped + 1 if header is None else 0
    start = next(itertools.islice(re.finditer(rb"\A|\r\n?|\n|\Z", data), skipped, None), None)
    if start is None or not data[start.end() : start.end() + HEAD_BYTES].strip():
        raise DataError("it has no rows below its header", file)
    body = pa.py_buffer(data)[start.end() :]
    try:
        table = _read(body, head.delimiter, len(names), is_quoted=b'"' in data)
    except pa.ArrowInvalid as error:
        for (_, line), cells in body_rows(data, head.delimiter, skipped):
            if len(cells) != len(names) and not cells[0].startswith("#"):
                cause = f"it has {len(cells)} cells, but the table has {len(names)} columns"
                raise DataError(cause, file, line=line) from None
        raise DataError(f"it is not a table: {error}", file) from None
    is_tight = b" " not in data and data.isascii() and (head.delimiter == "\t" or b"\t" not in data)
    table = _without_empty_rows(
        pa.table([c if is_tight else pa.compute.utf8_trim_whitespace(c) for c in table], names)
    )
    if len(table) == data.count(b"\n", start.end()) + (not data.endswith(b"\n")):
        return Delimited(table, skipped + 1, head.delimiter)
    rows = body_rows(data, head.delimiter, skipped)
    lines = np.fromiter((row.place.line for row in rows if len(row.cells) == len(names)), np.int64)
    return Delimited(table, lines if len(lines) == len(table) else skipped + 1, head.delimiter)


def body_rows(data: bytes, delimiter: str, skipped: int) -> Iterator[Row]:
    """Yields the rows below the first `skipped` lines, but for empty ones."""
    rows = map(_stripped, split_rows(data, Syntax(delimiter, None, True)))
    return (row for row in rows if row.place.line > skipped and any(row.cells))


def _read(body: Any, delimiter: str, width: int, is_quoted: bool) -> Any:
    pa, names = arrow(), list(map(str, range(width)))
    parsing = pa.csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=is_quoted,
        invalid_row_handler=lambda row: "skip" if _is_no_row(row.text) else "error",
    )
    types = pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))

    def read(block_size: int) -> Any:
        reading = pa.csv.ReadOptions(column_names=names, block_size=block_size)
        return pa.csv.read_csv(pa.BufferReader(body), reading, parsing, types)

    return in_blocks(read)


def in_blocks(read: Callable[[int], Any]) -> Any:
    """Calls one of Arrow's readers with a small block size, and with a large one if that fails."""
    try:
        return read(_BLOCK_BYTES)
    except arrow().ArrowException:
        return read(_LONGEST_ROW)


def _without_empty_rows(table: Any) -> Any:
    lengths = (arrow().compute.binary_length(column).to_numpy() for column in table.columns)
    kept = next(lengths) > 0
    for own in () if kept.all() else lengths:
        kept |= own > 0
    return table if kept.all() else table.filter(kept)


def _stripped(row: Row) -> Row:
    return row._replace(cells=list(map(str.strip, row.cells)))


def _is_title(row: list[str], following: list[str]) -> bool:
    """Whether a row is a comment, or a title that a spreadsheet has padded with empty cells."""
    is_alone = not any(row[1:]) and any(following[1:]) and not is_image(row[0])
    return is_alone or row[0].startswith("# ")


def _is_no_row(text: str) -> bool:
    return text.startswith("#") or not text.strip(" \t,;|\x1a")
