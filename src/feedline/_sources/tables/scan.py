"""One pass over a text file, which finds where its rows are."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from feedline import _native
from feedline._errors import DataError
from feedline._runtime.index_cache import Index, cached_index
from feedline._sources.csv_format import Place, Syntax
from feedline._sources.tables.plain_file import PlainFile
from feedline._types import Ints

LONGEST_ROW = 64 << 20
CHUNK = 1 << 20


class Chunk(NamedTuple):
    """Some whole rows of a file."""

    start: Place
    text: bytes
    rows: _native.TextRows

    def row_starts(self) -> Ints:
        """Each row's offset in `text`."""
        starts = np.empty(len(self.rows), np.int64)
        self.rows.find_starts(starts)
        return starts

    def place_of(self, row: int) -> Place:
        """Where a row starts in the file."""
        return self.place_at(int(self.row_starts()[row]))

    def place_at(self, position: int) -> Place:
        """Where an offset in `text` lies in the file."""
        lines = _native.count_line_ends(self.text, position)
        return Place(self.start.offset + position, self.start.line + lines)


class ScanVisitor(Protocol):
    """Learns about a whole file as it is scanned. Its repr is part of the key in the cache."""

    def visit(self, chunk: Chunk) -> None: ...
    def findings(self) -> Index: ...


def text_start(file: PlainFile, skip_lines: int = 0) -> Place:
    """Where the text begins, past a byte-order mark and the lines to skip."""
    start = file.read(0, 1024)
    if b"\0" in start:
        raise DataError(
            "it is not text; if it is UTF-16 without a byte-order mark, pass encoding='utf-16-le' "
            "or 'utf-16-be'",
            file.origin,
        )
    offset = len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0
    place = Place(offset, 1)
    if skip_lines:
        for chunk in chunks(file, Syntax(" ", None, False), place):
            lines = chunk.text[: chunk.rows.used].splitlines(keepends=True)
            place = chunk.place_at(sum(map(len, lines[: skip_lines + 1 - chunk.start.line])))
            if place.line > skip_lines:
                break
    return place


def chunks(
    file: PlainFile, syntax: Syntax, start: Place, size: int | None = None
) -> Iterator[Chunk]:
    """Yields a file's rows from `start` on, about `size` bytes at a time. Raises DataError."""
    with file.reading() as stream:
        stream.seek(start.offset)
        text, complete = b"", False
        while not complete:
            # Doubling keeps the work on a long row linear.
            wanted = min(max(size or CHUNK, len(text)), LONGEST_ROW + 2 - len(text))
            if wanted <= 0:
                cause = f"the row is longer than {LONGEST_ROW >> 20} MiB, the limit"
                cause += "; is a quote left open?" if syntax.spreadsheet and b'"' in text else ""
                raise DataError(cause, file.origin, line=start.line)
            more = stream.read(wanted)
            text, complete = text + more, len(more) < wanted
            chunk = Chunk(start, text, _native.split_text(text, syntax.native(), complete))
            yield chunk
            start, text = chunk.place_at(chunk.rows.used), text[chunk.rows.used :]
    if text:
        cause = "a quote opens here and is never closed; mend the line, or copy a cut file again"
        raise DataError(cause, file.origin, line=start.line)


def index_of(
    file: PlainFile,
    syntax: Syntax,
    start: Place,
    most_entries: int,
    visitors: Sequence[ScanVisitor],
    cache: Path | None,
) -> Index:
    """Scans a file, unless its index is cached. The index has the visitors' findings, and these:

    count, stride: the number of rows, and of rows from one entry to the next.
    marks: the entries, which are the offset of every `stride`-th row, and then the end of the file.
    checkpoints: some offsets with their line numbers, from which others are counted.
    """

    def build() -> Index:
        count, stride, end = 0, 1, start.offset
        entries, checkpoints = [], []
        for chunk in chunks(file, syntax, start):
            checkpoints.append(chunk.start)
            entries.append(chunk.row_starts()[-count % stride :: stride] + chunk.start.offset)
            count, end = count + len(chunk.rows), chunk.start.offset + chunk.rows.used
            while count > most_entries * stride:
                entries, stride = [np.concatenate(entries)[::2].copy()], 2 * stride
            for visitor in visitors:
                visitor.visit(chunk)
        found = {name: array for one in visitors for name, array in one.findings().items()}
        return found | {
            "count": np.array(count),
            "stride": np.array(stride),
            "marks": np.concatenate([*entries, [end]]),
            "checkpoints": np.array(checkpoints),
        }

    key = ("text-rows-v1", file.origin, file.size, syntax, start, most_entries, *visitors)
    return cached_index(cache, key, file.stamp, build)
