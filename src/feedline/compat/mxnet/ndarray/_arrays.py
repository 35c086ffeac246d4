"""MXNet's dense and sparse arrays, with the operations that data code uses."""

import dataclasses
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray as NumPyArray

from feedline._interface.engine import BufferPool
from feedline._interface.formats import SparseRows
from feedline.compat.mxnet._absent import WITH_NUMPY, refusing
from feedline.compat.mxnet.base import MXNetError
from feedline.compat.mxnet.context import Context, require_host
from feedline.compat.mxnet.ndarray import _arithmetic
from feedline.compat.mxnet.ndarray._arithmetic import Operation, combine
from feedline.compat.mxnet.ndarray._base import NUMBERS, BaseArray

Axes = int | tuple[int, ...] | list[int] | None
Bounds = Sequence[int | None]

_FRESH_MEMORY = BufferPool()
_refuse = refusing("NDArray", {}, WITH_NUMPY)


def _operators(operation: Operation) -> tuple[Operation, Operation, Operation]:
    """Returns the plain, the reflected and the in-place method for an operation."""

    def plain(self: "NDArray", other: Any) -> Any:
        return elementwise(operation, self, other)

    def reflected(self: "NDArray", other: Any) -> Any:
        return elementwise(operation, other, self)

    def in_place(self: "NDArray", other: Any) -> Any:
        return delivered(elementwise(operation, self, other), self)

    return plain, reflected, in_place


def _reduction(function: Callable[..., Any]) -> Callable[..., "NDArray"]:
    def reduce(
        self: "NDArray", axis: Axes = None, keepdims: bool = False, exclude: bool = False
    ) -> "NDArray":
        """Reduces the given axes, or with `exclude` all others. The result keeps the type."""
        axes = [each + self.ndim * (each < 0) for each in np.ravel(() if axis is None else axis)]
        if exclude or not axes:
            axes = [each for each in range(self.ndim) if each not in axes]
        return self._like(function(self._values, tuple(axes), keepdims=bool(keepdims)))

    return reduce


def _position(function: Callable[..., Any]) -> Callable[..., "NDArray"]:
    def position(self: "NDArray", axis: int | None = None, keepdims: bool = False) -> "NDArray":
        """Returns the position of the extreme value, in the array's own type."""
        return self._like(function(self._values, axis, keepdims=bool(keepdims)))

    return position


def _unary(function: Callable[..., Any]) -> Callable[["NDArray"], "NDArray"]:
    def apply(self: "NDArray") -> "NDArray":
        """Applies the function of this name to each value. The result keeps the type."""
        with np.errstate(all="ignore"):
            return self._like(function(self._values))

    return apply


