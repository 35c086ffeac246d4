"""The source for images that a list file or a list of paths names."""

import errno
import os
import posixpath
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.ranges import FileNames
from feedline._sources.annotation_files import refuse_unused_sidecars
from feedline._sources.class_names import order_in
from feedline._sources.image_files import ImageFiles, composed
from feedline._sources.list_columns import columns_by_position, label_columns
from feedline._sources.list_file import ListFile, read_list
from feedline._sources.list_labels import LabelSite, encode_labels
from feedline._sources.spelling import as_on_disk, literal
from feedline._sources.splits import splits_in, training_splits
from feedline._types import PathLike


class ImageList(ImageFiles):
    """Images named by a list file, or by paths or (path, label) pairs.

    Each line of a list file has a path and any labels: `cat/1.jpg 0`, a CSV row, or a line of
    MXNet's .lst. Whole-number labels become int64, other numbers and vectors float32, and words
    the numbers of their sorted `classes`. Without labels, all are 0. A list that can be read in two
    ways raises DataError with the argument that settles it.

    Args:
        images: a list file, or an iterable of paths or of (path, label) pairs.
        labels: one for each path, if the paths come without.
        root: where relative paths start: by default the list file's folder, or else the current.
        label: the list file's label column, by name or position; several for a vector, or `[]`
            for none. By default the column named label, or else those that can only be labels.
        classes: the names in label order. "numeric" or "text" takes every distinct label for a
            name, and numbers them from 0 in that order.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    def __init__(
        self,
        images: PathLike | Iterable[Any],
        labels: Any = None,
        *,
        root: PathLike | None = None,
        label: int | str | Sequence[int | str] | None = None,
        classes: Iterable[str] | Literal["numeric", "text"] | None = None,
    ) -> None:
        file = files.locate("images", images) if isinstance(images, str | os.PathLike) else None
        base = _base(file, root)
        if file:
            table = _table(file, base)
            paths = as_on_disk(table.columns[table.path_column], base)
            if "" in paths:
                raise DataError("it names no image", file, line=table.lines[paths.index("")])
            own, site = _cells(table, label_columns(table, label))
        elif label is not None:
            raise ValueError("label chooses a column of a list file; for paths, pass `labels`")
        else:
            paths, own = _unzip(images)
            site = LabelSite(lambda row, cause: DataError(cause, paths[row]))
        if own is not None and labels is not None:
            raise ValueError("the images come with labels, so `labels` cannot be passed too")
        values, names = encode_labels(labels if own is None else own, len(paths), classes, site)
        order = order_in(classes)
        if file and own is not None and names and (classes is None or order):
            _refuse_missing_classes(file, names, {"label": label, "classes": order})
        super().__init__(_file_names(paths, base), values, names)
        if file and own is None and labels is None and label is None:
            refuse_unused_sidecars(file, self._names)
        self._assumed_root = base if root is None and file else None

    def _error(self, index: int, cause: str) -> DataError:
        if self._assumed_root and cause.endswith(os.strerror(errno.ENOENT)):
            cause += f"; pass root= if the list's paths do not start at {self._assumed_root}"
        return super()._error(index, cause)


def unchecked_list(file: PathLike, root: PathLike | None) -> ImageFiles:
    """Opens a list as rocAL does, with labels taken by position and unchecked."""
    location = files.locate("file_list", file)
    base = _base(location, root)
    table = _table(location, base)
    paths = as_on_disk(table.columns[table.path_column], base)
    cells, site = _cells(table, columns_by_position(table))
    values, names = encode_labels(cells, len(paths), None, site._replace(is_trusted=True))
    return ImageFiles(_file_names(paths, base), values, names)


def _base(file: str | None, root: PathLike | None) -> str:
    return files.locate("root", root if root is not None else files.parent(file) if file else ".")


def _table(file: str, base: str) -> ListFile:
    if files.status(file).is_folder:
        raise DataError("it is a folder, not a list; read it with fl.ImageFolder", file)
    return read_list(file, base)


def _cells(table: ListFile, chosen: list[int]) -> tuple[Any, LabelSite]:
    """The cells of the chosen label columns, or None without any, and where they come from."""
    site = LabelSite(
        lambda row, cause: DataError(cause, table.file, line=table.lines[row]),
        [table.header[at] if table.header else at for at in chosen],
    )
    return np.array([table.columns[at] for at in chosen]).T if chosen else None, site


def _file_names(paths: list[str], base: str) -> FileNames:
    prefix = files.join(base, "")
    return FileNames(_located(path, prefix) for path in paths)


def _refuse_missing_classes(file: str, names: list[str], options: dict[str, Any]) -> None:
    """Raises DataError if a local val.csv would number its classes unlike train.csv."""
    folder, name = posixpath.split(file)
    stem, extension = posixpath.splitext(name)
    if files.is_remote(file) or not splits_in(stem):
        return
    options = {key: value for key, value in options.items() if value is not None}
    try:
        alike = [other for other in files.names_in(folder) if other.endswith(extension)]
        stems = training_splits(stem, [posixpath.splitext(other)[0] for other in alike])
        paths = [files.join(folder, other + extension) for other in stems]
        siblings = {path: ImageList(path, **options).classes for path in paths}
    except ValueError:  # what is wrong with another file is not this one's fault
        return
    if names in siblings.values():
        return
    own = set(map(composed, names))
    for path, theirs in siblings.items():
        if own < set(theirs) and names != theirs[: len(names)]:
            missing = next(other for other in theirs if other not in own)
            given = "".join(f", {key}={literal(value)}" for key, value in options.items())
            raise DataError(
                f"it lacks the class {missing!r} of {path}, so its classes would get other "
                f"numbers; pass classes=fl.ImageList({literal(path)}{given}).classes",
                file,
            )


def _unzip(images: Any) -> tuple[list[str], list[Any] | None]:
    """The paths, and their labels if the items are (path, label) pairs."""
    if not isinstance(images, Iterable):
        raise TypeError(f"images must be a list file or a list of paths, not {images!r}")
    items = list(images)
    if not items:
        raise ValueError("the list of images is empty")
    labels = None
    if all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        items, labels = map(list, zip(*items, strict=True))
    for item in items:
        if not isinstance(item, str | bytes | os.PathLike) or "\0" in os.fsdecode(item):
            raise TypeError(f"images must hold paths, or (path, label) pairs, not {item!r}")
    return [os.fsdecode(item) for item in items], labels


def _located(path: str, prefix: str) -> str:
    if path.startswith("/"):
        return path
    return (
        files.locate("images", path) if files.is_remote(path) else prefix + path.removeprefix("./")
    )
