"""Checks what the user says of a CSV file's format, and works out the rest from its first rows."""

import copy
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from feedline import _checks
from feedline._errors import DataError
from feedline._sources.csv_format import (
    FEWEST_ROWS,
    MOST_ROWS,
    Place,
    Row,
    Syntax,
    first_rows,
    sniff,
    split_rows,
)
from feedline._sources.tables.csv_dialect import MISSING, Dialect, find_notation, is_number
from feedline._sources.tables.csv_head import Head, HeadReader
from feedline._sources.tables.plain_file import PlainFile
from feedline._sources.tables.scan import chunks, text_start

_SAMPLE_BYTES = 64 << 10


@dataclass
class Options:
    """The arguments of fl.CSV that describe the format. None means that it is to be found."""

    header: bool | None
    skip_lines: int
    delimiter: str | None
    decimal: str | None
    thousands: str | None
    comment: str | None
    missing: Any
    strict: bool

    def __post_init__(self) -> None:
        if self.header is not None:
            _checks.boolean("header", self.header)
        _checks.integer("skip_lines", self.skip_lines, 0)
        _check_mark("delimiter", self.delimiter, r"[\x01-\t\x1c-!#-*,/:-@\[-`{-~]", "',' or ';'")
        _check_mark("decimal", self.decimal, "[.,]", "'.' or ','")
        _check_mark("thousands", self.thousands, r"[^\d\w+-]?|_", "',' or '.'")
        _check_mark("comment", self.comment, r"[!#-*/:-~]", "'#'")
        if self.decimal is not None and self.decimal == self.thousands:
            raise ValueError(f"decimal and thousands must differ, but both are {self.decimal!r}")
        if _checks.boolean("strict", self.strict):
            self.header, self.delimiter = bool(self.header), self.delimiter or ","
            self.decimal, self.thousands = self.decimal or ".", self.thousands or ""
        usual = () if self.strict else MISSING
        extra = [] if self.missing is None else self.missing
        extra = extra if isinstance(extra, Iterable) and not isinstance(extra, str) else [extra]
        self.missing = (*usual, *map(str, extra))

    def for_labels(self, header: bool | None) -> "Options":
        """The options for a file of labels, whose title and header are found anew."""
        options = copy.copy(self)
        options.skip_lines, options.header = 0, self.header if self.strict else header
        return options

    def read_heads(
        self, files: Sequence[PlainFile], wanted: Collection[str]
    ) -> tuple[Syntax, dict[PlainFile, Head]]:
        """The files' syntax, and the head of each file that has data.

        The first file that has a row decides the delimiter. A header must have the names `wanted`.
        """
        heads: dict[PlainFile, Head] = {}
        syntax = None
        for file in files:
            start = text_start(file, self.skip_lines)
            own = syntax or self._syntax(file, start)
            if rows := first_rows(_rows_of(file, own, start)):
                syntax = own
                heads[file] = self._head(file, own, rows, wanted)
        if syntax is None:
            raise DataError("it has no rows of data", files[0].origin)
        with_data = {file: head for file, head in heads.items() if head.start.offset < file.size}
        if not with_data:
            raise DataError("it has a header, but no rows of data", next(iter(heads)).origin)
        _require_same_names(with_data)
        return syntax, with_data

    def dialect(self, file: PlainFile, syntax: Syntax, head: Head, columns: list[int]) -> Dialect:
        """Finds how the file writes the numbers in these columns."""
        cells = ((row.place.line, at, row.cells[at]) for row in head.rows for at in columns)
        notation = find_notation(file.origin, cells, syntax.delimiter, self.decimal, self.thousands)
        return Dialect(syntax, *notation, self.missing)

    def _syntax(self, file: PlainFile, start: Place) -> Syntax:
        def is_value(cell: str) -> bool:
            return cell in self.missing or is_number(cell)

        if (delimiter := self.delimiter) is None:
            sample = _first_lines(file, start, self.comment)
            found = sniff(sample, is_value, decimal=self.decimal, comment=self.comment)
            delimiter = found.delimiter if found else ";" if self.decimal == "," else ","
        return Syntax(delimiter, self.comment, not self.strict)

    def _head(
        self, file: PlainFile, syntax: Syntax, rows: list[Row], wanted: Collection[str]
    ) -> Head:
        if self.strict:
            return _strict_head(file, rows, bool(self.header))
        head = HeadReader(rows, self.missing, file.origin, file.size).read(self.header, wanted)
        above = [row for row in rows if row.place < head.start]
        if self.delimiter is None and syntax.delimiter == "," and above and head.width == 2:
            pairs = all(re.fullmatch(r"-?\d+,\d+", ",".join(row.cells)) for row in head.rows)
            if pairs and len(above[-1].cells) == 1:
                raise DataError(
                    f"column 1: {','.join(head.rows[0].cells)!r} may be one number or two; pass "
                    "decimal=',' or delimiter=','",
                    file.origin,
                    line=head.rows[0].place.line,
                )
        return head


def _rows_of(file: PlainFile, syntax: Syntax, start: Place) -> Iterator[Row]:
    for chunk in chunks(file, syntax, start, _SAMPLE_BYTES):
        yield from split_rows(chunk.text[: chunk.rows.used], syntax, chunk.start)


def _first_lines(file: PlainFile, start: Place, comment: str | None) -> bytes:
    """Enough whole lines to find the delimiter from, however long they are."""
    sample, count = b"", 0
    for chunk in chunks(file, Syntax(" ", comment, False), start, _SAMPLE_BYTES):
        sample, count = sample + chunk.text[: chunk.rows.used], count + len(chunk.rows)
        if count >= MOST_ROWS or (count >= FEWEST_ROWS and len(sample) > 4 * _SAMPLE_BYTES):
            break
    return sample


def _strict_head(file: PlainFile, rows: list[Row], header: bool) -> Head:
    cells = rows[0].cells
    cells = cells[:-1] if len(cells) > 1 and not cells[-1] else cells
    data = rows[header:]
    start = data[0].place if data else Place(file.size, 1)
    return Head(start, cells if header else None, len(cells), [], frozenset())


def _require_same_names(heads: dict[PlainFile, Head]) -> None:
    named = [(file, head.names) for file, head in heads.items() if head.names]
    for file, names in named[1:]:
        if names != named[0][1]:
            cause = f"its columns are {names}, but those of {named[0][0].origin} are {named[0][1]}"
            remedy = "fl.Concat([fl.CSV(path, ...) for path in paths])"
            raise DataError(f"{cause}; to match columns by name, use {remedy}", file.origin)


def _check_mark(name: str, value: object, pattern: str, examples: str) -> None:
    if value is not None and not (isinstance(value, str) and re.fullmatch(pattern, value)):
        raise ValueError(f"{name} must be one character such as {examples}, not {value!r}")
