"""Any object with `__len__` and `__getitem__`, as a source."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any, Protocol

import numpy as np

from feedline._codecs.stored import is_pillow
from feedline._errors import BadSamples, Location
from feedline._fields.collation import collate, detached
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.custom.locks import exclusive_access, is_thread_safe
from feedline._sources.custom.shapes import Declared, Inferred, has_image
from feedline._sources.custom.subclasses import Guarded, is_user_defined
from feedline._types import Ints

# Enough to keep the threads evenly busy. A task for each sample would cost more than a cheap one.
_TASKS_PER_BATCH = 16
_PROBED = 32


class Dataset(Protocol):
    """The protocol of a user's source, which is that of PyTorch's map-style data sets."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


class Items(Source):
    """A source whose samples are Python objects.

    Args:
        shape: finds the fields in a sample.
        first: the index of `items[0]`.
    """

    def __init__(self, items: Dataset, shape: Inferred | Declared, first: int = 0) -> None:
        self._items, self._count, self._first = items, len(items), first
        self._shape, self.schema = shape, shape.schema

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> Sequence[Any]:
        return range(self._first, self._first + self._count)

    @property
    def classes(self) -> list[str]:
        """The data set's own `classes`, if it has a list of names, as torchvision's do."""
        names = getattr(self._items, "classes", None)
        return names if isinstance(names, list) and all(isinstance(n, str) for n in names) else []

    @functools.cached_property
    def labels(self) -> Any:
        """The data set's own `labels` or `targets`. Without either, every sample is read."""
        for name in ("labels", "targets"):
            labels = getattr(self._items, name, None)
            if isinstance(labels, Sized) and len(labels) == len(self):
                return np.asarray(labels)
        if "label" not in self.schema:
            return None
        labels = [self._shape.fields(_item(self._items, at))["label"] for at in range(len(self))]
        return collate("label", labels, ragged=False)

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        wanted = indices.tolist()
        if is_thread_safe(self._items):
            samples = _in_parallel(self._get, wanted, workers)
        else:
            # The loader's lock too, since two data sets may share state, such as a global seed.
            with (
                exclusive_access(workers.shared),
                exclusive_access(self._items),
                workers.shared.timing("serial"),
            ):
                samples = _each(self._copied, wanted, workers)
            if any(map(self._has_lazy_pictures, samples)):
                samples = _in_parallel(self._plain, samples, workers)
        if failed := {row: e for row, e in enumerate(samples) if isinstance(e, Exception)}:
            causes = {row: f"{type(error).__name__}: {error}" for row, error in failed.items()}
            raise BadSamples(causes) from failed[min(failed)]
        return {
            name: kind._gathered([sample[name] for sample in samples])
            for name, kind in self.schema.items()
        }

    def _get(self, index: int) -> Any:
        sample = self._shape.fields(self._items[index - self._first])
        # What is not in a list or an array may be a buffer that the data set uses again.
        return self._plain(sample if type(self._items) in (list, tuple) else detached(sample))

    def _copied(self, index: int) -> Any:
        """A sample that shares nothing with the data set, which may go on to the next."""
        sample = detached(self._shape.fields(self._items[index - self._first]))
        return sample if self._has_lazy_pictures(sample) else self._plain(sample)

    def _plain(self, sample: Any) -> Any:
        """The sample with its media turned into file names, bytes or arrays."""
        for name in () if isinstance(sample, Exception) else self.schema._media:
            try:
                sample[name] = self.schema[name]._value(sample[name])
            except (TypeError, ValueError) as error:
                if len(self.schema._media) == 1:
                    raise
                raise ValueError(f"its field {name!r} is wrong: {error}") from error
        return sample

    def _has_lazy_pictures(self, sample: Any) -> bool:
        """Whether its Pillow images are only opened, so that any thread may load them."""
        pictures = [] if isinstance(sample, Exception) else map(sample.get, self.schema.pictures)
        images = list(filter(is_pillow, pictures))
        return bool(images) and all(getattr(i, n, "") for i in images for n in ("filename", "fp"))

    def locate(self, index: int) -> Location:
        # Asking a user's object again could be slow, or fail. A list is safe.
        if isinstance(self._items, list) and self.schema._media:
            with contextlib.suppress(LookupError, ValueError):
                path = self._shape.fields(self._items[index - self._first])[self.schema._media[0]]
                if isinstance(path, str | os.PathLike):
                    return Location(path)
        return Location(record=index)

    def _identity(self) -> Iterator[Any]:
        # Not the samples: the user's code may augment them at random.
        yield type(self._items).__name__

    def _digest(self, index: int) -> str:
        return ""

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        if not images or self.schema.pictures or isinstance(self._shape, Declared):
            return self
        return Items(self._items, Inferred.of(first_item(self._items), images=True))

    def _origins(self) -> dict[str, tuple[str | int, ...]]:
        return dict(self._shape.origins)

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


def _item(items: Dataset, index: int) -> Any:
    with exclusive_access(items):
        return items[index]


def as_source(name: str, given: Any) -> Source:
    """Wraps the argument `name` so that a loader can read it, unless it is one of our sources."""
    if isinstance(given, Source):
        return Guarded(given) if is_user_defined(given) else given
    require_dataset(name, given)
    first = first_item(given)
    return Items(given, Inferred.of(first, has_image(first)))


def require_dataset(name: str, given: Any) -> None:
    """Raises unless the argument `name` has a length, can be indexed, and is not empty."""
    indexed = hasattr(type(given), "__len__") and hasattr(type(given), "__getitem__")
    if not indexed or isinstance(given, str | bytes):
        raise TypeError(
            f"{name} must be a source such as fl.ImageFolder(path), or have __len__ and "
            f"__getitem__, not {given!r}"
        )
    if not len(given):
        raise ValueError(f"{name} has no samples")


def first_item(items: Dataset) -> Any:
    """The first sample that can be read. If none of the first few can, their error is raised."""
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
