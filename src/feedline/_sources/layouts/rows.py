"""What Table and Files have in common: declared fields, each read from columns or from files."""

import functools
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._errors import BadSamples, DataError, PlacedCause
from feedline._fields.kind import Kind
from feedline._fields.run_lengths import RunLengths
from feedline._fields.schema import Path, Schema, picked, require_free_name
from feedline._fields.values import Label, Text
from feedline._runtime.ranges import FileNames
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.image_files import ClassNumbers
from feedline._sources.labels import read_labels
from feedline._sources.layouts.cells import is_per_object, numbers_in, objects_in
from feedline._sources.layouts.sidecars import contents
from feedline._sources.layouts.text_labels import numbered
from feedline._sources.text import as_text
from feedline._types import Ints

Reader = Callable[[Ints, Workers], Any]

_AT_ONCE = 1024


@dataclass(frozen=True)
class Coded:
    """Reads labels. Row i has `values[codes[i]]`, or is bad if `faults` has that code."""

    name: str
    codes: NDArray[Any]
    values: NDArray[Any]
    faults: Mapping[int, str]

    def __call__(self, indices: Ints, workers: Workers) -> Any:
        codes = self.codes[indices]
        found = {r: self.faults[c] for r, c in enumerate(codes.tolist()) if c in self.faults}
        if found:
            raise BadSamples(
                {r: f"its field {self.name!r} is wrong: {f}" for r, f in found.items()}
            )
        return self.values[codes]


@dataclass(frozen=True)
class Numbers:
    """Reads columns of numbers. `rows` has each sample's row, unless that is its index."""

    columns: list[Any]
    dtype: Any
    rows: Ints | None

    def __call__(self, indices: Ints, workers: Workers) -> Any:
        rows = indices if self.rows is None else self.rows[indices]
        parts = [column[rows].astype(self.dtype, copy=False) for column in self.columns]
        return parts[0] if len(parts) == 1 else np.stack(parts, axis=1)


@dataclass(frozen=True)
class FromFiles:
    """Reads a field that is no picture from a file for each sample: text, JSON or .npy."""

    name: str
    kind: Kind
    paths: Reader
    inner: Path
    # Whether a Label's text is a number, and not the name of a class.
    is_number: bool = False

    def __call__(self, indices: Ints, workers: Workers) -> list[Any]:
        names = FileNames(self.paths(indices, workers))
        values, causes = [], dict[int, str]()
        for row, data in enumerate(contents(names, np.arange(len(names)), workers)):
            try:
                if isinstance(data, DataError):
                    raise data
                values.append(self._value(data, names[row].lower()))
            except (ValueError, LookupError, EOFError, RecursionError) as error:
                fault = f"it has no {error}" if isinstance(error, LookupError) else str(error)
                cause = f"the field {self.name!r} is wrong: {getattr(error, 'cause', fault)}"
                line = getattr(error, "lineno", None)
                causes[row] = PlacedCause.of(DataError(cause, names[row], line=line))
        if causes:
            raise BadSamples(causes)
        return values

    def _value(self, data: bytes, file: str) -> Any:
        if file.endswith(".npy"):
            value = np.load(io.BytesIO(data), allow_pickle=False)
        elif file.endswith(".json"):
            value = json.loads(data)
        else:
            value = as_text(data).replace("\r\n", "\n").strip()
            if self.is_number:
                value = int(value) if value.lstrip("+-").isdecimal() else float(value)
            elif not (isinstance(self.kind, Text | Label | RunLengths) or is_per_object(self.kind)):
                value = numbers_in(value)
        value = picked(value, self.inner)
        if isinstance(self.kind, RunLengths):  # each line is one object's
            return value.splitlines() if isinstance(value, str) and self.kind.per_object else value
        return objects_in(self.kind, value) if is_per_object(self.kind) else value


class Rows(Source):
    """The base of Table and Files. A subclass gives `_declare` a reader for each field.

    Attributes:
        classes: the names of the first Label's classes, or an empty list.
    """

    def _declare(self, fields: Mapping[str, tuple[Kind, Reader]]) -> None:
        self.schema = Schema({name: kind for name, (kind, _) in fields.items()})
        self._readers = {name: reader for name, (_, reader) in fields.items()}
        self._label = first_label(self.schema)
        names = getattr(self.schema.get(self._label or ""), "classes", None)
        self.classes: list[str] = list(names) if isinstance(names, tuple) else []

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {name: reader(indices, workers) for name, reader in self._readers.items()}

    @functools.cached_property
    def labels(self) -> Any:
        """The values of the first Label, or None. A missing class is -1."""
        if (name := self._label) is None:
            return None
        if isinstance(reader := self._readers[name], Coded):
            return read_only(reader.values[reader.codes])
        if isinstance(reader, Numbers):
            return read_only(reader(np.arange(len(self)), Workers()))
        return read_labels(self, name, self.schema[name], reader)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} samples of {', '.join(self.schema)}>"


def declared(call: str, fields: Mapping[str, Any], classes: Iterable[str] | None) -> Schema:
    """Checks the fields passed to `call`, and gives `classes` to the first Label."""
    if not fields:
        raise TypeError(f'{call} needs fields, such as image=fl.Image("images/{{id}}.jpg")')
    for name in fields:
        require_free_name(name)
    kinds: dict[str, Any] = dict(Schema(fields))
    if classes is not None and (label := first_label(kinds)):
        if kinds[label].classes is not None:
            raise ValueError(f"pass classes or give them to the field {label!r}, not both")
        kinds[label] = replace(kinds[label], classes=ClassNumbers(classes).names)
    return Schema(kinds)


def with_classes(
    reader: FromFiles, count: int, error: Callable[[int, str], DataError]
) -> tuple[Kind, Reader]:
    """A field's completed kind and reader. For a Label without classes, all files are read."""
    if not isinstance(reader.kind, Label) or reader.kind.classes is not None:
        return reader.kind, reader
    cells: dict[Any, int] = {}
    for index, value in enumerate(each_sample(reader, count)):
        if value is not None:
            cells.setdefault(tuple(value) if np.ndim(value) else str(value), index)
    rows = list(cells.values())
    if reader.kind.multi or not any(isinstance(cell, tuple) for cell in cells):
        found = numbered(reader.kind, list(cells), lambda at, cause: error(rows[at], cause))
        return found.kind, replace(reader, is_number=found.kind.classes is None)
    return reader.kind, reader


def each_sample(reader: Reader, count: int) -> Iterator[Any]:
    """Yields each sample's value, or None for a bad one, which is reported when it is loaded."""
    workers = Workers()
    for indices in np.array_split(np.arange(count), count // _AT_ONCE + 1):
        good, values = indices, []
        while len(good):
            try:
                values = reader(good, workers)
                break
            except BadSamples as bad:
                good = np.delete(good, list(bad.causes))
        yield from map(dict(zip(good.tolist(), values, strict=True)).get, indices.tolist())


def first_label(fields: Mapping[str, Kind]) -> str | None:
    """The name of the first field that is a Label, or None."""
    return next((name for name, kind in fields.items() if isinstance(kind, Label)), None)
