"""Visitors that learn, during the scan, what only the whole of a CSV file can tell."""

import dataclasses
import itertools
from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

import numpy as np

from feedline._errors import DataError
from feedline._runtime.index_cache import Index, cached_index, to_json
from feedline._runtime.workers import Workers
from feedline._sources.class_names import MOST_CLASSES
from feedline._sources.csv_format import Syntax
from feedline._sources.indexing import all_cores
from feedline._sources.tables.csv_head import Head
from feedline._sources.tables.csv_layout import Layout
from feedline._sources.tables.plain_file import PlainFile
from feedline._sources.tables.rounding import first_rounded, has_large, may_have_large
from feedline._sources.tables.scan import Chunk, chunks


def columns_with_values(
    file: PlainFile, syntax: Syntax, head: Head, columns: Collection[int], cache: Path | None
) -> list[int]:
    """Those of `columns` that some row fills."""

    def build() -> Index:
        empty = set(columns)
        with all_cores() as workers:
            for chunk in chunks(file, syntax, head.start):
                for column in list(empty):
                    if any(chunk.rows.distinct_cells(workers.native, column, head.cell_count)):
                        empty.remove(column)
                if not empty:
                    break
        return {"filled": np.array(sorted(set(columns) - empty), np.int64)}

    key = ("csv-filled-v1", file.origin, file.size, syntax, head.start, sorted(columns))
    filled: list[int] = cached_index(cache, key, file.stamp, build)["filled"].tolist()
    return filled


class LabelType:
    """Finds whether every label is a whole number, and one that float32 would round."""

    def __init__(self, layout: Layout, workers: Workers) -> None:
        self._rounded = RoundedNumbers(layout, layout.label, "rounded_label", workers)
        self._layout = dataclasses.replace(layout, data=[], label_dtype=np.dtype(np.float64))
        self._workers = workers
        self._whole = True

    def __repr__(self) -> str:
        return f"LabelType{self._layout.dialect, self._layout.width, self._layout.label}"

    def visit(self, chunk: Chunk) -> None:
        if self._whole:
            _, labels, verdicts = self._layout.parse(chunk.rows, self._workers)
            good = labels[verdicts[0] == 0]
            self._whole = bool(np.all((good == np.trunc(good)) & (np.abs(good) <= 2.0**63)))
            if self._whole and not has_large(good):
                return
        self._rounded.visit(chunk)

    def findings(self) -> Index:
        return {"whole": np.array(self._whole)} | self._rounded.findings()


class RoundedNumbers:
    """Finds a whole number that float32 would round, and stores it under the key `finding`."""

    def __init__(self, layout: Layout, columns: list[int], finding: str, workers: Workers) -> None:
        self._layout = dataclasses.replace(layout, data=columns, label=[], dtype=np.dtype(float))
        self._key = (layout.dialect, layout.width, columns, finding)
        self._finding = finding
        self._workers = workers
        self._found: Index = {}

    def __repr__(self) -> str:
        return f"RoundedNumbers{self._key}"

    def visit(self, chunk: Chunk) -> None:
        if self._found or not self._layout.data:
            return
        if not (self._layout.dialect.thousands or may_have_large(chunk.text)):
            return
        values, _, verdicts = self._layout.parse(chunk.rows, self._workers)
        values[verdicts[0] != 0] = 0
        columns = np.array(self._layout.data)

        def text_of(place: int) -> str:
            row, at = divmod(place, len(columns))
            return chunk.rows.cells(row)[int(columns[at])].decode(errors="replace")

        if has_large(values):
            place = first_rounded(values.ravel(), np.tile(columns, len(values)), text_of)
            if place is not None:
                row, at = divmod(place, len(columns))
                where = chunk.place_of(row).line, self._layout.column_in_words(int(columns[at]))
                self._found = {self._finding: to_json([*where, text_of(place)])}
        # Measurements are looked at no further, so that a table of them is not parsed twice.
        elif (measured := (np.abs(values) > np.abs(np.trunc(values))).any(axis=0)).any():
            self._layout = dataclasses.replace(self._layout, data=columns[~measured].tolist())

    def findings(self) -> Index:
        return self._found


class ClassNames:
    """Collects the values of a label that is text."""

    def __init__(self, layout: Layout, workers: Workers, origin: str) -> None:
        self._layout = layout
        self._workers = workers
        self._origin = origin
        self._names: set[bytes] = set()

    def __repr__(self) -> str:
        return f"ClassNames{self._layout.width, self._layout.label}"

    def visit(self, chunk: Chunk) -> None:
        column, width = self._layout.label[0], self._layout.width
        self._names.update(chunk.rows.distinct_cells(self._workers.native, column, width))
        if len(self._names) > MOST_CLASSES:
            raise DataError(
                f"{self._layout.column_in_words(column)} has more than {MOST_CLASSES:,} different "
                "values, the limit for classes; is it the right label=?",
                self._origin,
            )

    def findings(self) -> Index:
        names = sorted(self._names)
        ends = np.cumsum([0, *map(len, names)])
        return {"classes": np.frombuffer(b"".join(names), np.uint8), "class_ends": ends}

    @staticmethod
    def found_in(index: Index, origin: str) -> list[str]:
        """The names that `findings` has stored in an index.

        Raises DataError if one is not UTF-8.
        """
        block, ends = index["classes"].tobytes(), index["class_ends"].tolist()
        try:
            return [
                normalize("NFC", block[start:end].decode())
                for start, end in itertools.pairwise(ends)
            ]
        except UnicodeDecodeError as error:
            cause = f"the label {error.object!r} is not UTF-8; pass encoding=, such as 'cp1252'"
            raise DataError(cause, origin) from None
