"""Indexes the rows of CSV files, and settles what their first rows leave open."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from feedline._runtime.index_cache import Index
from feedline._runtime.workers import Workers
from feedline._sources.indexing import all_cores
from feedline._sources.tables.csv_head import Head
from feedline._sources.tables.csv_layout import Layout
from feedline._sources.tables.csv_visitors import ClassNames, LabelType, RoundedNumbers
from feedline._sources.tables.plain_file import PlainFile
from feedline._sources.tables.rounding import refuse_rounded
from feedline._sources.tables.row_table import RowTable, entry_limits
from feedline._sources.tables.scan import ScanVisitor, index_of


class Unknown(NamedTuple):
    """Which arguments the user has left out, so that the scan must work them out."""

    dtype: bool
    label_dtype: bool
    classes: bool


def scan(
    heads: Mapping[PlainFile, Head], layout: Layout, unknown: Unknown, cache: Path | None
) -> tuple[RowTable, Layout]:
    """Indexes the files.

    Returns their rows, and the layout with its classes or its type of label.
    """
    files, syntax, indexes = list(heads), layout.dialect.syntax, []
    with all_cores() as workers:
        for file, limit in zip(files, entry_limits(files), strict=True):
            visitors = _visitors(layout, unknown, workers, file.origin)
            indexes.append(index_of(file, syntax, heads[file].start, limit, visitors, cache))
    refuse_rounded(files, indexes, "rounded_data", "dtype", "exclude= to leave it out, ")
    if unknown.classes:
        layout = dataclasses.replace(layout, classes=_classes_in(files, indexes, layout))
    elif all(index.get("whole") for index in indexes):
        layout = dataclasses.replace(layout, label_dtype=np.dtype(np.int64))
    else:
        refuse_rounded(files, indexes, "rounded_label", "label_dtype")
    return RowTable(files, syntax, indexes), layout


def _visitors(layout: Layout, unknown: Unknown, workers: Workers, origin: str) -> list[ScanVisitor]:
    visitors: list[ScanVisitor] = []
    if unknown.classes:
        visitors.append(ClassNames(layout, workers, origin))
    if unknown.label_dtype and len(layout.label) == 1:
        visitors.append(LabelType(layout, workers))
    elif unknown.label_dtype:
        visitors.append(RoundedNumbers(layout, layout.label, "rounded_label", workers))
    if unknown.dtype:
        visitors.append(RoundedNumbers(layout, layout.data, "rounded_data", workers))
    return visitors


def _classes_in(files: Sequence[PlainFile], indexes: list[Index], layout: Layout) -> list[str]:
    found: set[str] = set()
    for file, index in zip(files, indexes, strict=True):
        found.update(ClassNames.found_in(index, file.origin))
    # "None" may as well be a class, so it stays, and is refused with the other doubtful names.
    found -= {*layout.dialect.missing, "", "nan", "NaN"} - {"None"}
    # A header that is repeated further down is a bad row, and must not shift the classes.
    header = {layout.names[layout.label[0]]} if layout.names else set()
    return sorted(found - header or found)
