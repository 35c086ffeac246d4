"""Images named in a list."""

import errno
import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.ranges import FileNames
from feedline._sources.class_names import warn_of_similar
from feedline._sources.image_files import ClassNumbers, ImageFiles
from feedline._sources.labels import typed_labels
from feedline._sources.list_file import is_number, read_list
from feedline._sources.spelling import as_on_disk
from feedline._types import PathLike

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_ONE_COLUMN = ". To choose one of several columns, pass ImageList(paths, labels)"


class ImageList(ImageFiles):
    """Images named by a list file, or by paths or (path, label) pairs.

    Each line of a list file has a path and any labels: `cat/1.jpg 0`, a CSV row, or a line of
    MXNet's .lst. Whole-number labels become int64, other numbers and vectors float32, and words
    the numbers of their sorted `classes`. Without labels, all are 0.

    Args:
        labels: one for each path, if the paths come without.
        root: where relative paths start: by default the list file's folder, or else the current.
        classes: the names in label order, for labels in words.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    def __init__(
        self,
        images: PathLike | Iterable[Any],
        labels: Any = None,
        *,
        root: PathLike | None = None,
        classes: Iterable[str] | None = None,
    ) -> None:
        file = files.locate("images", images) if isinstance(images, str | os.PathLike) else None
        base = files.locate(
            "root", root if root is not None else files.parent(file) if file else "."
        )
        lines: list[int] = []
        if file:
            if files.status(file).is_folder:
                raise DataError("it is a folder, not a list; read it with fl.ImageFolder", file)
            entries = read_list(file, base)
            lines = [entry.line for entry in entries]
            paths = as_on_disk((entry.path for entry in entries), base)
            own = [entry.labels for entry in entries] if entries[0].labels else None
        else:
            paths, own = _unzip(images)
        if own is not None and labels is not None:
            raise ValueError("the images come with labels, so `labels` cannot be passed too")

        def error(row: int, cause: str) -> DataError:
            return DataError(cause, file, line=lines[row]) if file else DataError(cause, paths[row])

        values, names = _encode(labels if own is None else own, len(paths), classes, error)
        prefix = files.join(base, "")
        full = (_located(path, prefix) for path in paths)
        super().__init__(FileNames(full), values, names)
        self._assumed_root = base if root is None and file else None

    def _error(self, index: int, cause: str) -> DataError:
        if self._assumed_root and cause.endswith(os.strerror(errno.ENOENT)):
            cause += f"; pass root= if the list's paths do not start at {self._assumed_root}"
        return super()._error(index, cause)


def _unzip(images: Any) -> tuple[list[str], list[Any] | None]:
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


def _encode(
    labels: Any, count: int, classes: Iterable[str] | None, error: Callable[[int, str], DataError]
) -> tuple[NDArray[Any], list[str]]:
    numbers = None if classes is None else ClassNumbers(classes)
    names = numbers.names if numbers else []
    if labels is None:
        return np.zeros(count, np.int64), names
    values = np.asarray(labels.tolist() if hasattr(labels, "tolist") else list(labels))
    if len(values) != count:
        raise ValueError(f"there are {len(values)} labels for {count} images")
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.dtype.kind in "biuf":
        return typed_labels(values), names
    if values.dtype.kind != "U":
        raise TypeError("labels must be numbers, vectors of numbers, or words")

    words = values.ravel().tolist()
    numeric = {word: is_number(word) for word in set(words)}
    named = numbers is not None and all(numbers.get(word) is not None for word in numeric)
    if all(numeric.values()) and not named:
        whole = all(word.lstrip("+-").isdecimal() and len(word) < 19 for word in numeric)
        return typed_labels(values.astype(np.int64 if whole else np.float64)), names

    width = len(words) // count
    if numbers is None:
        # A stray word among numbers would otherwise turn every number into a class name.
        mostly_numbers = 2 * sum(map(numeric.__getitem__, words)) >= len(words)
        for at, word in enumerate(words):
            if not numeric[word] and (mostly_numbers or _DECIMAL_COMMA.fullmatch(word)):
                raise error(
                    at // width,
                    f"the label {word!r} is not a number; correct it, or pass classes= "
                    "if the labels are names" + _ONE_COLUMN * (width > 1),
                )
        numbers = ClassNumbers(sorted({unicodedata.normalize("NFC", word) for word in numeric}))
        warn_of_similar(numbers.names)
    if width > 1:
        raise error(0, f"it has {width} labels in words; pass ImageList(paths, labels) with one")
    found = [numbers.get(word) for word in words]
    if None in found:
        row = found.index(None)
        raise error(row, f"the label {words[row]!r} is not in `classes`")
    return np.array(found, np.int64), numbers.names
