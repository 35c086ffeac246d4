"""Samples that a table lists."""

import contextlib
import functools
import itertools
import posixpath
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from feedline._data.ragged import grouped
from feedline._errors import BadSamples, DataError, Location
from feedline._fields.kind import Kind
from feedline._fields.objects import Boxes
from feedline._fields.run_lengths import RunLengths
from feedline._fields.schema import path_of
from feedline._runtime import files
from feedline._runtime.workers import Workers
from feedline._sources.custom.shapes import is_template, template_keys
from feedline._sources.layouts.frames import frame_of
from feedline._sources.layouts.rows import Rows, declared, each_sample, first_label
from feedline._sources.layouts.table_fields import Fields
from feedline._sources.layouts.table_readers import Groups, Paths
from feedline._sources.layouts.tree import spread
from feedline._sources.spelling import literal
from feedline._sources.splits import training_files
from feedline._types import PathLike

_MOST_LISTED = 30


class Table(Rows):
    """A sample for each row of a table, with declared fields, which unpack in the order written.

    `fl.Table("train.csv", image=fl.Image("train/{id}.jpg"), label=fl.Label("breed"))`

    It needs pyarrow, the extra `parquet`.

    Args:
        data: a CSV, JSON Lines or Parquet file, a pandas or Arrow table, a Hugging Face data set,
            or a mapping of columns.
        root: where relative paths start: by default the file's folder, or else the current.
        group_by: a column, such as the image's name. Rows that agree in it are one sample, and
            each is one of its objects. False says that rows with one picture are separate samples.
        classes: the names in label order, for the first Label or else for the PerObject `labels`.
            By default those that the table has, sorted.
        header: the names of the columns, for a text file that has none.
        delimiter: what separates the cells of a text file. By default it is found.
        fields: each field's kind. Its origin is a column, several columns such as those of a box,
            a path into a column's cells such as `("objects", "bbox")`, or a path template.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    def __init__(
        self,
        data: Any,
        /,
        *,
        root: PathLike | None = None,
        group_by: str | Literal[False] | None = None,
        classes: Iterable[str] | None = None,
        header: Sequence[str] | None = None,
        delimiter: str | None = None,
        **fields: Kind,
    ) -> None:
        if isinstance(header, str) or not (header is None or isinstance(header, Sequence)):
            raise TypeError(f"header must be a list of the columns' names, not {header!r}")
        if delimiter is not None and not (
            isinstance(delimiter, str) and len(delimiter.encode()) == 1
        ):
            raise ValueError(f"delimiter must be one ASCII character, not {delimiter!r}")
        if group_by is not False and not isinstance(group_by, str | None):
            raise TypeError(f"group_by must be a column's name, not {group_by!r}")
        schema = declared("Table", fields, classes)
        if classes is not None and not first_label(schema) and "labels" not in schema:
            raise ValueError("classes needs a Label, or a PerObject called labels")
        self._frame = frame = frame_of(data, delimiter, header)
        folder = files.parent(files.locate("data", data)) if frame.file else "."
        self._root = files.locate("root", folder if root is None else root)
        self._groups = Groups.of(frame[group_by].codes()) if group_by else None
        made = Fields(
            frame, self._root, self._groups, schema, None if first_label(schema) else classes
        )
        self._declare({name: made.reader(name, kind) for name, kind in schema.items()})
        self.classes = self.classes or made.object_classes
        self._paths = next((r for r in self._readers.values() if isinstance(r, Paths)), None)
        if group_by is None:
            self._refuse_scattered_objects()
        self._require_some_file(root is None)
        label = self._label or "labels"
        if self.classes and classes is None and getattr(fields[label], "classes", None) is None:
            options = {"group_by": group_by, "header": header, "delimiter": delimiter}
            self._compare_with_training(label, fields[label], options)

    def _refuse_scattered_objects(self) -> None:
        """Raises DataError if rows with objects share a picture, and may thus be one sample."""
        has_objects = any(isinstance(kind, Boxes | RunLengths) for kind in self.schema.values())
        if not (has_objects and self._paths and len(self._paths.columns) == 1):
            return
        column, origin = self._paths.columns[0], path_of(self._paths.name, self._paths.kind)[0]
        if column.is_flat and (codes := column.codes()).max() + 1 < len(codes):
            key = template_keys(str(origin))[0] if is_template(origin) else origin
            raise self._frame.place(int((codes != np.arange(len(codes))).argmax())).error(
                "an earlier row has the same picture; if each row is one of its objects, pass "
                f"group_by={literal(key)}, and else group_by=False"
            )

    def _require_some_file(self, is_assumed: bool) -> None:
        """Raises DataError if none of a few local pictures is there.

        A wrong template or root would otherwise show only as one bad sample after another.
        """
        some = [path for index in spread(range(len(self))) if (path := self._path_of(index))]
        local = [path for path in some if path.startswith("/")]
        if len(local) > 2 and local == some and not any(map(files.offers, local)):
            remedy = (
                "the template"
                + f", or pass root= if paths do not start at {self._root}" * is_assumed
            )
            cause = f"the files that it names are not there, such as {local[0]}; check {remedy}"
            raise DataError(cause, self._frame.file)

    def _compare_with_training(self, name: str, kind: Kind, options: dict[str, Any]) -> None:
        """Refuses a table such as val.csv that would number its classes unlike train.csv."""
        file = self._frame.file
        for path in itertools.islice(training_files(file), 1) if file else ():
            try:
                theirs = classes_in(path, name, kind, **options)
            except ValueError:  # what is wrong with another file is not this one's fault
                return
            every = [*theirs, *(each for each in self.classes if each not in theirs)]
            is_short = getattr(kind, "multi", False) and len(every) > len(self.classes)
            if is_short or every[: len(self.classes)] != self.classes:
                listed = literal(every) if len(every) <= _MOST_LISTED else "train.classes"
                cause = f"its classes would get other numbers than those of {path}"
                raise DataError(f"{cause}; pass classes={listed}", file)

    def column(self, name: str) -> NDArray[Any]:
        """The stored values of any column, one for each sample; with `group_by`, its first row's.

        A text file's column gives numbers if all its cells are, and else text. 007 is text.

        Args:
            name: the column's name, which need not be that of a field.
        """
        values = self._frame[name].values()
        return values if self._groups is None else values[self._groups.firsts]

    @property
    def columns(self) -> list[str]:
        """The names of the table's columns."""
        return self._frame.names

    def __len__(self) -> int:
        return len(self._frame if self._groups is None else self._groups.counts)

    def locate(self, index: int) -> Location:
        row = index if self._groups is None else self._groups.rows[self._groups.starts[index]]
        place, picture = self._frame.place(int(row)), self._path_of(index)
        if picture is None:
            return place
        if place.line is None:
            return Location(picture)
        return place._replace(record=picture.removeprefix(files.join(self._root, "")))

    def _path_of(self, index: int) -> str | None:
        """The file of a sample's first picture, if it has one."""
        with contextlib.suppress(BadSamples):
            (value,) = self._paths(np.array([index]), Workers()) if self._paths else (None,)
            return value if isinstance(value, str) else None
        return None

    @functools.cached_property
    def keys(self) -> Sequence[Any]:
        """The absolute path of each sample's first picture, or else its position."""
        if self._paths is None or self._path_of(0) is None:
            return range(len(self))
        return [path or "" for path in each_sample(self._paths, len(self))]

    @functools.cached_property
    def labels(self) -> Any:
        """The values of the first Label, with -1 for a missing one; or of the field `labels`."""
        if self._label or "labels" not in self.schema:
            return super().labels
        found: list[Any] = [
            [] if each is None else each for each in each_sample(self._readers["labels"], len(self))
        ]
        entries = np.array([entry for each in found for entry in each] or np.empty(0, np.int64))
        return grouped(entries, np.array(list(map(len, found))))

    def _name_of(self, index: int) -> Any:
        path = self._path_of(index)
        return super()._name_of(index) if path is None else posixpath.basename(path)


def classes_in(data: Any, name: str, kind: Kind, group_by: Any = None, **options: Any) -> list[str]:
    """The classes that one field of a table would have."""
    frame = frame_of(data, **options)
    groups = Groups.of(frame[group_by].codes()) if group_by else None
    made = Fields(frame, ".", groups, {name: kind}, None)
    names = getattr(made.reader(name, kind)[0], "classes", None)
    return list(names) if isinstance(names, tuple) else made.object_classes
