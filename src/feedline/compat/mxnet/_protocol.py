"""The base class of MXNet's iterators, and the batches and descriptions that they give."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np


class _NameAndShape(NamedTuple):
    name: str
    shape: tuple[int, ...]


class DataDesc(_NameAndShape):
    """Describes one array of a batch. It is the pair (name, shape), with `dtype` and `layout`."""

    dtype: Any
    layout: str | None

    def __new__(
        cls, name: str, shape: tuple[int, ...], dtype: Any = np.float32, layout: str | None = "NCHW"
    ) -> Self:
        self = super().__new__(cls, name, shape)
        self.dtype, self.layout = dtype, layout
        return self

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Returns the position of N in a layout: 0 for None, and -1 if it has none."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(
        shapes: Iterable[tuple[str, tuple[int, ...]]],
        types: Iterable[tuple[str, Any]] | None = None,
    ) -> "list[DataDesc]":
        """Makes descriptions from pairs of name and shape, and pairs of name and type."""
        if types is None:
            return [DataDesc(name, shape) for name, shape in shapes]
        dtypes = dict(types)
        return [DataDesc(name, shape, dtypes[name]) for name, shape in shapes]


class DataBatch:
    """One batch: lists of data and label arrays, whose last `pad` rows are padding."""

    def __init__(
        self,
        data: Sequence[Any] | None,
        label: Sequence[Any] | None = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Sequence[DataDesc] | None = None,
        provide_label: Sequence[DataDesc] | None = None,
    ) -> None:
        self.data: Any = data
        self.label: Any = label
        self.pad = pad
        self.index = index
        self.bucket_key = bucket_key
        self.provide_data = provide_data
        self.provide_label = provide_label

    def __str__(self) -> str:
        data, label = (
            arrays and [array.shape for array in arrays] for arrays in (self.data, self.label)
        )
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """The base of all iterators. A subclass has `next`, or `iter_next` and the `get` methods."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def next(self) -> DataBatch:
        """Returns the next batch. Raises StopIteration from the end of an epoch until `reset`."""
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def reset(self) -> None:
        """Starts the next epoch."""

    def iter_next(self) -> bool:
        """Moves to the next batch, and returns whether there is one."""
        return False

    def getdata(self) -> Any:
        """Returns the data of the current batch."""
        return None

    def getlabel(self) -> Any:
        """Returns the labels of the current batch."""
        return None

    def getindex(self) -> Any:
        """Returns the ids of the current batch's rows."""
        return None

    def getpad(self) -> int | None:
        """Returns the number of padding rows at the end of the current batch."""
        return None
