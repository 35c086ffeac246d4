"""The functions of `mx.nd` that make arrays, or that are no method of one."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline.compat.mxnet._failures import as_mxnet_errors
from feedline.compat.mxnet.base import MXNetError
from feedline.compat.mxnet.context import Context, require_host
from feedline.compat.mxnet.ndarray import sparse
from feedline.compat.mxnet.ndarray._arithmetic import Operation
from feedline.compat.mxnet.ndarray._arrays import CSRNDArray, NDArray, delivered, elementwise

Shape = int | Sequence[int]


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """Copies values into an array, which is float32 unless they are MXNet's or sparse."""
    if not isinstance(ctx, Context | None) and dtype is None:
        ctx, dtype = None, ctx
    require_host(ctx)
    if isinstance(source_array, CSRNDArray) or sparse.is_scipy(source_array):
        return sparse.array(source_array, ctx, dtype)
    if dtype is None:
        dtype = source_array.dtype if isinstance(source_array, NDArray) else np.float32
    return NDArray(np.array(np.asarray(source_array), dtype, order="C", ndmin=1))


def zeros(shape: Shape, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Returns an array of zeros, by default of float32."""
    require_host(ctx)
    return NDArray(np.zeros(shape, dtype or np.float32))


def full(shape: Shape, val: float, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Returns an array that has one value everywhere."""
    result = zeros(shape, ctx, dtype)
    result[:] = val
    return result


def ones(shape: Shape, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Returns an array of ones, by default of float32."""
    return full(shape, 1, ctx, dtype)


def zeros_like(data: NDArray) -> NDArray:
    """Returns zeros of an array's shape and type."""
    return zeros(data.shape, dtype=data.dtype)


def ones_like(data: NDArray) -> NDArray:
    """Returns ones of an array's shape and type."""
    return ones(data.shape, dtype=data.dtype)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    ctx: Context | None = None,
    dtype: Any = None,
) -> NDArray:
    """Returns evenly spaced numbers, each `repeat` times."""
    require_host(ctx)
    values = np.arange(0, start, step) if stop is None else np.arange(start, stop, step)
    return NDArray(values.astype(dtype or np.float32).repeat(repeat))


def from_numpy(ndarray: np.ndarray[Any, Any], zero_copy: bool = True) -> NDArray:
    """Returns an array of the same type, which shares the memory unless `zero_copy` is False."""
    if zero_copy and not ndarray.flags.c_contiguous:
        raise ValueError("only a contiguous array can be shared; pass zero_copy=False")
    return NDArray(np.atleast_1d(ndarray if zero_copy else ndarray.copy()))


def concat(*data: NDArray, dim: int = 1, out: NDArray | None = None) -> NDArray:
    """Joins arrays along an axis, by default the second."""
    return delivered(_joined(np.concatenate, data, dim), out)


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Joins a list of arrays along an axis. Without `always_copy`, a single one is returned."""
    if len(arrays) == 1 and not always_copy:
        return arrays[0]
    return _joined(np.concatenate, arrays, axis)


def stack(*data: NDArray, axis: int = 0, out: NDArray | None = None) -> NDArray:
    """Joins arrays along a new axis."""
    return delivered(_joined(np.stack, data, axis), out)


def moveaxis(tensor: NDArray, source: Shape, destination: Shape) -> NDArray:
    """Returns an array with some axes in new places."""
    return tensor._like(np.moveaxis(tensor._values, source, destination))


def L2Normalization(data: NDArray, eps: float = 1e-10, mode: str = "instance") -> NDArray:
    """Gives a norm of 1 to each row, to each pixel ("channel") or to each plane ("spatial")."""
    every = list(range(data.ndim))
    axes = {"instance": every[1:], "channel": every[1:2], "spatial": every[2:]}.get(mode)
    if not axes:
        raise MXNetError(f"L2Normalization has no mode {mode!r} for the shape {data.shape}")
    norms = np.asarray(data.norm(2, axes, keepdims=True), np.float64)
    return data._like(np.asarray(data) / np.sqrt(norms**2 + eps))


def reshape(data: NDArray, shape: Shape, reverse: bool = False) -> NDArray:
    """Returns a copy of another shape."""
    with as_mxnet_errors("reshape"):
        return data.copy().reshape(shape=shape, reverse=reverse)


def where(condition: NDArray, x: NDArray, y: NDArray) -> NDArray:
    """Returns `x` where the condition is not 0, and else `y`. A vector chooses whole rows."""
    chosen = np.asarray(condition).reshape(*condition.shape, *[1] * (x.ndim - condition.ndim))
    result: NDArray = elementwise(functools.partial(np.where, chosen), x, y)
    return result


def dot(
    lhs: NDArray, rhs: NDArray, transpose_a: bool = False, transpose_b: bool = False
) -> NDArray:
    """Sums the products over the last axis of `lhs` and the first of `rhs`."""
    if lhs.dtype not in (np.float32, np.float64):
        raise MXNetError(f"dot takes float32 or float64, not {np.dtype(lhs.dtype)}; use astype")
    axes = 0 if transpose_a else -1, -1 if transpose_b else 0
    result: NDArray = elementwise(functools.partial(np.tensordot, axes=axes), lhs, rhs)
    return result


def waitall() -> None:
    """Returns at once, since nothing is computed in the background."""


def of_two(operation: Operation) -> Callable[..., Any]:
    """Returns the function form of an operation on two arrays, which broadcast."""

    def function(lhs: Any, rhs: Any, out: NDArray | None = None) -> Any:
        if not isinstance(lhs, NDArray) and not isinstance(rhs, NDArray):
            return operation(np.asarray(lhs, float), np.asarray(rhs, float))[()]
        return delivered(elementwise(operation, lhs, rhs), out)

    return function


def of_method(name: str, first: str = "data") -> Callable[..., Any]:
    """Returns the function form of a method, in which the array is called `first`."""

    def function(*arguments: Any, out: NDArray | None = None, **keywords: Any) -> Any:
        subject, *others = (keywords.pop(first), *arguments) if first in keywords else arguments
        if not isinstance(subject, NDArray | CSRNDArray):
            raise TypeError(f"{name} takes an NDArray, not a {type(subject).__name__}")
        with as_mxnet_errors(name):
            return delivered(getattr(subject, name)(*others, **keywords), out)

    function.__name__, function.__doc__ = name, getattr(NDArray, name).__doc__
    return function


def _joined(join: Callable[..., Any], arrays: Sequence[NDArray], axis: int) -> NDArray:
    if len(dtypes := {np.dtype(each.dtype).name for each in arrays}) > 1:
        raise MXNetError(f"arrays of {' and '.join(sorted(dtypes))} cannot be joined; use astype")
    with as_mxnet_errors(join.__name__):
        return NDArray(join([np.asarray(each) for each in arrays], axis))
