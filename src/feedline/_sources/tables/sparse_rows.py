"""Compressed sparse rows, until the loader knows the user's framework."""

import functools
import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _checks, _forks
from feedline._data.frameworks import Framework
from feedline._data.ragged import spans
from feedline._types import Ints

_first_use = _forks.Lock()


@dataclass(frozen=True)
class SparseRows:
    """A matrix in CSR form, whose indices are sorted and distinct within each row."""

    values: NDArray[Any]
    indices: Ints
    indptr: Ints
    width: int

    @classmethod
    def of_counts(
        cls, values: NDArray[Any], indices: Ints, counts: Ints, width: int
    ) -> "SparseRows":
        """Makes the matrix from each row's number of entries."""
        return cls(values, indices, np.concatenate([[0], counts.cumsum()]), width)

    @classmethod
    def concatenate(cls, parts: "list[SparseRows]") -> "SparseRows":
        """Stacks matrices of one width."""
        if len(widths := sorted({part.width for part in parts})) > 1:
            raise ValueError(f"sparse rows of widths {widths} cannot be joined; pass one width=")
        values = np.concatenate([part.values for part in parts])
        indices = np.concatenate([part.indices for part in parts])
        counts = np.concatenate([np.diff(part.indptr) for part in parts])
        return cls.of_counts(values, indices, counts, widths[0])

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, row: int) -> Any:
        """A SciPy array of one row."""
        return self.take(np.array([row])).to_scipy()

    def take(self, rows: Ints) -> "SparseRows":
        """The matrix of some rows."""
        starts, counts = self.indptr[rows], np.diff(self.indptr)[rows]
        entries = spans(starts, counts)
        return self.of_counts(self.values[entries], self.indices[entries], counts, self.width)

    def to_dense(self) -> NDArray[Any]:
        """The matrix as an ordinary array."""
        dense = np.zeros((len(self), self.width), self.values.dtype)
        row_starts = np.repeat(np.arange(len(self)) * self.width, np.diff(self.indptr))
        dense.reshape(-1)[row_starts + self.indices] = self.values
        return dense

    def to_scipy(self) -> Any:
        """The matrix as SciPy's `csr_array`."""
        sparse = _checks.import_extra("scipy.sparse", "sparse")
        array = sparse.csr_array((self.values, self.indices, self.indptr), (len(self), self.width))
        array.has_canonical_format = True
        return array

    def _for_framework(self, framework: Framework) -> Any:
        if framework.name == "numpy":
            return self.to_scipy()
        if framework.name != "torch":
            raise ValueError(f"{framework.name} gets no sparse batches; pass dense=True to LibSVM")
        with _forks.postponed(), _first_use:
            _use_up_warning()
        parts = map(framework.adopt, (self.indptr, self.indices, self.values))
        shape = (len(self), self.width)
        return sys.modules["torch"].sparse_csr_tensor(*parts, shape, check_invariants=False)


@functools.cache
def _use_up_warning() -> None:
    """Silences PyTorch's one warning that CSR tensors are in beta, since feedline never prints."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse", UserWarning)
        sys.modules["torch"].sparse_csr_tensor([0], [], [], (0, 1), check_invariants=False)
