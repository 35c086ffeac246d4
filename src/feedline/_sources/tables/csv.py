"""Tables of numbers in delimited text."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from feedline import _checks
from feedline._errors import BadSamples
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.workers import Workers
from feedline._sources.base import read_only
from feedline._sources.class_names import ORDERS
from feedline._sources.image_files import ClassNumbers
from feedline._sources.tables.csv_columns import Choice, Columns
from feedline._sources.tables.csv_layout import Layout
from feedline._sources.tables.csv_options import Options
from feedline._sources.tables.csv_table import CsvTable, LabelRule
from feedline._sources.tables.text_source import (
    Paths,
    TextSource,
    in_label_file,
    open_files,
    table_schema,
)
from feedline._types import Ints

_TYPES = ("float32", "float64", "uint8", "int32", "int64")


class CSV(TextSource):
    """One sample for each row of delimited text. It unpacks as `data, label`, or as `(data,)`.

    The format of the file is worked out from its first rows. Where that is ambiguous, the error
    names the argument that settles it. Columns are chosen by name, by position from 0, or by slice.

    Args:
        path: a file, a folder, a pattern or a list of these, plain or in gzip, bzip2 or xz.
        label: the label's column, or several.
        columns: the columns of the data, in order. By default, all but the label, `exclude` and
            the index that pandas saves.
        exclude: columns to leave out of the data.
        shape: the shape of one row's data. By default it is flat.
        label_shape: the shape of one row's label.
        dtype: float32, float64, uint8, int32 or int64. Integers are exact, or the row is bad. By
            default float32, unless that would round a whole number, which is refused.
        label_dtype: by default int64 for classes and for one column of whole numbers, else float32.
        label_file: files that have each row's label, instead of `label`.
        classes: the names of text labels, in order. By default those in the file, sorted.
            "text" and "numeric" take every cell for a name, sorted in that way.
        header: whether the first line below any title names the columns.
        skip_lines: lines to pass over at the top of each file.
        delimiter: one character. A space stands for any run of spaces and tabs.
        decimal: the decimal mark, "." or ",".
        thousands: the separator of thousands.
        comment: the character that starts lines to leave out.
        missing: further cells that stand for NaN, beside empty ones, NA, ? and the like.
        encoding: by default UTF-8, or what a byte-order mark says.
        strict: guess nothing. Unless other arguments say otherwise, rows are numbers between
            commas, without a header, quotes or missing values.
        cache_dir: where the index and large unpacked files are kept. False keeps none.

    Attributes:
        classes: the name of each label, or an empty list if the labels are numbers.
        columns: the names of the data's columns, or their positions if there is no header.
    """

    def __init__(
        self,
        path: Paths,
        label: Columns | None = None,
        *,
        columns: Columns | None = None,
        exclude: Columns | None = None,
        shape: int | Sequence[int] | None = None,
        dtype: Any = None,
        label_file: Paths | None = None,
        label_shape: int | Sequence[int] | None = None,
        label_dtype: Any = None,
        classes: Iterable[str] | Mapping[str, int] | None = None,
        header: bool | None = None,
        skip_lines: int = 0,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        comment: str | None = None,
        missing: str | Iterable[str] | None = None,
        encoding: str | None = None,
        strict: bool = False,
        cache_dir: CacheDir = None,
    ) -> None:
        options = Options(
            header, skip_lines, delimiter, decimal, thousands, comment, missing, strict
        )
        cache = cache_folder(cache_dir)
        order = _checks.choice("classes", classes, ORDERS) if isinstance(classes, str) else None
        rule = LabelRule(
            None
            if label_dtype is None
            else _checks.number_type("label_dtype", label_dtype, _TYPES),
            None if classes is None or order else ClassNumbers(classes).names,
            order,
        )
        if label is not None and label_file is not None:
            raise ValueError("pass label or label_file, not both")
        describes_labels = any(given is not None for given in (label_shape, label_dtype, classes))
        if describes_labels and label is None and label_file is None:
            raise ValueError("label_shape, label_dtype and classes need label or label_file")

        dtype = None if dtype is None else _checks.number_type("dtype", dtype, _TYPES)
        choice = Choice(label, columns, exclude, dtype)
        own_rule = LabelRule() if label is None else rule
        self._csv = labelled = CsvTable(
            open_files(path, encoding, cache), options, choice, own_rule, cache
        )
        self._table, layout = self._csv.table, self._csv.layout
        self._label_csv: CsvTable | None = None
        if label_file is not None:
            files = open_files(label_file, encoding, cache)
            self._label_csv = labelled = self._csv.open_labels(files, options, rule, cache)
            self._require_same_length(labelled.table)

        label_count = len(labelled.layout.label)
        self.classes = list(labelled.layout.classes)
        if classes is None and self.classes:
            labelled.require_plain_classes(encoding)
        self.columns = [layout.names[at] if layout.names else at for at in layout.data]
        self._column_names = _column_names(layout, labelled.layout)
        self._shape = self._csv.fit("shape", shape, (len(layout.data),))
        usual = () if label_count == 1 else (label_count,)
        self._label_shape = labelled.fit("label_shape", label_shape, usual)
        self.schema = table_schema(label_count > 0)

    @property
    def class_to_idx(self) -> dict[str, int]:
        """Each class's label."""
        return {name: label for label, name in enumerate(self.classes)}

    @functools.cached_property
    def labels(self) -> NDArray[Any] | None:
        """Every row's label, or None if there are none. The first use reads the whole file."""
        if "label" not in self.schema:
            return None
        labels = (self._label_csv or self._csv).all_labels()
        return read_only(labels.reshape(len(self), *self._label_shape))

    def __repr__(self) -> str:
        classes = f" in {len(self.classes)} classes" if self.classes else ""
        return f"<CSV: {len(self):,} rows of {len(self.columns):,} columns{classes}>"

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        data, labels, causes = self._csv.read(indices, workers)
        if other := self._label_csv:
            _, labels, label_causes = other.read(indices, workers)
            causes = in_label_file(other.table, indices, label_causes) | causes
        if causes:
            raise BadSamples(causes)
        fields = {"data": data.reshape(len(indices), *self._shape)}
        if "label" in self.schema:
            fields["label"] = labels.reshape(len(indices), *self._label_shape)
        return fields


def _column_names(data: Layout, labels: Layout) -> dict[str, list[str]]:
    """For Concat. A label of one column is the label, whatever it is called."""
    names = {}
    if data.names:
        names["data"] = [data.names[column] for column in data.data]
    if labels.names and len(labels.label) > 1:
        names["label"] = [labels.names[column] for column in labels.label]
    return names
