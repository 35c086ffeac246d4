"""Any object with `__len__` and `__getitem__`, as a source."""

import copy
import functools
import os
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any, Protocol, Self

import numpy as np

from feedline._errors import BadSamples, DataError
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples, Source
from feedline._sources.custom.collation import collate, detached, named
from feedline._sources.custom.turns import is_thread_safe, turn_at
from feedline._sources.image_files import IMAGE_EXTENSIONS
from feedline._sources.pictures import Pictures, as_picture, is_pillow
from feedline._types import Ints

# Enough to keep the threads evenly busy. A task for each sample would cost more than a cheap one.
_TASKS_PER_BATCH = 16
_PROBED = 32


class Dataset(Protocol):
    """The protocol of a user's source, which is that of PyTorch's map-style data sets."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


class Items(Source):
    """Samples that are Python objects, all with the fields `names`."""

    def __init__(self, items: Dataset, names: Sequence[str], images: bool, first: int = 0) -> None:
        """`first` is the index of `items[0]`."""
        self._items = items
        self._count = len(items)
        self._first = first
        self._names = self._unpacked = tuple(names)
        self._has_images = images
        self._ragged = False

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> Sequence[Any]:
        return range(self._first, self._first + self._count)

    @property
    def classes(self) -> list[str]:
        """The object's own, if it has a list of names, as torchvision's data sets do."""
        names = getattr(self._items, "classes", None)
        return names if isinstance(names, list) and all(isinstance(n, str) for n in names) else []

    @functools.cached_property
    def labels(self) -> Any:
        """The object's own `labels` or `targets`. Without either, every sample is read."""
        for name in ("labels", "targets"):
            labels = getattr(self._items, name, None)
            if isinstance(labels, Sized) and len(labels) == len(self):
                return np.asarray(labels)
        if "label" not in self._names:
            return None
        labels = [self._named(_item(self._items, index))["label"] for index in range(len(self))]
        return collate("label", labels, ragged=False)

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        wanted = indices.tolist()
        if is_thread_safe(self._items):
            samples = _in_parallel(lambda index: self._checked(self._get(index)), wanted, workers)
        else:
            # The loader's turn too, since two data sets may share state, such as a global seed.
            with turn_at(workers.shared), turn_at(self._items), workers.shared.timing("serial"):
                samples = _each(self._copied, wanted, workers)
            if self._has_images and any(is_pillow(_image_of(sample)) for sample in samples):
                samples = _in_parallel(_decoded, samples, workers)
        if failed := {row: e for row, e in enumerate(samples) if isinstance(e, Exception)}:
            causes = {row: f"{type(error).__name__}: {error}" for row, error in failed.items()}
            raise BadSamples(causes) from failed[min(failed)]
        columns = {name: [sample[name] for sample in samples] for name in self._names}
        images = Pictures(columns.pop("image")) if self._has_images else None
        fields = {name: collate(name, values, self._ragged) for name, values in columns.items()}
        return Samples(images, fields)

    def _get(self, index: int) -> dict[str, Any]:
        sample = self._named(self._items[index - self._first])
        if sample.keys() != set(self._names):
            raise ValueError(f"it has the fields {list(sample)}, not {list(self._names)}")
        return sample

    def _checked(self, sample: dict[str, Any]) -> dict[str, Any]:
        if self._has_images:
            sample["image"] = as_picture(sample["image"])
        return sample

    def _copied(self, index: int) -> dict[str, Any]:
        """A sample that shares nothing with the data set, which may go on to the next."""
        sample = detached(self._get(index))
        image = sample.get("image")
        # Pillow has only opened such an image, from a file of its own, so any thread may decode it.
        is_lazy = is_pillow(image) and all(getattr(image, name, "") for name in ("filename", "fp"))
        return sample if is_lazy else self._checked(sample)

    def _named(self, item: Any) -> dict[str, Any]:
        return named(item, self._has_images)

    def _error(self, index: int, cause: str) -> DataError:
        # Asking a user's object again could be slow, or fail. A list is safe.
        item = self._items[index - self._first] if isinstance(self._items, list) else ()
        path = self._named(item).get("image") if self._has_images else None
        if isinstance(path, str | os.PathLike):
            return DataError(cause, path, index=index)
        return DataError(cause, record=index, index=index)

    def _identity(self) -> Iterator[Any]:
        # Not the samples: the user's code may augment them at random.
        yield type(self._items).__name__

    def _digest(self, index: int) -> str:
        return ""

    def _for_images(self) -> Source:
        if self._has_images or not len(self):
            return self
        sample = named(_first_item(self._items), images=True)
        if "image" not in sample:
            raise ValueError(
                f'transforms need a field "image", and the samples have {list(sample)}'
            )
        return Items(self._items, list(sample), images=True)

    def _for_ragged(self) -> Self:
        ragged = copy.copy(self)
        ragged._ragged = True
        return ragged

    def __repr__(self) -> str:
        return f"<{type(self._items).__name__}: {len(self):,} samples>"


def _in_parallel(function: Callable[[Any], Any], values: list[Any], workers: Workers) -> list[Any]:
    size = -(-len(values) // _TASKS_PER_BATCH)
    tasks = [
        workers.samples.submit(_each, function, values[start : start + size], workers)
        for start in range(0, len(values), size)
    ]
    return [result for task in tasks for result in task.result()]


def _each(function: Callable[[Any], Any], values: list[Any], workers: Workers) -> list[Any]:
    """For each value, the function's result or what it raised."""
    results = []
    with workers.shared.timing("reading"):
        for value in values:
            workers.require_running()
            try:
                results.append(function(value))
            except Exception as error:
                results.append(error)
    return results


def _image_of(sample: Any) -> Any:
    return None if isinstance(sample, Exception) else sample["image"]


def _decoded(sample: Any) -> Any:
    return (
        sample | {"image": as_picture(image)} if is_pillow(image := _image_of(sample)) else sample
    )


def _item(items: Dataset, index: int) -> Any:
    with turn_at(items):
        return items[index]


def as_source(name: str, given: Any) -> Source:
    if isinstance(given, Source):
        return given
    indexed = hasattr(type(given), "__len__") and hasattr(type(given), "__getitem__")
    if not indexed or isinstance(given, str | bytes):
        raise TypeError(
            f"{name} must be a source such as fl.ImageFolder(path), or have __len__ and "
            f"__getitem__, not {given!r}"
        )
    if not len(given):
        raise ValueError(f"{name} has no samples")
    first = _first_item(given)
    images = _is_image(named(first, images=True).get("image"))
    return Items(given, list(named(first, images)), images)


def _first_item(items: Dataset) -> Any:
    """The first that can be read. If none can, the fault is in the user's code."""
    errors = []
    for index in range(min(len(items), _PROBED)):
        try:
            return _item(items, index)
        except Exception as error:
            errors.append(error)
    errors[0].add_note(
        f"a source must give a sample for each position from 0, but this {type(items).__name__} "
        f"fails for all of the first {len(errors)}; for columns of arrays use fl.TensorDataset"
    )
    raise errors[0]


def _is_image(value: Any) -> bool:
    """Arrays count only when there are transforms."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value).lower().endswith(IMAGE_EXTENSIONS)
    return isinstance(value, bytes | bytearray | memoryview) or is_pillow(value)
