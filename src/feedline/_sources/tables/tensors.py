"""Arrays that are already in memory, or mapped into it."""

import operator
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from feedline._data.frameworks import is_torch
from feedline._fields.schema import Schema
from feedline._fields.values import Undeclared
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.combining.concat import Concat
from feedline._sources.custom.items import Dataset
from feedline._sources.tables.as_images import AsImages
from feedline._sources.tables.tensor_columns import Column
from feedline._types import Ints


class TensorExample:
    """One example. NumPy's and PyTorch's functions take it in place of its `data`."""

    __slots__ = ("data",)

    def __init__(self, data: Any) -> None:
        self.data = data

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = np.asarray(self.data, dtype)
        return array.copy() if copy else array

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        def unwrap(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(unwrap, value))
            return sys.modules["torch"].as_tensor(value.data) if isinstance(value, cls) else value

        return function(
            *unwrap(args), **{name: unwrap(value) for name, value in (kwargs or {}).items()}
        )

    def __repr__(self) -> str:
        return f"TensorExample({self.data!r})"


class _InMemory(Source):
    # False, because a sampler supplies the indices: there is no end to signal and nothing to reset.
    is_stateful: ClassVar[bool] = False

    def size(self) -> int:
        """Returns the number of examples."""
        return len(self)

    @abstractmethod
    def get_batch(self, indices: Iterable[int]) -> Any: ...

    def map(self, transform: Callable[[Any], Any]) -> "MappedDataset":
        """Returns a lazy dataset that applies `transform`, such as `np.stack`, to each batch."""
        if not callable(transform):
            raise TypeError(f"transform must be a function, not {transform!r}")
        return MappedDataset(self, transform)


class TensorDataset(_InMemory):
    """Examples along the first axis of NumPy, PyTorch or DLPack arrays.

    An array is kept by reference, so later writes to it show. A list of arrays is stacked, and so
    copied. Several arguments are parallel columns, such as images and labels. The first can take
    transforms if it holds uint8 images.

    Args:
        names: the fields of a batch. By default "data", "label", "column2", "column3" and so on.
    """

    def __init__(self, *tensors: Any, names: Sequence[str] | None = None) -> None:
        if not tensors:
            raise TypeError("TensorDataset needs at least one tensor")
        self._columns = [Column(tensor) for tensor in tensors]
        if len(tensors) > 1 and len({len(column) for column in self._columns}) > 1:
            lengths = ", ".join(str(len(column)) for column in self._columns)
            raise ValueError(f"the tensors must agree in their first axis, but it is {lengths}")
        if names is None:
            usual = {0: "data", 1: "label"}
            names = [usual.get(at, f"column{at}") for at in range(len(tensors))]
        valid = not isinstance(names, str) and all(isinstance(name, str) for name in names)
        if not valid or not len(set(names) - {"indices", "pad"}) == len(names) == len(tensors):
            raise ValueError(
                f"names must be {len(tensors)} different names other than 'indices' and 'pad', "
                f"not {names!r}"
            )
        kinds = [Undeclared(collates=False, from_torch=is_torch(c.tensor)) for c in self._columns]
        self.schema = Schema(dict(zip(names, kinds, strict=True)))

    @property
    def _in_memory(self) -> bool:  # type: ignore[override]
        # A mapped file may have to wait for its disk.
        return not any(isinstance(column.tensor, np.memmap) for column in self._columns)

    @property
    def tensors(self) -> tuple[Any, ...]:
        """The arrays as they were given, or stacked."""
        return tuple(column.tensor for column in self._columns)

    @property
    def tensor(self) -> Any:
        """The only tensor. Setting it leaves earlier examples as they are."""
        self._require_one_tensor()
        return self._columns[0].tensor

    @tensor.setter
    def tensor(self, tensor: Any) -> None:
        self._require_one_tensor()
        self._columns = [Column(tensor)]

    @property
    def labels(self) -> Any:
        """The column named "label", or None."""
        if "label" not in self.schema:
            return None
        view = self._columns[self.schema.unpacked.index("label")].view
        return read_only(view.view()) if isinstance(view, np.ndarray) else view

    def __len__(self) -> int:
        return len(self._columns[0])

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        """Returns a tuple with each tensor's `[index]`, as in PyTorch."""
        return tuple(column.indexable[index] for column in self._columns)

    def __add__(self, other: Dataset) -> "ConcatDataset":
        """Returns this data set followed by another, without a copy, as in PyTorch."""
        return ConcatDataset([self, other])

    def __repr__(self) -> str:
        views = [column.view for column in self._columns]
        return f"<TensorDataset: {', '.join(f'{view.dtype}{list(view.shape)}' for view in views)}>"

    def get(self, index: int) -> Any:
        """Returns an example whose `data` is a view of the tensor, or one for each tensor."""
        if not 0 <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is outside a dataset of {len(self)} examples")
        examples = tuple(map(TensorExample, self[operator.index(index), ...]))
        return examples if len(examples) > 1 else examples[0]

    def get_batch(self, indices: Iterable[int]) -> list[Any]:
        """Returns the examples in the order asked for, not stacked."""
        return [self.get(index) for index in indices]

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        named = zip(self.schema.unpacked, self._columns, strict=True)
        return {name: column.gather(indices) for name, column in named}

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        first = self._columns[0].view
        return AsImages(self, tuple(first.shape[1:]), first.dtype) if images else self

    def _require_one_tensor(self) -> None:
        if len(self._columns) > 1:
            raise AttributeError(f"this dataset has {len(self._columns)} tensors; use `tensors`")


class ConcatDataset(Concat):
    """Data sets joined by `+`: a Concat whose items are those of its parts, as in PyTorch."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        super().__init__(datasets)
        self.datasets = list(datasets)
        self.cumulative_sizes: list[int] = self._starts[1:].tolist()

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is outside a dataset of {len(self)} examples")
        owner = int(self._owners(index := operator.index(index) % len(self)))
        return self.datasets[owner][index - int(self._starts[owner])]

    def __add__(self, other: Dataset) -> "ConcatDataset":
        return ConcatDataset([*self.datasets, other])


class MappedDataset(_InMemory):
    """A dataset that applies a function to each batch of another. `map` makes it.

    In a loader the transform must return a row for each example: an array or a list of examples,
    or a tuple of those with one for each column.
    """

    def __init__(self, dataset: _InMemory, transform: Callable[[Any], Any]) -> None:
        self._dataset = dataset
        self._transform = transform
        self.schema = dataset.schema

    def __len__(self) -> int:
        return len(self._dataset)

    def __repr__(self) -> str:
        return f"<{self._transform!r} of {self._dataset!r}>"

    def get_batch(self, indices: Iterable[int]) -> Any:
        """Returns the transform of these examples."""
        return self._transform(self._dataset.get_batch(indices))

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        result = self.get_batch(indices.tolist())
        if isinstance(result, list) and len(self.schema) > 1:
            result = tuple(map(list, zip(*result, strict=True)))
        columns = [
            Column(_unwrapped(part)) for part in (result if isinstance(result, tuple) else [result])
        ]
        if [len(column) for column in columns] != [len(indices)] * len(self.schema):
            raise ValueError(
                f"{self._transform!r} must return {len(self.schema)} arrays of {len(indices)} "
                f"rows, not of {[len(column) for column in columns]}"
            )
        rows = np.arange(len(indices))
        named = zip(self.schema, columns, strict=True)
        return {name: column.gather(rows) for name, column in named}


def _unwrapped(part: Any) -> Any:
    if not isinstance(part, list):
        return part
    return [item.data if isinstance(item, TensorExample) else item for item in part]
