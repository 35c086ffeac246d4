"""The arrays that batches hold. They compare and hand over their values, and do no arithmetic."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray as NumPyArray

from feedline._interface.engine import BufferPool
from feedline._interface.formats import SparseRows
from feedline.compat.mxnet._comparisons import Comparable, Comparison, compare

__all__ = ["CSRNDArray", "NDArray", "array"]

_FRESH_MEMORY = BufferPool()


class NDArray(Comparable):
    """A dense array in host memory. `np.asarray` and DLPack share that memory."""

    __slots__ = ("_copies", "_values")
    stype = "default"

    def __init__(self, values: NumPyArray[Any], copies: BufferPool = _FRESH_MEMORY) -> None:
        self._values = values
        self._copies = copies

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    @property
    def dtype(self) -> Any:
        """A type such as `np.float32`, as in MXNet."""
        return self._values.dtype.type

    @property
    def ndim(self) -> int:
        return self._values.ndim

    @property
    def size(self) -> int:
        return self._values.size

    def asnumpy(self) -> NumPyArray[Any]:
        """A copy, as in MXNet."""
        values = self._values
        if self._copies is _FRESH_MEMORY:
            return values.copy()
        copy = self._copies.take(values.nbytes).view(values.dtype).reshape(values.shape)
        copy[...] = values
        return copy

    def asscalar(self) -> Any:
        """The one value of an array of size 1."""
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not a scalar")
        return self._values.flat[0]

    def astype(self, dtype: Any, copy: bool = True) -> "NDArray":
        return NDArray(self._values.astype(dtype, copy=copy))

    def copy(self) -> "NDArray":
        return NDArray(self._values.copy())

    def wait_to_read(self) -> None:
        """Returns at once: a batch is complete when it is delivered."""

    def to_dlpack_for_read(self) -> Any:
        """A DLPack capsule that shares the memory."""
        return self._values.__dlpack__()

    to_dlpack_for_write = to_dlpack_for_read

    def __dlpack__(self, **options: Any) -> Any:
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._values.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumPyArray[Any]:
        return np.array(self._values, dtype) if copy else np.asarray(self._values, dtype)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, key: Any) -> "NDArray":
        """A single value has the shape (1,), as in MXNet."""
        parts = key if isinstance(key, tuple) else (key,)
        # An NDArray of any type holds positions, also one that a comparison has made.
        key = tuple(p._values.astype(np.int64) if isinstance(p, NDArray) else p for p in parts)
        return NDArray(np.atleast_1d(self._values[key]))

    def _dense(self) -> NumPyArray[Any]:
        return self._values

    def _compared(self, comparison: Comparison, other: Any) -> "NDArray":
        return NDArray(compare(comparison, self._values, other))

    def __repr__(self) -> str:
        return f"\n{self._values}\n<NDArray {'x'.join(map(str, self.shape))} @cpu(0)>"


class CSRNDArray(Comparable):
    """A matrix of compressed sparse rows."""

    __slots__ = ("_rows",)
    stype = "csr"
    ndim = 2

    def __init__(self, rows: SparseRows) -> None:
        self._rows = rows

    @property
    def data(self) -> NDArray:
        """The stored values."""
        return NDArray(self._rows.values)

    @property
    def indices(self) -> NDArray:
        """The column of each stored value."""
        return NDArray(self._rows.indices)

    @property
    def indptr(self) -> NDArray:
        """Where each row starts among the stored values, and where the last one ends."""
        return NDArray(self._rows.indptr)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), self._rows.width

    @property
    def dtype(self) -> Any:
        return self._rows.values.dtype.type

    def asnumpy(self) -> NumPyArray[Any]:
        """The dense matrix."""
        return self._rows.to_dense()

    def asscipy(self) -> Any:
        """A copy, as a SciPy matrix."""
        return self._rows.to_scipy().copy()

    def wait_to_read(self) -> None:
        """Returns at once: a batch is complete when it is delivered."""

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, key: int | slice) -> "CSRNDArray":
        rows = range(len(self))[key]
        if isinstance(rows, int):
            rows = range(rows, rows + 1)
        if rows.step != 1:
            raise ValueError(f"sparse rows are sliced without a step, not by {key}")
        whole = self._rows
        indptr = whole.indptr[rows.start : rows.start + len(rows) + 1]
        entries = slice(indptr[0], indptr[-1])
        return CSRNDArray(
            SparseRows(
                whole.values[entries], whole.indices[entries], indptr - indptr[0], whole.width
            )
        )

    def _dense(self) -> NumPyArray[Any]:
        return self._rows.to_dense()

    def _compared(self, comparison: Comparison, other: Any) -> "NDArray | CSRNDArray":
        """Sparse, if the values that are not stored give 0."""
        rows = self._rows
        if isinstance(other, Comparable) or compare(comparison, np.zeros(1, self.dtype), other)[0]:
            return NDArray(compare(comparison, self._dense(), other))
        return CSRNDArray(dataclasses.replace(rows, values=compare(comparison, rows.values, other)))

    def __repr__(self) -> str:
        return f"\n<CSRNDArray {'x'.join(map(str, self.shape))} @cpu(0)>"


def array(source_array: Any, dtype: Any = None) -> NDArray:
    """A copy, for iterators of your own. It is float32 unless the source is an NDArray."""
    if dtype is None:
        dtype = source_array.dtype if isinstance(source_array, NDArray) else np.float32
    return NDArray(np.array(source_array, dtype, ndmin=1))
