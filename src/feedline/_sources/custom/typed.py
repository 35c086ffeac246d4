"""Declares what the fields of any data set are."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from feedline._errors import DataError
from feedline._fields.image import Image
from feedline._fields.kind import Kind
from feedline._fields.objects import Keypoints
from feedline._fields.schema import Path, Schema, column_at, path_of, require_free_name
from feedline._fields.values import Label, Undeclared
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.combining.matching import Meaning
from feedline._sources.custom.external import External
from feedline._sources.custom.items import Items, as_source, first_item, require_dataset
from feedline._sources.custom.shapes import Declared, filled, is_template, template_keys
from feedline._sources.labels import read_labels
from feedline._sources.stored_values import stored_pictures
from feedline._sources.wrapper import Wrapper
from feedline._types import Ints


class Typed(Wrapper):
    """A data set with declared fields: `fl.Typed(dataset, image=fl.Image(0), mask=fl.Mask(1))`.

    The fields unpack in the order written. Whatever else a sample holds is left out.

    Args:
        dataset: any object with `__len__` and `__getitem__`, or one of feedline's sources. For
            an `External` or another iterable, the result is an `External` with these fields.
        fields: each field's kind, whose origin is a position or a key of a sample, several of
            those for a nested value, or a path template that the sample's values fill.
    """

    def __new__(cls, dataset: Any = None, /, **fields: Kind) -> Any:
        is_iterable = isinstance(dataset, Iterable) and not hasattr(dataset, "__len__")
        if isinstance(dataset, External) or is_iterable:
            stream = dataset if isinstance(dataset, External) else External(dataset)
            return stream._with_schema(_schema(fields))
        return super().__new__(cls)

    def __init__(self, dataset: Any, /, **fields: Kind) -> None:
        schema = _schema(fields)
        if isinstance(dataset, Source):
            super().__init__(as_source("dataset", dataset))
            self._paths = {name: self._path_of(name, kind) for name, kind in schema.items()}
            schema = Schema({name: self._completed(name, kind) for name, kind in schema.items()})
        else:
            require_dataset("dataset", dataset)
            try:
                Declared(schema).fields(first_item(dataset))
            except LookupError as error:
                raise DataError(f"the first sample does not fit: {error}") from None
            super().__init__(Items(dataset, Declared(schema)))
            self._paths = {name: (name,) for name in schema}
        self.schema = schema
        self._label = next((n for n, kind in schema.items() if isinstance(kind, Label)), None)

    def _path_of(self, name: str, kind: Kind) -> Path:
        """Where a field lies in the inner source. A position counts the fields that unpack."""
        schema, (first, *rest) = self._inner.schema, path_of(name, kind)
        if isinstance(first, int) and -len(schema.unpacked) <= first < len(schema.unpacked):
            first = schema.unpacked[first]
        elif first == "image" and first not in schema and kind.origin is None and "data" in schema:
            first = "data"
        wanted = template_keys(str(first)) if is_template(first) else [first]
        known = {*schema, *(["stem", "name"] if is_template(first) else [])}
        for key in (key for key in wanted if key not in known):
            raise DataError(f"{self._inner!r} has no {key!r} for {name!r}; it has {list(schema)}")
        return (first, *rest)

    def _completed(self, name: str, kind: Any) -> Kind:
        """The kind with what the inner source knows of the field, where the user has not said."""
        own: Any = self._inner.schema.get(str(self._paths[name][0]))
        if isinstance(own, Keypoints) and isinstance(kind, Keypoints) and not kind.flip_pairs:
            return replace(own, origin=kind.origin)
        from_torch = isinstance(own, Undeclared) and own.from_torch and not isinstance(kind, Image)
        is_open = from_torch and kind._is_picture and kind.layout is None
        completed: Kind = replace(kind, layout="CHW") if is_open else kind
        return completed

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        stored, columns = self._inner.read(indices, workers), {}
        for name, (first, *rest) in self._paths.items():
            if is_template(first):
                column: Any = [
                    self._filled(str(first), stored, *pair) for pair in enumerate(indices)
                ]
            else:
                column = stored[str(first)]
            if isinstance(column, Ranges) and not self.schema[name]._is_media:
                column = stored_pictures(column, workers)
            columns[name] = column_at(name, column, tuple(rest))
        return columns

    def _filled(self, template: str, stored: Mapping[str, Any], row: int, index: int) -> str:
        """The path that a template gives for one sample, with `stem` and `name` of its own file."""
        place = self.locate(int(index))  # a Table gives its line, and its picture as the record
        file = PurePath(str(place.record) if place.line and place.record else place.path or "")
        values = {"stem": file.stem, "name": file.name}
        return filled(
            template, values | {k: stored[k][row] for k in template_keys(template) if k in stored}
        )

    @property
    def classes(self) -> Any:
        """The names of the first Label's classes, or an empty list."""
        names = getattr(self.schema.get(self._label or ""), "classes", None)
        return list(names) if isinstance(names, tuple) else super().classes

    @functools.cached_property
    def labels(self) -> Any:
        """The values of the first Label, or None. The first use may read all samples."""
        if (name := self._label) is None:
            return None
        kind, inner = self.schema[name], self._inner
        if isinstance(inner, Items):
            reader: Source = Items(inner._items, Declared(Schema({name: kind})))
        elif self._paths[name] == ("label",) and inner.labels is not None:
            return kind._prepared(name, inner.labels)
        else:
            reader = self
        return read_labels(self, name, kind, lambda *asked: reader.read(*asked)[name])

    @property
    def _meaning(self) -> Meaning:
        inner = super()._meaning
        homes = {name: str(path[0]) for name, path in self._paths.items()}
        names, numbering = (
            {name: of[home] for name, home in homes.items() if home in of} for of in inner[1:]
        )
        own = isinstance(getattr(self.schema.get(self._label or ""), "classes", None), tuple)
        return Meaning(dict(enumerate(self.classes)) if own else inner.classes, names, numbering)  # type: ignore[arg-type]

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        adapted = super()._adapted(ragged=ragged)
        adapted.schema = self.schema
        return adapted

    def __repr__(self) -> str:
        return f"<Typed: {', '.join(self.schema)} of {self._inner!r}>"


def _schema(fields: Mapping[str, Kind]) -> Schema:
    if not fields:
        raise TypeError("Typed needs fields, as in fl.Typed(dataset, image=fl.Image(0))")
    for name in fields:
        require_free_name(name)
    return Schema(fields)
