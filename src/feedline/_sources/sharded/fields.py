"""What containers share: the `fields` argument, labels, and columns of decoded values."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._containers.batch import Batch
from feedline._containers.ragged import grouped, spans
from feedline._containers.tensor_batch import TensorBatch
from feedline._sources.base import read_only
from feedline._sources.labels import typed_labels
from feedline._types import Ints

_TAKEN = ("indices", "original_size", *dir(Batch))
_NUMBER, _VECTOR, _NAME = 1, 2, 3


def parse_fields(fields: Any) -> dict[str, list[str]]:
    """Each field's alternatives, the preferred first."""
    if not isinstance(fields, Mapping) or not all(
        isinstance(text, str) for pair in fields.items() for text in pair
    ):
        raise TypeError(f'fields must be like {{"image": "jpg;png"}}, not {fields!r}')
    if not fields:
        raise ValueError("fields is empty")
    for name in filter(is_taken, fields):
        raise ValueError(f"a field cannot be called {name!r}, which a Batch uses itself")
    return {name: [part.strip() for part in stored.split(";")] for name, stored in fields.items()}


def is_taken(name: str) -> bool:
    return name in _TAKEN


def unpacking(names: Collection[str]) -> tuple[str, ...]:
    for pair in (("image", "label"), ("data", "label")):
        if all(name in names for name in pair):
            return pair
    return tuple(names)


class Labels:
    """Numbers, vectors of numbers or class names: whichever most samples have.

    Attributes:
        classes: the sorted names, if the labels are names.
        unusable: the samples whose label is missing or of another kind.
    """

    def __init__(self, values: Sequence[Any], classes: Sequence[str] = ()) -> None:
        self.classes = list(classes)
        kinds = np.array(list(map(_kind, values)), np.int8)
        usual = int(np.bincount(kinds, minlength=2)[1:].argmax()) + 1
        # Where some samples have several labels, those with one have a vector of one.
        if usual != _NAME and _VECTOR in kinds:
            values = [[value] if _kind(value) == _NUMBER else value for value in values]
            usual = kinds[kinds == _NUMBER] = _VECTOR
        self.unusable = kinds != usual
        self._starts: Ints | None = None
        usable = [
            value for value, kind in zip(values, kinds.tolist(), strict=True) if kind == usual
        ]
        if usual == _NAME:
            self.classes = sorted(set(usable))
            usable = list(map({name: n for n, name in enumerate(self.classes)}.get, usable))
        if usual == _VECTOR and len(set(map(len, usable))) > 1:
            self._counts = np.zeros(len(values), np.int64)
            self._counts[~self.unusable] = list(map(len, usable))
            self._starts = self._counts.cumsum() - self._counts
            flat = np.array([number for vector in usable for number in vector])
            self._values = typed_labels(flat[:, None])[:, 0]
        else:
            typed = typed_labels(np.array(usable))
            self._values = np.full((len(values), *typed.shape[1:]), -1, typed.dtype)
            self._values[~self.unusable] = typed
        read_only(self._values)

    def all(self) -> Any:
        return self._values if self._starts is None else self[np.arange(len(self.unusable))]

    def __getitem__(self, indices: Ints) -> Any:
        if self._starts is None:
            return self._values[indices]
        counts = self._counts[indices]
        return grouped(self._values[spans(self._starts[indices], counts)], counts)

    def causes(self, indices: Ints) -> dict[int, str]:
        rows = self.unusable[indices].nonzero()[0].tolist()
        return dict.fromkeys(rows, "its label is missing, or is not of the same kind as the others")


def _kind(value: Any) -> int:
    if isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63):
        return _NUMBER
    if isinstance(value, list):
        return _VECTOR if all(_kind(item) == _NUMBER for item in value) else 0
    return _NAME if isinstance(value, str) else 0


def array_column(arrays: Sequence[NDArray[Any]], uniform: bool) -> Any:
    """`uniform` is a property of the whole source, so that all batches have the same type."""
    if uniform and len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    if len({array.ndim for array in arrays}) > 1 or arrays[0].ndim == 0:
        return list(arrays)
    shapes = np.array([array.shape for array in arrays], np.int64)
    return TensorBatch._from_packed(np.concatenate([array.ravel() for array in arrays]), shapes)
