"""What folders and lists of images have in common: one file for each sample."""

import functools
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from feedline._errors import Location
from feedline._fields.image import Image
from feedline._fields.schema import Schema
from feedline._fields.values import Label
from feedline._runtime.ranges import FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.folder_listing import IMAGES
from feedline._types import Ints

LABELLED_IMAGES = Schema({"image": Image(), "label": Label()})


class ImageFiles(Source):
    """A source with one image file and one label for each sample.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    schema = LABELLED_IMAGES
    _medium = IMAGES

    def __init__(self, names: FileNames, labels: NDArray[Any], classes: list[str]) -> None:
        self._names = names
        self._labels = read_only(labels)
        self.classes = classes

    def __len__(self) -> int:
        return len(self._names)

    @functools.cached_property
    def keys(self) -> list[str]:
        """Each image's absolute path."""
        return self._names.tolist()

    @property
    def labels(self) -> Any:
        return self._labels

    @property
    def class_to_idx(self) -> dict[str, int]:
        """Each class's label."""
        return {name: label for label, name in enumerate(self.classes)}

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {"image": Ranges.of_files(self._names, indices), "label": self._labels[indices]}

    def locate(self, index: int) -> Location:
        return Location(self._names[index])

    def __repr__(self) -> str:
        classes = f" in {len(self.classes)} classes" if self.classes else ""
        return f"<{type(self).__name__}: {len(self):,} {self._medium.noun}s{classes}>"


class ClassNumbers:
    """Looks names up in a list of classes, however their accents are encoded."""

    def __init__(self, classes: Iterable[str] | Mapping[str, int]) -> None:
        if isinstance(classes, Mapping):
            if sorted(classes.values()) != list(range(len(classes))):
                raise ValueError("a mapping of classes must number them 0, 1, 2 and so on")
            classes = sorted(classes, key=classes.__getitem__)
        if isinstance(classes, set | frozenset):
            raise TypeError("classes must have an order, and a set has none; pass sorted(classes)")
        self.names = list(classes)
        if isinstance(classes, str) or not all(isinstance(name, str) for name in self.names):
            raise TypeError(f"classes must be a list of names, not {classes!r}")
        self._numbers = {composed(name): number for number, name in enumerate(self.names)}
        if len(self._numbers) != len(self.names):
            raise ValueError("classes names a class twice")

    def get(self, name: str) -> int | None:
        """The label of the class with this name, or None."""
        return self._numbers.get(composed(name))


def composed(name: str) -> str:
    """The name in Unicode's NFC form, since macOS and Linux encode accents differently."""
    return unicodedata.normalize("NFC", name)
