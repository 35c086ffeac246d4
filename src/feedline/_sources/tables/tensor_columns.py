"""Takes rows of an array, whichever library made it."""

import mmap
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._containers.frameworks import Framework, is_torch
from feedline._types import Ints


class Column:
    """The user's array, and a view of the same memory that gathers quickly."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = stack(tensor) if isinstance(tensor, list | tuple) else tensor
        self.view = _view_of(self.tensor)
        # DLPack alone promises no indexing.
        self.indexable = self.tensor if is_torch(self.tensor) else self.view

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        array = self.tensor
        # A mapped file may be larger than memory, and NumPy would pickle all its bytes.
        whole_map = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
        if whole_map and array.filename and array.mode != "c":
            order = "C" if array.flags.c_contiguous else "F"
            return _map_again, (array.filename, array.dtype, array.offset, array.shape, order)
        return Column, (array,)

    def __len__(self) -> int:
        if not self.view.ndim:
            raise ValueError("a tensor without axes has no examples; give it a first axis")
        return len(self.view)

    def gather(self, indices: Ints) -> Any:
        view = self.view
        if is_torch(view):
            # From pinned memory, or the host would wait for all that the stream has queued.
            rows = sys.modules["torch"].tensor(indices, pin_memory=view.is_cuda)
            rows = rows.to(view.device, non_blocking=True)
            return TorchRows(view.index_select(0, rows))
        # `take` is the quicker, but would first copy the whole of an array that has gaps.
        rows = (
            view.take(indices, axis=0)
            if view.flags.c_contiguous and view.flags.aligned
            else view[indices]
        )
        if rows.dtype.kind in "OSUT":
            return rows.tolist()
        return rows if rows.dtype.isnative else rows.astype(rows.dtype.newbyteorder("="))


class TorchRows:
    """Rows that NumPy cannot hold: of a type such as bfloat16, or on another device."""

    def __init__(self, rows: Any) -> None:
        self._rows = rows

    def __getitem__(self, row: int) -> Any:
        return self._rows[row]

    @classmethod
    def concatenate(cls, parts: "list[TorchRows]") -> "TorchRows":
        return cls(sys.modules["torch"].cat([part._rows for part in parts]))

    def take(self, rows: Ints) -> "TorchRows":
        return TorchRows(self._rows[rows.tolist()])

    def _for_framework(self, framework: Framework) -> Any:
        if framework.name != "torch":
            kind = f"{self._rows.dtype} on {self._rows.device}"
            raise ValueError(f'a tensor of {kind} needs framework="torch"')
        return framework.adopt(self._rows)


def stack(examples: Sequence[Any]) -> Any:
    """Copies them along a new first axis, in the type that holds them all."""
    if not examples:
        raise ValueError("there are no tensors to stack")
    in_torch = all(map(is_torch, examples))
    arrays = (
        examples
        if in_torch
        else [np.asarray(_view_of(one) if hasattr(one, "__dlpack__") else one) for one in examples]
    )
    for at, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            raise ValueError(
                f"tensors to stack must have one shape, but the first is {tuple(arrays[0].shape)} "
                f"and number {at} is {tuple(array.shape)}"
            )
    return (sys.modules["torch"] if in_torch else np).stack(arrays)


def _view_of(tensor: Any) -> Any:
    if isinstance(tensor, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask; pass array.filled(value)")
    if isinstance(tensor, np.ndarray):
        return np.asarray(tensor)
    if is_torch(tensor):
        try:
            return tensor.detach().numpy()
        except (TypeError, RuntimeError):
            return tensor.detach()
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(
            f"a tensor must be a NumPy, PyTorch or DLPack array, or a list of them, not a "
            f"{type(tensor).__name__}" + "; pass its to_numpy()" * hasattr(tensor, "to_numpy")
        )
    try:
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError):  # a type or a device that NumPy lacks
        Framework("torch")
        return sys.modules["torch"].from_dlpack(tensor)


def _map_again(path: str, dtype: Any, offset: int, shape: tuple[int, ...], order: Any) -> Column:
    return Column(np.memmap(path, dtype, "r", offset, shape, order))
