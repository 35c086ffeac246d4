"""NDArrayIter, which cuts batches from arrays in memory."""

import math
import sys
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from feedline._interface.engine import BufferPool
from feedline._interface.support import Ints, _checks
from feedline.compat.mxnet._failures import as_mxnet_errors
from feedline.compat.mxnet._protocol import DataDesc, DataIter
from feedline.compat.mxnet.base import MXNetError
from feedline.compat.mxnet.ndarray import CSRNDArray, NDArray, array

LastBatch: TypeAlias = Literal["pad", "discard", "roll_over"]
LAST_BATCH_HANDLES: tuple[LastBatch, ...] = ("pad", "discard", "roll_over")

_NO_ROWS = np.empty(0, np.int64)


class NDArrayIter(DataIter):
    """Delivers batches of arrays that are in memory, or in an HDF5 file.

    Args:
        data, label: an array, or a list or dictionary of them. As in MXNet, those that are neither
            NDArrays nor sparse become float32, and all are sorted by name.
        shuffle: a new order for each epoch, from NumPy's global random state.
        last_batch_handle: "pad" fills the last batch from the start of the epoch, "discard" leaves
            it out, and "roll_over" begins the next epoch with its rows. Sparse data needs
            "discard".
        layout: its N marks the axis of the samples.

    Attributes:
        data, label: pairs of name and array, in their stored order.
        idx: the last permutation. In the first epoch it is the order of the samples.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: LastBatch = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        self.data, self.label = _named(data, data_name), _named(label, label_name)
        self.data_list = [each for _, each in self.data + self.label]
        self.num_source = len(self.data_list)
        self.shuffle, self.layout = shuffle, layout
        with as_mxnet_errors("NDArrayIter"):
            super().__init__(_checks.integer("batch_size", batch_size, 1))
            _checks.choice("last_batch_handle", last_batch_handle, LAST_BATCH_HANDLES)
            self.num_data = self._count_samples()
        if last_batch_handle != "discard" and CSRNDArray in map(type, self.data_list):
            raise NotImplementedError('sparse data needs last_batch_handle="discard", as in MXNet')
        self.last_batch_handle = last_batch_handle
        self.idx, self._order = np.arange(self.num_data), np.arange(self.num_data)
        self._buffers = BufferPool(keep=2 * self.num_source)
        self._left: Ints = _NO_ROWS
        self.reset()

    @property
    def provide_data(self) -> list[DataDesc]:
        """The name, shape and type of each array in a batch's data."""
        return [self._described(*pair) for pair in self.data]

    @property
    def provide_label(self) -> list[DataDesc]:
        """The name, shape and type of each array in a batch's label."""
        return [self._described(*pair) for pair in self.label]

    def reset(self) -> None:
        """Starts the next epoch, with the rows that "roll_over" has left."""
        if self.shuffle:
            # MXNet shuffles both again, so these steps give its order for a seed.
            np.random.shuffle(self.idx)  # noqa: NPY002
            self._order = self._order[self.idx]
        self._carried: Ints = self._left
        self._left, self._rows = _NO_ROWS, _NO_ROWS
        self.cursor = -self.batch_size - len(self._carried)

    def hard_reset(self) -> None:
        """Starts the next epoch, and forgets the rows that "roll_over" has left."""
        self._left = _NO_ROWS
        self.reset()

    def iter_next(self) -> bool:
        start, size = self.cursor + self.batch_size, self.batch_size
        if start >= self.num_data:
            return False
        rows = self._order[max(start, 0) : start + size]
        if start < 0:
            rows = np.concatenate([self._carried, rows])
        if missing := size - len(rows):
            if self.last_batch_handle != "pad":
                self._left = rows if self.last_batch_handle == "roll_over" else _NO_ROWS
                return False
            rows = np.concatenate([rows, np.resize(self._order[:missing], missing)])
        self.cursor, self._rows = start, rows
        return True

    def getdata(self) -> list[Any]:
        return [self._gathered(each) for _, each in self.data]

    def getlabel(self) -> list[Any]:
        return [self._gathered(each) for _, each in self.label]

    def getpad(self) -> int:
        """Returns the number of padding rows, or with "roll_over" of those from the last epoch."""
        return max(self.cursor + self.batch_size - self.num_data, -self.cursor, 0)

    def _count_samples(self) -> int:
        if not self.data:
            raise ValueError("data must hold at least one array")
        if "N" not in self.layout:
            raise ValueError(f"layout must have an N for the samples, but is {self.layout!r}")
        counts = [(name, each.shape[self._axis_of(each)]) for name, each in self.data + self.label]
        if len({count for _, count in counts}) > 1:
            listed = ", ".join(f"{name} has {count:,}" for name, count in counts)
            raise ValueError(f"all arrays must have as many samples, but {listed}")
        return int(counts[0][1])

    def _axis_of(self, source: Any) -> int:
        axis = self.layout.find("N")
        if axis and isinstance(source, CSRNDArray):
            raise ValueError(
                f"the samples of sparse data are its rows, but layout is {self.layout}"
            )
        return axis if axis < len(source.shape) else 0

    def _batch_shape(self, source: Any) -> tuple[int, ...]:
        axis, shape = self._axis_of(source), source.shape
        return (*shape[:axis], self.batch_size, *shape[axis + 1 :])

    def _described(self, name: str, source: Any) -> DataDesc:
        dtype = np.float32 if _is_hdf5(source) else source.dtype
        return DataDesc(name, self._batch_shape(source), dtype, self.layout)

    def _gathered(self, source: Any) -> Any:
        if not len(rows := self._rows):
            raise MXNetError("there is no current batch; call iter_next() or next() first")
        if isinstance(source, CSRNDArray):
            return CSRNDArray(source._rows.take(rows))
        axis = self._axis_of(source)
        if not isinstance(source, NDArray):
            # HDF5 reads only rising positions.
            rising, places = np.unique(rows, return_inverse=True)
            return array(source[(*[slice(None)] * axis, rising)].take(places, axis))
        values, shape = source._values, self._batch_shape(source)
        out = self._buffers.take(math.prod(shape) * values.itemsize).view(values.dtype)
        # In its default mode, take would go through a temporary copy.
        return NDArray(values.take(rows, axis, out.reshape(shape), "clip"), self._buffers)


def _named(given: Any, name: str) -> list[tuple[str, Any]]:
    """Returns the arrays of an argument, sorted by their names."""
    if not isinstance(given, Mapping):
        arrays = [] if given is None else given if isinstance(given, list) else [given]
        given = {name if len(arrays) == 1 else f"_{n}_{name}": a for n, a in enumerate(arrays)}
        if not all(isinstance(each, list) or getattr(each, "shape", ()) for each in arrays):
            raise TypeError(f"{name} must be an array, or a list or dictionary of arrays")
    return [(key, _as_source(given[key])) for key in sorted(given)]


def _as_source(value: Any) -> Any:
    return value if isinstance(value, NDArray | CSRNDArray) or _is_hdf5(value) else array(value)


def _is_hdf5(value: Any) -> bool:
    return "h5py" in sys.modules and isinstance(value, sys.modules["h5py"].Dataset)