class NDArray(BaseArray):
    """A dense array in host memory. `np.asarray` and DLPack share that memory.

    As in MXNet, `reshape` and contiguous slices are views, and all other results are copies.
    """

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
        """The type of the values, such as `np.float32`."""
        return self._values.dtype.type

    @property
    def T(self) -> "NDArray":
        """A copy with the axes in reverse order."""
        return self.transpose()

    def asnumpy(self) -> NumPyArray[Any]:
        """Returns a copy, as a NumPy array."""
        values = self._values
        if self._copies is _FRESH_MEMORY:
            return values.copy()
        copy = self._copies.take(values.nbytes).view(values.dtype).reshape(values.shape)
        copy[...] = values
        return copy

    def asscalar(self) -> Any:
        """Returns the one value of an array of size 1."""
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not a scalar")
        return self._values.flat[0]

    def astype(self, dtype: Any, copy: bool = True) -> "NDArray":
        """Returns the values in another type. Integers are truncated, and wrap around."""
        return NDArray(self._values.astype(dtype, copy=copy))

    def copy(self) -> "NDArray":
        """Returns an array with the same values in memory of its own."""
        return NDArray(self._values.copy())

    def detach(self) -> "NDArray":
        """Returns a view, since there are no gradients to cut off."""
        return NDArray(self._values)

    def copyto(self, other: "NDArray | Context") -> "NDArray":
        """Copies the values into another array, or into a new one on a context."""
        if isinstance(other, NDArray):
            return delivered(self, other)
        require_host(other)
        return self.copy()

    def tostype(self, stype: str) -> "NDArray | CSRNDArray":
        """Returns a copy that is stored as "default", which is dense, or as "csr"."""
        if stype not in ("default", "csr"):
            raise NotImplementedError(f'feedline has no storage type {stype!r}; use "csr"')
        if stype == "default":
            return self.copy()
        if self.ndim != 2:
            raise MXNetError(f"only a matrix can be sparse, not an array of shape {self.shape}")
        rows, columns = self._values.nonzero()
        counts, values = np.bincount(rows, minlength=len(self)), self._values[rows, columns]
        return CSRNDArray(SparseRows.of_counts(values, columns.copy(), counts, self.shape[1]))

    def to_dlpack_for_read(self) -> Any:
        """Returns a DLPack capsule that shares the memory."""
        return self._values.__dlpack__()

    to_dlpack_for_write = to_dlpack_for_read

    def reshape(self, *sizes: Any, shape: Any = None, reverse: bool = False) -> "NDArray":
        """Returns a view of another shape, which may have MXNet's special sizes from 0 to -4."""
        wanted = np.ravel(sizes if shape is None else shape).tolist()
        return NDArray(self._values.reshape(_arithmetic.new_shape(self.shape, wanted, reverse)))

    def flatten(self) -> "NDArray":
        """Returns a matrix with a row for each entry of the first axis."""
        return self._like(self._values.reshape(len(self), -1))

    def transpose(self, axes: Axes = None) -> "NDArray":
        """Returns the array with its axes in the given order, by default reversed."""
        return self._like(self._values.transpose(axes or None))

    def swapaxes(self, dim1: int = 0, dim2: int = 0) -> "NDArray":
        """Returns the array with two axes exchanged."""
        return self._like(self._values.swapaxes(dim1, dim2))

    def expand_dims(self, axis: int) -> "NDArray":
        """Returns the array with a new axis of length 1."""
        return self._like(np.expand_dims(self._values, axis))

    def squeeze(self, axis: Axes = None) -> "NDArray":
        """Returns the array without its axes of length 1, but with at least one axis."""
        return self._like(self._values.squeeze(None if axis is None else tuple(np.ravel(axis))))

    def flip(self, axis: int | tuple[int, ...]) -> "NDArray":
        """Returns the array with the order along some axes reversed."""
        return self._like(np.flip(self._values, axis))

    def slice(self, begin: Bounds, end: Bounds, step: Bounds = ()) -> "NDArray":
        """Returns a copy of a part of the first axes."""
        ranges = zip(begin, end, step or [None] * len(begin), strict=True)
        return self._like(self._values[tuple(slice(*each) for each in ranges)])

    def slice_axis(self, axis: int, begin: int, end: int | None) -> "NDArray":
        """Returns a part of one axis, which must lie within it."""
        if max(abs(begin), abs(end or 0)) > self.shape[axis]:
            raise MXNetError(f"{begin} to {end} is outside axis {axis} of the shape {self.shape}")
        return self._like(self._values[(*[slice(None)] * (axis % self.ndim), slice(begin, end))])

    def take(self, indices: "NDArray", axis: int = 0, mode: Any = "clip") -> "NDArray":
        """Returns the entries at some positions of an axis."""
        return self._like(self._values.take(np.asarray(indices, np.int64), axis, mode=mode))

    def tile(self, reps: int | tuple[int, ...]) -> "NDArray":
        """Returns the whole array several times along each axis."""
        return self._like(np.tile(self._values, reps))

    def repeat(self, repeats: int, axis: int | None = None) -> "NDArray":
        """Returns each entry several times."""
        return self._like(self._values.repeat(repeats, axis))

    def broadcast_to(self, shape: tuple[int, ...]) -> "NDArray":
        """Returns the array with its axes of length 1 stretched. A size of 0 keeps an axis."""
        own = (1,) * (len(shape) - self.ndim) + self.shape
        sizes = [size or kept for size, kept in zip(shape, own, strict=True)]
        return self._like(np.broadcast_to(self._values, sizes))

    def split(self, num_outputs: int, axis: int = 1, squeeze_axis: bool = False) -> Any:
        """Returns a list of equal parts along an axis, or the part itself if there is one."""
        parts = np.split(self._values, num_outputs, axis)
        arrays = [self._like(part.squeeze(axis) if squeeze_axis else part) for part in parts]
        return arrays if num_outputs > 1 else arrays[0]

    def clip(self, a_min: float, a_max: float) -> "NDArray":
        """Returns the values limited to a range."""
        return self._like(self._values.clip(float(a_min), float(a_max)))

    def one_hot(
        self, depth: int, on_value: float = 1, off_value: float = 0, dtype: Any = np.float32
    ) -> "NDArray":
        """Returns a row of `depth` values for each class number."""
        is_on = self._values.astype(np.int64)[..., None] == np.arange(depth)
        return NDArray(np.where(is_on, on_value, off_value).astype(dtype))

    def norm(self, ord: int = 2, axis: Axes = None, keepdims: bool = False) -> "NDArray":
        """Returns the L1 or L2 norm of floats over some axes, by default over all."""
        if ord not in (1, 2) or self._values.dtype.kind != "f":
            raise MXNetError(
                f"norm takes floats and ord 1 or 2, not {self._values.dtype} and {ord}"
            )
        # The squares of float16 would overflow.
        powers = NDArray(np.abs(self._values, dtype=np.float64) ** ord)
        return self._like(powers.sum(axis, keepdims)._values ** (1 / ord))

    def sort(self, axis: int | None = -1, is_ascend: bool = True) -> "NDArray":
        """Returns the values in order along an axis."""
        order = self.argsort(axis, is_ascend, np.int64)._values
        return self._like(np.take_along_axis(self._values, order, axis))

    def argsort(
        self, axis: int | None = -1, is_ascend: bool = True, dtype: Any = np.float32
    ) -> "NDArray":
        """Returns the positions that put the values in order. Equal values keep their order."""
        keys = self._values
        if not is_ascend:
            keys = -keys if keys.dtype.kind == "f" else ~keys
        return NDArray(np.argsort(keys, axis, kind="stable").astype(dtype, order="C"))

    def pad(self, mode: str, pad_width: Sequence[int], constant_value: float = 0) -> "NDArray":
        """Returns the array with a border. `pad_width` has two numbers for each axis."""
        widths = np.reshape(pad_width, (self.ndim, 2))
        if mode == "constant":
            return self._like(np.pad(self._values, widths, constant_values=constant_value))
        if mode not in ("edge", "reflect"):
            raise MXNetError(f'mode must be "constant", "edge" or "reflect", not {mode!r}')
        return self._like(np.pad(self._values, widths, "edge" if mode == "edge" else "reflect"))

    sum, mean, prod = _reduction(np.sum), _reduction(np.mean), _reduction(np.prod)
    max, min = _reduction(np.max), _reduction(np.min)
    argmax, argmin = _position(np.argmax), _position(np.argmin)
    abs, sign, square, sqrt = _unary(np.abs), _unary(np.sign), _unary(np.square), _unary(np.sqrt)
    exp, log, floor, ceil = _unary(np.exp), _unary(np.log), _unary(np.floor), _unary(np.ceil)
    round = _unary(_arithmetic.round_half_away)

    __abs__, __neg__ = abs, _unary(np.negative)
    __add__, __radd__, __iadd__ = _operators(operator.add)
    __sub__, __rsub__, __isub__ = _operators(operator.sub)
    __mul__, __rmul__, __imul__ = _operators(operator.mul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(_arithmetic.divide)
    __mod__, __rmod__, __imod__ = _operators(_arithmetic.modulo)
    __pow__, __rpow__, __ipow__ = _operators(operator.pow)

    def __float__(self) -> float:
        return float(self.asscalar())

    def __int__(self) -> int:
        return int(self.asscalar())

    def __dlpack__(self, **options: Any) -> Any:
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._values.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumPyArray[Any]:
        return np.array(self._values, dtype) if copy else np.asarray(self._values, dtype)

    def __iter__(self) -> Iterator["NDArray"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> "NDArray":
        """Returns a part, as NumPy does. A single value has the shape (1,)."""
        return NDArray(np.ascontiguousarray(self._values[_numpy_key(key)]))

    def __setitem__(self, key: Any, value: Any) -> None:
        values = value._dense() if isinstance(value, BaseArray) else np.asarray(value)
        self._values[_numpy_key(key)] = values

    def _like(self, values: Any) -> "NDArray":
        """Returns a copy of the values, in this array's type."""
        return NDArray(np.atleast_1d(values).astype(self.dtype, order="C"))

    def _dense(self) -> NumPyArray[Any]:
        return self._values

    def _compared(self, comparison: Operation, other: Any) -> "NDArray":
        return NDArray(combine(comparison, self._values, _operand(other)))

    def __reduce__(self) -> tuple[Any, ...]:
        return NDArray, (self._values,)

    def __repr__(self) -> str:
        return f"\n{self._values}\n<NDArray {'x'.join(map(str, self.shape))} @cpu(0)>"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            _refuse(name)


class CSRNDArray(BaseArray):
    """A matrix of compressed sparse rows."""

    __slots__ = ("_rows",)
    stype = "csr"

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
        """The type of the values, such as `np.float32`."""
        return self._rows.values.dtype.type

    def asnumpy(self) -> NumPyArray[Any]:
        """Returns the dense matrix."""
        return self._rows.to_dense()

    def asscipy(self) -> Any:
        """Returns a copy, as a SciPy matrix."""
        return self._rows.to_scipy().copy()

    def astype(self, dtype: Any, copy: bool = True) -> "CSRNDArray":
        """Returns the matrix with its values in another type."""
        values = self._rows.values.astype(dtype, copy=copy)
        return CSRNDArray(dataclasses.replace(self._rows, values=values))

    def copy(self) -> "CSRNDArray":
        """Returns a matrix with the same values in memory of its own."""
        return CSRNDArray(self._rows.take(np.arange(len(self))))

    def tostype(self, stype: str) -> "NDArray | CSRNDArray":
        """Returns a copy that is stored as "default", which is dense, or as "csr"."""
        return self.copy() if stype == "csr" else NDArray(self._dense()).tostype(stype)

    def check_format(self, full_check: bool = True) -> None:
        """Raises MXNetError for unsound rows. Without `full_check`, only sizes are checked."""
        rows, counts = self._rows, np.diff(self._rows.indptr)
        if rows.indptr[0] or not rows.indptr[-1] == len(rows.values) == len(rows.indices):
            raise MXNetError("indptr must run from 0 to the number of values and of indices")
        if not full_check:
            return
        if (counts < 0).any() or ((rows.indices < 0) | (rows.indices >= rows.width)).any():
            raise MXNetError(f"indptr must not fall, and indices must be below {rows.width}")
        if (np.diff(np.arange(len(rows)).repeat(counts) * rows.width + rows.indices) <= 0).any():
            raise MXNetError("the indices of each row must rise")

    def __getitem__(self, key: int | slice) -> "CSRNDArray":
        rows = range(len(self))[key]
        if isinstance(rows, int):
            rows = range(rows, rows + 1)
        if rows.step != 1:
            raise ValueError(f"sparse rows are sliced without a step, not by {key}")
        whole = self._rows
        indptr = whole.indptr[rows.start : rows.start + len(rows) + 1]
        entries = slice(indptr[0], indptr[-1])
        values, indices = whole.values[entries], whole.indices[entries]
        return CSRNDArray(SparseRows(values, indices, indptr - indptr[0], whole.width))

    def _dense(self) -> NumPyArray[Any]:
        return self._rows.to_dense()

    def _compared(self, comparison: Operation, other: Any) -> "NDArray | CSRNDArray":
        """Returns a sparse result if the values that are not stored give 0."""
        rows = self._rows
        if isinstance(other, BaseArray) or combine(comparison, np.zeros(1, self.dtype), other)[0]:
            return NDArray(combine(comparison, self._dense(), _operand(other)))
        return CSRNDArray(dataclasses.replace(rows, values=combine(comparison, rows.values, other)))

    def __repr__(self) -> str:
        return f"\n<CSRNDArray {'x'.join(map(str, self.shape))} @cpu(0)>"


def elementwise(operation: Operation, left: Any, right: Any) -> Any:
    """Applies an operation to arrays or numbers. With a NumPy array, the result is NumPy's."""
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):  # which MXNet refuses
        operation = np.true_divide if operation is _arithmetic.divide else operation
        return operation(_operand(left), _operand(right))
    for side in (left, right):
        if not isinstance(side, BaseArray | NUMBERS):
            raise TypeError(f"arithmetic takes numbers and arrays, not {side!r}")
    return NDArray(np.ascontiguousarray(combine(operation, _operand(left), _operand(right))))


def delivered(result: Any, out: NDArray | None) -> NDArray:
    """Returns the result, or `out` after copying the result into it."""
    if out is None:
        return result  # type: ignore[no-any-return]
    if out.shape != result.shape:
        raise MXNetError(f"a result of shape {result.shape} does not fit into one of {out.shape}")
    out[:] = result
    return out


def _operand(value: Any) -> Any:
    return value._dense() if isinstance(value, BaseArray) else value


def _numpy_key(key: Any) -> tuple[Any, ...]:
    parts = key if isinstance(key, tuple) else (key,)
    # An NDArray of any type holds positions, also one that a comparison has made.
    parts = tuple(np.asarray(p, np.int64) if isinstance(p, NDArray) else p for p in parts)
    # The ellipsis makes a single value a view.
    return parts if any(part is Ellipsis for part in parts) else (*parts, ...)
