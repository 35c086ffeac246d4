"""What YOLO and VOC have in common: images whose objects are in a small file for each."""

import functools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._data.ragged import grouped
from feedline._data.tensor_batch import TensorBatch
from feedline._errors import BadSamples, DataError, Location, PlacedCause
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.layouts.tree import spread
from feedline._types import Ints

# One image's objects, as columns with an entry for each.
Annotation = dict[str, Any]

_AT_ONCE = 1024


class Sidecars(Source):
    """A source of images, each with a file of its objects, called its sidecar.

    The files of a batch are parsed when it is read, so that a faulty one is a bad sample.

    Args:
        sidecars: each image's file, or "" if it has no objects.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    def __init__(self, images: Sequence[str], sidecars: Sequence[str], classes: list[str]) -> None:
        self._images, self._sidecars = FileNames(images), FileNames(sidecars)
        self._has_sidecar = np.array(list(map(bool, sidecars)))
        self.classes = classes

    @abstractmethod
    def _parse(self, data: bytes | None, file: str) -> Annotation:
        """One file's objects, with at least `labels`. Raises DataError.

        `data` is None for an image without a file.
        """

    def __len__(self) -> int:
        return len(self._images)

    def locate(self, index: int) -> Location:
        return Location(self._images[index])

    @functools.cached_property
    def keys(self) -> list[str]:
        """Each image's absolute path."""
        return self._images.tolist()

    @functools.cached_property
    def labels(self) -> TensorBatch:
        """The labels of each image's objects. An image whose file is faulty has none here."""
        workers, none = Workers(), np.empty(0, np.int64)
        return per_object(
            [
                none if isinstance(outcome, DataError) else outcome["labels"]
                for part in np.array_split(np.arange(len(self)), len(self) // _AT_ONCE + 1)
                for outcome in self._outcomes(part, workers)
            ]
        )

    def _annotations(self, indices: Ints, workers: Workers) -> list[Annotation]:
        """Each image's objects. Raises BadSamples."""
        outcomes = list(self._outcomes(indices, workers))
        faults = {row: each for row, each in enumerate(outcomes) if isinstance(each, DataError)}
        if faults:
            raise BadSamples({row: PlacedCause.of(fault) for row, fault in faults.items()})
        return [each for each in outcomes if not isinstance(each, DataError)]

    def _outcomes(self, indices: Ints, workers: Workers) -> Iterator[Annotation | DataError]:
        """Yields each image's objects, or the error in its file."""
        present = self._has_sidecar[indices]
        found = contents(self._sidecars, indices[present], workers)
        for index, is_present in zip(indices.tolist(), present.tolist(), strict=True):
            data = next(found) if is_present else None
            try:
                file = self._sidecars[index]
                yield data if isinstance(data, DataError) else self._parse(data, file)
            except DataError as error:
                yield error

    @property
    def _unannotated(self) -> int:
        """How many images have no file, and so no objects."""
        return int((~self._has_sidecar).sum())

    def _identity(self) -> Iterator[Any]:
        # Not the labels, for which every file would be read.
        yield from map(self._name_of, spread(range(len(self)), 256))
        yield self.classes

    def __repr__(self) -> str:
        classes = f" in {len(self.classes)} classes" if self.classes else ""
        return f"<{type(self).__name__}: {len(self):,} images{classes}>"


def contents(names: FileNames, indices: Ints, workers: Workers) -> Iterator[bytes | DataError]:
    """Each file's bytes, or why it cannot be read."""
    if len(indices):
        fetched = Fetched(Ranges.of_files(names, indices), workers)
        failures = fetched.failures()
        for row, index in enumerate(indices.tolist()):
            yield DataError(failures[row], names[index]) if row in failures else fetched.blobs[row]


def per_object(entries: Sequence[NDArray[Any]]) -> TensorBatch:
    """Joins an array for each image into the batch of a field with an entry for each object."""
    return grouped(np.concatenate(entries), np.array(list(map(len, entries))))
