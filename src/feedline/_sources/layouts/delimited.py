"""Parses delimited text into columns of text, so that an id such as 007 stays what it is."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline._errors import DataError
from feedline._sources.layouts.arrow import arrow
from feedline._sources.text import as_text, wide_encoding
from feedline._types import Ints

_DELIMITERS = (",", "\t", ";", "|")
_HEAD_BYTES = 256 << 10
_HEAD_ROWS = 60
# Threads share small blocks best. But a row must fit into one, and run lengths can be long.
_BLOCK_BYTES, _LONGEST_ROW = 1 << 20, 256 << 20


class Head(NamedTuple):
    """The first rows that have the usual number of cells, and the lines above them."""

    delimiter: str
    skipped: int
    rows: list[list[str]]


class Delimited(NamedTuple):
    """`lines` is each row's line, or the first row's if there are no gaps."""

    table: Any
    lines: Ints | int
    delimiter: str


def as_utf8(data: bytes, file: str) -> bytes:
    """Without a byte-order mark, and without the end mark of DOS."""
    try:
        if wide_encoding(data) or not data.isascii():
            data = as_text(data).encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError("it is not UTF-8; save it in that encoding", file, line=line) from None
    return data.removesuffix(b"\x1a")


def head_of(data: bytes, file: str, delimiter: str | None = None) -> Head:
    """Takes the delimiter that parts most rows evenly, and of those the one with most cells."""
    lines = data[:_HEAD_BYTES].decode(errors="replace").splitlines(keepends=True)
    lines = lines[:-1] or lines if len(data) > _HEAD_BYTES else lines
    if stated := re.fullmatch(r"(?i)sep=(.)[\s,;]*", "".join(lines[:1])):  # a note for Excel
        delimiter, lines[0] = delimiter or stated[1], "\n"

    def even_rows(mark: str) -> list[tuple[int, list[str]]]:
        found = itertools.islice(_rows(lines, mark), _HEAD_ROWS)
        rows = [(line, list(map(str.strip, row))) for line, row in found if "".join(row).strip()]
        widths = collections.Counter(len(row) for _, row in rows)
        width = max(widths, key=lambda width: (widths[width] * (width > 1), width), default=0)
        return [(line, row) for line, row in rows if len(row) == width]

    if delimiter is None:
        parted = {m: rows for m in _DELIMITERS if (rows := even_rows(m)) and len(rows[0][1]) > 1}
        delimiter = max(parted, key=lambda m: (len(parted[m]), len(parted[m][0][1])), default="\t")
        count = min(sum(bool(line.strip()) for line in lines), _HEAD_ROWS)
        if 2 * len(parted.get(delimiter, ())) < count:
            is_spaced = len(even_rows(" ")) == count and not file.lower().endswith(".csv")
            # Else it may be one column, in some of whose cells a mark stands.
            is_alone = len(parted.get(delimiter, ())) < 2
            delimiter = " " if is_spaced else "\t" if is_alone else delimiter
    if not (rows := even_rows(delimiter)):
        raise DataError("it is empty", file)
    # A spreadsheet fills its title up with empty cells.
    while len(rows) > 1 and _is_title(rows[0][1], rows[1][1]):
        del rows[0]
    return Head(delimiter, rows[0][0] - 1, [row for _, row in rows])


def parse(data: bytes, file: str, delimiter: str | None, header: Sequence[str] | None) -> Delimited:
    """`header` names the columns of a file that does not."""
    pa, data = arrow(), as_utf8(data, file)
    head = head_of(data, file, delimiter)
    names = list(head.rows[0] if header is None else header)
    if len(names) != len(head.rows[0]):
        raise DataError(f"it has {len(head.rows[0])} columns, and header names {len(names)}", file)
    if head.delimiter == " ":
        data = re.sub(rb"(?m)^ +| +(?=\r?$)|(?<= ) +", b"", data)
    elif b' "' in data[:_HEAD_BYTES]:  # a quote opens a cell only at its very start
        mark = re.escape(head.delimiter.encode())
        data = re.sub(rb'("(?:[^"]|"")*")|(' + mark + rb') +(?=")', rb"\1\2", data)
    skipped = head.skipped + 1 if header is None else 0
    start = next(itertools.islice(re.finditer(rb"\A|\r\n?|\n|\Z", data), skipped, None), None)
    if start is None or not data[start.end() : start.end() + _HEAD_BYTES].strip():
        raise DataError("it has no rows below its header", file)
    body = pa.py_buffer(data)[start.end() :]
    try:
        table = _read(body, head.delimiter, len(names), is_quoted=b'"' in data)
    except pa.ArrowInvalid as error:
        for line, row in body_rows(data, head.delimiter, skipped):
            if len(row) != len(names) and any(map(str.strip, row)):
                cause = f"it has {len(row)} cells, but the table has {len(names)} columns"
                raise DataError(cause, file, line=line) from None
        raise DataError(f"it is not a table: {error}", file) from None
    is_tight = b" " not in data and data.isascii() and (head.delimiter == "\t" or b"\t" not in data)
    table = pa.table(
        [c if is_tight else pa.compute.utf8_trim_whitespace(c) for c in table.columns], names
    )
    lines: Ints | int = skipped + 1
    count = data.count(b"\n", start.end()) + (not data.endswith(b"\n"))
    if count != len(table):
        found = body_rows(data, head.delimiter, skipped, len(names))
        lines = np.fromiter((line for line, _ in found), np.int64)
    return Delimited(*_without_empty_rows(table, lines), head.delimiter)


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

    try:
        return read(_BLOCK_BYTES)
    except pa.ArrowInvalid:
        return read(_LONGEST_ROW)


def _without_empty_rows(table: Any, lines: Ints | int) -> tuple[Any, Ints | int]:
    lengths = (arrow().compute.binary_length(column).to_numpy() for column in table.columns)
    kept = next(lengths) > 0
    for own in () if kept.all() else lengths:
        kept |= own > 0
    if isinstance(lines, int) and kept.all():
        return table, lines
    if isinstance(lines, int) or len(lines) != len(table):
        lines = np.arange(len(table)) + np.min(lines)
    return table.filter(kept), np.asarray(lines)[kept]


def _is_title(row: list[str], following: list[str]) -> bool:
    is_alone = not any(map(str.strip, row[1:])) and any(map(str.strip, following[1:]))
    return (len(row) > 1 and is_alone) or row[0].startswith("# ")


def _is_no_row(text: str) -> bool:
    return text.startswith("#") or not text.strip(" \t,;|\x1a")


def body_rows(
    data: bytes, delimiter: str, skipped: int, width: int | None = None
) -> Iterator[tuple[int, list[str]]]:
    for line, row in _rows(io.StringIO(data.decode(), newline=""), delimiter):
        if line > skipped and (len(row) == width if width else not "".join(row).startswith("#")):
            yield line, row


def _rows(lines: Any, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it starts. Long cells are cut to what the csv module takes."""

    def shortened(line: str) -> str:
        line = line.strip(" \r\n") if delimiter == " " else line
        if len(line) < 1000:
            return line
        return re.sub(
            f'([^"{re.escape(delimiter)}\r\n]{{200}})[^"{re.escape(delimiter)}\r\n]+', r"\1", line
        )

    reader = csv.reader(map(shortened, lines), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        return
