"""Makes matrices of compressed sparse rows."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline._interface.formats import SparseRows
from feedline.compat.mxnet._absent import refusing
from feedline.compat.mxnet.context import Context, require_host
from feedline.compat.mxnet.ndarray._arrays import CSRNDArray, NDArray

__all__ = ["CSRNDArray", "array", "csr_matrix"]


def csr_matrix(
    arg1: Any, shape: tuple[int, int] | None = None, ctx: Context | None = None, dtype: Any = None
) -> CSRNDArray:
    """Copies a dense or sparse matrix, or makes one of `(data, indices, indptr)`.

    An array keeps its type, and lists become float32.
    """
    require_host(ctx)
    if isinstance(arg1, tuple) and len(arg1) == 3:
        matrix = _of_parts(*arg1, shape)
    elif isinstance(arg1, tuple):
        raise NotImplementedError(
            "csr_matrix takes a tuple of three; give SciPy's matrix for others"
        )
    elif isinstance(arg1, CSRNDArray):
        matrix = arg1.copy()
    elif is_scipy(arg1):
        own = arg1.tocsr(copy=True)
        own.sum_duplicates()
        matrix = _of_parts(own.data, own.indices, own.indptr, own.shape)
    else:
        matrix = NDArray(_typed(arg1)).tostype("csr")  # type: ignore[assignment]
    if shape is not None and tuple(shape) != matrix.shape:
        raise ValueError(f"shape is {shape}, but the matrix has the shape {matrix.shape}")
    return matrix.astype(dtype or matrix.dtype, copy=False)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> CSRNDArray:
    """Copies a sparse matrix of MXNet's or SciPy's."""
    return csr_matrix(source_array, None, ctx, dtype)


def is_scipy(value: Any) -> bool:
    scipy = sys.modules.get("scipy.sparse")
    return scipy is not None and bool(scipy.issparse(value))


def _of_parts(data: Any, indices: Any, indptr: Any, shape: tuple[int, int] | None) -> CSRNDArray:
    indices, indptr = np.array(indices, np.int64), np.array(indptr, np.int64)
    width = int(indices.max(initial=-1)) + 1 if shape is None else shape[1]
    matrix = CSRNDArray(SparseRows(_typed(data), indices, indptr, width))
    matrix.check_format()
    return matrix


def _typed(values: Any) -> Any:
    return np.array(values, getattr(values, "dtype", np.float32))


if not TYPE_CHECKING:
    __getattr__ = refusing("mx.nd.sparse", {}, "compute it on matrix.asscipy()")
