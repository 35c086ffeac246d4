"""Opens the files of a CSV source: chooses their columns, and indexes their rows."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._errors import DataError
from feedline._runtime.workers import Workers
from feedline._sources.class_names import in_order, is_numeral
from feedline._sources.indexing import all_cores
from feedline._sources.tables.csv_columns import Choice, listed
from feedline._sources.tables.csv_dialect import is_number
from feedline._sources.tables.csv_head import Head, HeaderInDoubt, holds_text
from feedline._sources.tables.csv_labels import (
    refuse_doubtful_classes,
    refuse_number_lists,
    require_same_numbers,
)
from feedline._sources.tables.csv_layout import Layout
from feedline._sources.tables.csv_options import Options
from feedline._sources.tables.csv_scan import Unknown, scan
from feedline._sources.tables.csv_visitors import (
    columns_with_values,
)
from feedline._sources.tables.faults import quoted
from feedline._sources.tables.plain_file import PlainFile
from feedline._sources.tables.text_source import in_parts, open_files
from feedline._sources.tables.training_file import training_shards
from feedline._types import Ints


class LabelRule(NamedTuple):
    """The arguments of fl.CSV that say how cells become labels."""

    dtype: np.dtype[Any] | None = None
    classes: list[str] | None = None
    # How to sort the classes that the file has, if the user has passed "text" or "numeric".
    order: str | None = None


class CsvTable:
    """The rows of some files that have the same columns."""

    def __init__(
        self,
        files: Sequence[PlainFile],
        options: Options,
        choice: Choice,
        rule: LabelRule,
        cache: Path | None,
    ) -> None:
        self._arguments = options, choice, rule, cache
        syntax, heads = options.read_heads(files, choice.names())
        files = list(heads)
        head, self._origin = heads[files[0]], files[0].origin
        self._first_line = head.start.line
        names = next((head.names for head in heads.values() if head.names), None)
        if not names and (blank := head.blank_columns()):
            # Empty cells at a row's ends are stray delimiters only if no row ever fills them.
            used = set(blank).intersection(choice.numbers())
            for file, own in heads.items():
                if unsure := set(blank) - used:
                    used.update(columns_with_values(file, syntax, own, unsure, cache))
            head = head.with_columns(used)
        if names and len(names) != head.width:
            raise self._refusal(f"it has {head.width} columns, but a later header has {len(names)}")
        data, label = choice.resolve(names, head, self._origin)
        textual = len(label) == 1 and holds_text(head.rows, label[0], options.missing)
        named = textual or rule.classes is not None or rule.order is not None
        if named and (len(label) != 1 or rule.classes == []):
            raise ValueError("classes needs at least one name, and a label of one column")
        # A first row that comes again is a class, and no header.
        repeated = any(row.cells == head.rows[0].cells for row in head.rows[1:])
        self._may_start_with_name = named and not repeated
        numeric = data if named else data + label
        dialect = options.dialect(files[0], syntax, head, numeric)
        if len(label) == 1 and not named:
            refuse_number_lists(head, data, label[0], dialect, options, self._origin)
        usual = np.dtype(np.int64 if named else np.float32)
        label_dtype = usual if rule.dtype is None else rule.dtype
        self.layout = Layout(
            dialect,
            names,
            head.width,
            head.unused,
            data,
            label,
            np.dtype(np.float32) if choice.dtype is None else choice.dtype,
            label_dtype,
            rule.classes or (),
        )
        self._refuse_text(head, numeric)
        unknown = Unknown(
            dtype=choice.dtype is None,
            label_dtype=not named and rule.dtype is None,
            classes=named and rule.classes is None,
        )
        self.table, self.layout = scan(heads, self.layout, unknown, cache)
        if rule.order:
            self._order_classes(rule.order)

    def open_labels(
        self, files: Sequence[PlainFile], options: Options, rule: LabelRule, cache: Path | None
    ) -> "CsvTable":
        """Opens separate files that have a label for each row of this table."""
        choice = Choice(None, None, None, self.layout.dtype, only_labels=True)

        def opened(header: bool | None) -> CsvTable:
            return CsvTable(files, options.for_labels(header), choice, rule, cache)

        # Where the labels' first line may be either, the number of rows shows if it is a header.
        try:
            labels = opened(None)
            may_be_header = options.header or (self.layout.names and labels._may_start_with_name)
        except HeaderInDoubt:
            labels, may_be_header = opened(False), True
        return opened(True) if may_be_header and len(labels.table) > len(self.table) else labels

    def require_plain_classes(self, encoding: str | None) -> None:
        """Raises DataError if the classes found are doubtful, or have other numbers in training."""
        refuse_doubtful_classes(self.layout, self._origin)
        if not (training := training_shards(self.table.files)):
            return
        options, choice, rule, cache = self._arguments
        try:
            other = CsvTable(open_files(training, encoding, cache), options, choice, rule, cache)
        except ValueError:  # a table of another kind
            return
        require_same_numbers(self.layout.classes, self._origin, other.layout.classes, training[0])

    def read(
        self, indices: Ints, workers: Workers, layout: Layout | None = None
    ) -> tuple[NDArray[Any], NDArray[Any], dict[int, str]]:
        """Returns the data and the labels of some rows, and the causes of the bad ones."""
        layout = layout or self.layout
        rows, unread = self.table.fetch(indices, workers)
        data, labels, verdicts = layout.parse(rows, workers)
        verdicts[0, list(unread)] = 0
        return data, labels, layout.causes(rows, verdicts) | unread

    def all_labels(self) -> NDArray[Any]:
        """Reads every row's label. Raises DataError for the first bad one."""
        layout, parts = dataclasses.replace(self.layout, data=[]), []
        with all_cores() as workers:
            for indices in in_parts(self.table):
                _, labels, causes = self.read(indices, workers, layout)
                if causes:
                    raise self.table.error(int(indices[min(causes)]), causes[min(causes)])
                parts.append(labels)
        return np.concatenate(parts)

    def fit(self, argument: str, shape: Any, usual: tuple[int, ...]) -> tuple[int, ...]:
        """Returns `shape`, checked to hold as many values as `usual`; or `usual` if it is None."""
        if shape is None:
            return usual
        sides = tuple(_checks.integer(argument, side, 1) for side in listed(shape))
        if math.prod(sides) != math.prod(usual):
            raise self._refusal(
                f"{argument} {sides} needs {math.prod(sides)} values, but a row has "
                f"{math.prod(usual)}; check {argument}=, columns= and label="
            )
        return sides

    def _order_classes(self, order: str) -> None:
        classes = self.layout.classes
        if not classes:
            raise self._refusal("no row has a label, so there are no classes; check label=")
        if order == "numeric" and (words := [name for name in classes if not is_numeral(name)]):
            raise self._refusal(f"the label {quoted(words[0])} is no number; pass classes='text'")
        self.layout = dataclasses.replace(self.layout, classes=in_order(classes, order))

    def _refusal(self, cause: str) -> DataError:
        return DataError(cause, self._origin, line=self._first_line)

    def _refuse_text(self, head: Head, columns: list[int]) -> None:
        """Raises DataError if one of these columns, which should hold numbers, holds text."""
        missing = self.layout.dialect.missing
        textual = [column for column in columns if holds_text(head.rows, column, missing)]
        if not textual:
            return
        cells = ((row.place.line, row.cells[textual[0]]) for row in head.rows)
        line, cell = next(one for one in cells if one[1] not in missing and not is_number(one[1]))
        names = [(head.names and head.names[column]) or column for column in textual]
        others = f". Text is also in {', '.join(map(repr, names[1:20]))}" if names[1:] else ""
        raise DataError(
            f"{self.layout.column_in_words(textual[0])} holds text such as {quoted(cell)}; pass "
            f"exclude={names[0]!r} to leave it out, label={names[0]!r} to make classes of it, "
            f"or missing= or delimiter= if it should hold numbers{others}",
            self._origin,
            line=line,
        )
