"""Samples whose files belong together by their names."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError, Location
from feedline._fields.kind import Kind, each_row
from feedline._fields.schema import path_of
from feedline._fields.values import Label, Text
from feedline._runtime import files
from feedline._runtime.ranges import FileNames
from feedline._runtime.workers import Workers
from feedline._sources.custom.shapes import is_template
from feedline._sources.layouts.rows import Coded, FromFiles, Reader, Rows, declared, with_classes
from feedline._sources.layouts.templates import Partners, Template, file_extensions
from feedline._sources.layouts.text_labels import numbered
from feedline._sources.layouts.tree import spread
from feedline._types import Ints, PathLike


class Files(Rows):
    """A sample for each file that fits the first template, in sorted order, with its partners.

    `fl.Files("data", image=fl.Image("images/{id}.jpg"), mask=fl.Mask("masks/{id}_mask.png"))`

    A sample whose partner is missing is bad. The fields unpack in the order written.

    Args:
        root: the folder or zip archive in which the templates start.
        fields: each field's kind. Its origin is a template, in which `{key}` is a part of a name,
            `*` any part and `**/` any folders; or it is a key of the first template. A field that
            is no picture is read from its file, which is text, JSON or .npy.

    Attributes:
        classes: the names of the first Label's classes, or an empty list.
    """

    def __init__(self, root: PathLike, /, **fields: Kind) -> None:
        self._root = files.locate("root", root)
        schema = declared("Files", fields, None)
        origins = {name: path_of(name, kind) for name, kind in schema.items()}
        self._templates = {
            name: Template(str(first), file_extensions(schema[name]))
            for name, (first, *_) in origins.items()
            if is_template(first) or "*" in str(first)
        }
        if not self._templates:
            raise ValueError('Files needs a template, as in image=fl.Image("images/{id}.jpg")')
        self._first = first = next(iter(self._templates.values()))
        files.status(self._root)
        found = self._without_partners(first.matches(self._root))
        if not found:
            raise DataError(f"no file fits {first.text!r}", self._root)
        self._files = FileNames(found)
        cells = zip(first.keys, zip(*found.values(), strict=True), strict=True)
        self._columns = {key: np.array(values) for key, values in cells}
        self._declare({name: self._field(name, kind) for name, kind in schema.items()})

    def _without_partners(self, found: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        """Leaves out files that are partners, as `a_mask.png` is, though it fits "{id}.png" too."""
        taken = set()
        for template in list(self._templates.values())[1:]:
            for key in set(template.keys) - set(self._first.keys):
                raise ValueError(f"{template.text!r} has {{{key}}}, and the first template has not")
            is_narrower = len(template.text) > len(self._first.text)
            if is_narrower and template.folder.startswith(self._first.folder):
                taken |= template.matches(self._root).keys() & found.keys()
        return {file: values for file, values in found.items() if file not in taken}

    def _field(self, name: str, kind: Kind) -> tuple[Kind, Reader]:
        """A field's completed kind and its reader."""
        first, *inner = path_of(name, kind)
        if name not in self._templates:
            column = self._column(str(first))
            if isinstance(kind, Label):
                return self._labelled(name, kind, column)
            values = column if isinstance(kind, Text) else self.column(str(first))
            return kind, functools.partial(_taken, values)
        paths: Reader = functools.partial(_own_paths, self._files)
        if (template := self._templates[name]) is not self._first:
            paths = functools.partial(self._paths, name, partners := Partners(template, self._root))
            if not (
                any(map(files.offers, self._some_files(partners))) or template.matches(self._root)
            ):
                cause = f"no file fits {template.text!r}, the template of {name!r}"
                raise DataError(cause, self._root)
        if file_extensions(kind):
            return kind, paths
        reader = FromFiles(name, kind, paths, tuple(inner))
        return with_classes(reader, len(self), self._error)

    def _some_files(self, partners: Partners) -> Iterator[str]:
        for index in spread(range(len(self))):
            try:
                yield partners.file_for([self._columns[k][index] for k in partners.template.keys])
            except ValueError:
                continue

    def _labelled(self, name: str, kind: Label, cells: NDArray[Any]) -> tuple[Kind, Reader]:
        distinct, firsts, codes = np.unique(cells, return_index=True, return_inverse=True)
        kind = replace(kind, origin=kind.origin or name)
        found = numbered(kind, distinct.tolist(), lambda at, why: self._error(firsts[at], why))
        return found.kind, Coded(name, codes, found.values, found.faults)

    def _paths(self, name: str, partners: Partners, indices: Ints, workers: Workers) -> list[str]:
        columns = [self._columns[key][indices].tolist() for key in partners.template.keys]
        rows = zip(*columns, strict=True) if columns else [()] * len(indices)
        return each_row(name, partners.file_for, rows)

    def _column(self, key: str) -> NDArray[Any]:
        if key not in self._columns:
            raise DataError(f"{self._first.text!r} has no {{{key}}}", self._root)
        return self._columns[key]

    def column(self, name: str) -> NDArray[Any]:
        """The values of a key of the first template: whole numbers if all are, or else text.

        Args:
            name: a key between the braces of the first template.
        """
        texts = self._column(name)
        is_whole = all(t.isdecimal() and len(t) < 19 and t == str(int(t)) for t in texts.tolist())
        return texts.astype(np.int64) if is_whole else texts.copy()

    def __len__(self) -> int:
        return len(self._files)

    def locate(self, index: int) -> Location:
        return Location(self._files[index])

    @functools.cached_property
    def keys(self) -> list[str]:
        """The absolute path of each sample's first file."""
        return self._files.tolist()

    def _unpaired(self) -> Iterator[DataError]:
        own = set(self.keys)
        for name, template in list(self._templates.items())[1:]:
            wanted = set(zip(*(self._columns[key].tolist() for key in template.keys), strict=True))
            for file, values in template.matches(self._root).items():
                if values and values not in wanted and file not in own:
                    yield DataError(f"this {name} has no partner {self._first.text!r}", file)


def _taken(values: NDArray[Any], indices: Ints, workers: Workers) -> Any:
    return values[indices].tolist() if values.dtype.kind == "U" else values[indices]


def _own_paths(names: FileNames, indices: Ints, workers: Workers) -> list[str]:
    return [names[index] for index in indices.tolist()]
