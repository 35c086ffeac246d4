"""Takes rows of an array, whichever library made it."""

import contextlib
import mmap
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline._data.frameworks import Framework, is_torch
from feedline._errors import DataError
from feedline._runtime.stamps import CHANGED, LocalStamp
from feedline._types import Ints


class Column:
    """The user's array, and a view of the same memory that gathers quickly."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = stack(tensor) if isinstance(tensor, list | tuple) else tensor
        self.view = _view_of(self.tensor)
        # DLPack alone promises no indexing.
        self.indexable = self.tensor if is_torch(self.tensor) else self.view
        self._mapped = _mapped_file(self.tensor)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        array = self.tensor
        # A mapped file may be larger than memory, and NumPy would pickle all its bytes.
        now = _mapped_file(array)
        if now and self._mapped and now.inode == self._mapped.inode:
            order = "C" if array.flags.c_contiguous else "F"
            # Writes through the map move the file's stamp, and are meant to show.
            stamp = now if array.mode == "r" else None
            return _map_again, (
                array.filename,
                stamp,
                array.dtype,
                array.offset,
                array.shape,
                order,
            )
        return Column, (array,)

    def __len__(self) -> int:
        if not self.view.ndim:
            raise ValueError("a tensor without axes has no examples; give it a first axis")
        return len(self.view)

    def gather(self, indices: Ints) -> Any:
        view = self.view
        if is_torch(view):
            rows = sys.modules["torch"].tensor(indices)
            # From pinned memory, or the host would wait for all that the stream has queued.
            rows = (rows.pin_memory() if view.is_cuda else rows).to(view.device, non_blocking=True)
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
    """Gathers rows that NumPy cannot hold: of a type such as bfloat16, or on another device."""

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
    """Copies examples along a new first axis, in a type that holds them all."""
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


def _mapped_file(array: Any) -> LocalStamp | None:
    """Returns the stamp of the file behind a whole, shared memory map."""
    whole_map = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    with contextlib.suppress(OSError):
        if whole_map and array.filename and array.mode != "c":
            return LocalStamp.of(Path(array.filename).stat())
    return None


def _map_again(
    path: str, stamp: LocalStamp | None, dtype: Any, offset: int, shape: tuple[int, ...], order: Any
) -> Column:
    with Path(path).open("rb") as file:
        if stamp and not stamp.matches(os.fstat(file.fileno())):
            raise DataError(CHANGED, path)
        return Column(np.memmap(file, dtype, "r", offset, shape, order))
