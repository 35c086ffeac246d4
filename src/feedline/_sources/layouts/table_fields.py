"""Makes the reader of a field from a table's columns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from feedline._errors import DataError
from feedline._fields.kind import Kind
from feedline._fields.mask import Mask
from feedline._fields.objects import Boxes, PerObject
from feedline._fields.run_lengths import RunLengths
from feedline._fields.schema import path_of
from feedline._fields.values import Label, Text, Value
from feedline._sources.custom.shapes import is_template
from feedline._sources.image_files import ClassNumbers
from feedline._sources.labels import typed_labels
from feedline._sources.layouts import cells as cell_forms
from feedline._sources.layouts.columns import Column
from feedline._sources.layouts.frames import Frame
from feedline._sources.layouts.rows import Coded, FromFiles, Numbers, Reader, with_classes
from feedline._sources.layouts.table_readers import (
    Cells,
    Groups,
    ObjectMasks,
    Objects,
    Paths,
    Runs,
    Texts,
    Vectors,
)
from feedline._sources.layouts.templates import Partners, Template, file_extensions
from feedline._sources.layouts.text_labels import numbered
from feedline._sources.spelling import literal
from feedline._types import Ints

_LOOKED_AT = 64
_RUNS = re.compile(r"\[?\d+[ ,][\d ,]+\]?")


class Fields:
    """Attributes: object_classes: the names of the classes in the field `labels`, if it has any."""

    def __init__(
        self,
        frame: Frame,
        root: str,
        groups: Groups | None,
        kinds: Mapping[str, Kind],
        classes: Iterable[str] | None,
    ) -> None:
        self._frame, self._root, self._groups, self._classes = frame, root, groups, classes
        self._firsts = groups.firsts if groups else None
        boxes = [(n, k) for n, k in kinds.items() if isinstance(k, Boxes) and not _is_path(n, k)]
        self._of_boxes = self.columns_of(*boxes[0]) if boxes else []
        self.object_classes: list[str] = []

    def columns_of(self, name: str, kind: Kind) -> list[Column]:
        """An origin of several parts is several columns, or else a path into the cells of one."""
        first, *rest = path = path_of(name, kind)
        if is_template(first):
            return [self._frame[key] for key in Template(str(first)).keys]
        if rest and (all(key in self._frame for key in path) or self._frame[first].is_flat):
            return [self._frame[key] for key in path]
        inner = self._frame[first].inner(tuple(rest))
        if rest and all(cell is None for cell in inner.take(self._some())):
            raise DataError(f"the column {first!r} has nothing at {rest}", self._frame.file)
        return [inner]

    def reader(self, name: str, kind: Any) -> tuple[Kind, Reader]:
        columns, groups = self.columns_of(name, kind), self._groups
        is_gathered = cell_forms.is_per_object(kind) or isinstance(kind, RunLengths)
        if groups and not is_gathered:
            self._require_one_value(name, columns, groups)
        if _is_path(name, kind):
            first, *inner = path_of(name, kind)
            partners = Partners(Template(str(first), file_extensions(kind)), self._root)
            if file_extensions(kind):
                form = ObjectMasks if is_gathered else Paths
                return kind, form(name, kind, columns, groups, self._root, partners)
            paths = Paths(name, kind, columns, groups, self._root, partners)
            count = len(groups.counts) if groups else len(self._frame)
            return with_classes(FromFiles(name, kind, paths, tuple(inner)), count, self._error)
        if isinstance(kind, RunLengths):
            return kind, Runs(name, kind, columns, groups)
        if kind._is_media:
            self._refuse_runs(name, kind, columns[0])
            return kind, (ObjectMasks if is_gathered else Paths)(
                name, kind, columns, groups, self._root
            )
        if is_gathered:
            return kind, self._objects(name, kind, columns)
        if isinstance(kind, Label):
            return self._label(name, kind, columns)
        if isinstance(kind, Text):
            if len(columns) > 1:
                raise ValueError(f"the Text {name!r} takes one column")
            return kind, Texts(name, kind, columns, groups)
        return kind, self._values(name, kind, columns)

    def _some(self) -> Ints:
        return np.arange(0, len(self._frame), len(self._frame) // _LOOKED_AT + 1)

    def _error(self, index: int, cause: str) -> DataError:
        row = index if self._firsts is None else int(self._firsts[index])
        return self._frame.place(row).error(cause)

    def _require_one_value(self, name: str, columns: list[Column], groups: Groups) -> None:
        for codes in (column.codes()[groups.rows] for column in columns):
            if len(odd := (codes != codes[groups.starts].repeat(groups.counts)).nonzero()[0]):
                raise self._frame.place(int(groups.rows[odd[0]])).error(
                    f"its field {name!r} differs from that of the sample's first row; if it "
                    "belongs to each object, declare it as fl.PerObject"
                )

    def _refuse_runs(self, name: str, kind: Kind, column: Column) -> None:
        cells = column.take(self._some()) if isinstance(kind, Mask) else []
        if any(isinstance(cell, str) and _RUNS.fullmatch(cell) for cell in cells):
            origin = literal(kind.origin or name)
            raise DataError(
                f"{origin} holds run lengths, which do not say how they count the pixels; declare "
                f'{name}=fl.RunLengths({origin}, order="columns"), or order="rows"',
                self._frame.file,
            )

    def _objects(self, name: str, kind: Kind, columns: list[Column]) -> Reader:
        if isinstance(kind, Boxes) and len(columns) not in (1, 4):
            raise ValueError(f"the Boxes {name!r} take one column or four, not {len(columns)}")
        extra = [] if isinstance(kind, Boxes) else self._of_boxes
        reader = Objects(name, kind, columns + extra, self._groups, of_boxes=len(extra))
        if name != "labels" or not isinstance(kind, PerObject) or len(columns) > 1:
            return reader
        stored = self._frame.class_names(path_of(name, kind))
        names = stored or reader.names_in(columns[0])
        if stored and self._classes is not None and list(self._classes) != stored:
            raise DataError("classes differs from the data set's own names", self._frame.file)
        if self._classes is None and not names:
            return reader
        numbers = ClassNumbers(names if self._classes is None else self._classes)
        self.object_classes = numbers.names
        return reader if stored else replace(reader, numbers=numbers)

    def _label(self, name: str, kind: Label, columns: list[Column]) -> tuple[Kind, Reader]:
        path = path_of(name, kind)
        if len(columns) > 1:
            return self._flags(name, kind, columns)
        (column,), stored = columns, self._frame.class_names(path)
        if column.numbers is not None and not (kind.multi or kind.classes or stored):
            numbers = column.numbers if self._firsts is None else column.numbers[self._firsts]
            if not (gaps := numbers != numbers).any():
                return kind, Numbers([labels := typed_labels(numbers)], labels.dtype, None)
            values = np.append(typed_labels(numbers[~gaps]), -1)
            codes = np.where(gaps, len(values) - 1, (~gaps).cumsum() - 1)
            return kind, Coded(name, codes, values, {len(values) - 1: "it is missing"})
        cells, codes = column.distinct()
        codes = codes if self._firsts is None else codes[self._firsts]
        if stored:
            cells = [_named(cell, stored) for cell in cells]
            kind = replace(kind, classes=stored) if kind.classes is None else kind
        found = numbered(
            replace(kind, origin=kind.origin or name),
            cells,
            lambda at, cause: self._error(int((codes == at).argmax()), cause),
        )
        return found.kind, Coded(name, codes, found.values, found.faults)

    def _flags(self, name: str, kind: Label, columns: list[Column]) -> tuple[Kind, Reader]:
        """Several columns: a vector, or with `multi` a column of 0 and 1 for each class."""
        names = [str(key) for key in path_of(name, kind)]
        arrays = [self._numbers_of(key, column) for key, column in zip(names, columns, strict=True)]
        if not kind.multi:
            return kind, Numbers(arrays, np.float32, self._firsts)
        for key, array in zip(names, arrays, strict=True):
            for row in ((array != 0) & (array != 1)).nonzero()[0][:1].tolist():
                raise self._frame.place(row).error(
                    f"{key!r} is {array[row]}, and not 0 or 1; for other values, use fl.Value"
                )
        if isinstance(kind.classes, tuple) and set(names) <= set(kind.classes):
            zeros = np.zeros(len(self._frame), bool)
            arrays = [arrays[names.index(n)] if n in names else zeros for n in kind.classes]
        elif kind.classes is None:
            kind = replace(kind, classes=names)
        elif vars(kind)["_count"] != len(names):
            raise ValueError(f"the Label {name!r} has {len(names)} columns, but other classes")
        return kind, Numbers(arrays, np.float32, self._firsts)

    def _numbers_of(self, name: str, column: Column) -> Any:
        if column.numbers is None:
            row = column.first_stray() or 0
            (cell,) = column.take(np.array([row]))
            raise self._frame.place(row).error(
                f"{name!r} is {cell!r}, which is not a number; correct it, or declare it as fl.Text"
            )
        return column.numbers

    def _values(self, name: str, kind: Kind, columns: list[Column]) -> Reader:
        if len(columns) == 1 and columns[0].numbers is None and columns[0].first_stray() is None:
            cells = columns[0].take(self._some()) if columns[0].is_text else [""]
            is_vector = isinstance(kind, Value) and all(
                re.match(r"\[[-\d.\[\] ]", c) for c in cells
            )
            return (Vectors if is_vector else Cells)(name, kind, columns, self._groups)
        keys = path_of(name, kind)[-len(columns) :]
        arrays = [self._numbers_of(str(k), c) for k, c in zip(keys, columns, strict=True)]
        dtype = np.result_type(*arrays)
        if dtype == np.float64 and all(map(_fits_float32, arrays)):
            dtype = np.dtype(np.float32)
        return Numbers(arrays, dtype, self._firsts)


def _is_path(name: str, kind: Kind) -> bool:
    return is_template(path_of(name, kind)[0])


def _fits_float32(numbers: Any) -> bool:
    """Whether it keeps every whole number, such as an id or a time, as it is."""
    with np.errstate(over="ignore"):
        return not ((numbers == np.trunc(numbers)) & (numbers.astype(np.float32) != numbers)).any()


def _named(cell: Any, names: list[str]) -> Any:
    """A ClassLabel's number as its name. -1 stands for none."""
    if isinstance(cell, tuple):
        return tuple(_named(member, names) for member in cell)
    return names[cell] if cell in range(len(names)) else None
