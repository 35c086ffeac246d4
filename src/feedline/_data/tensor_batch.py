"""A batch of tensors that differ in shape."""

import itertools
import weakref
from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal, overload

import numpy as np

from feedline._data import padding
from feedline._data.cursor import Cursor
from feedline._data.descriptors import Allocator, Requirements, TensorBatchData
from feedline._data.frameworks import Framework, is_jax, move
from feedline._data.members import Members, Packed
from feedline._data.tensors import as_array, is_tensor
from feedline._errors import TensorBatchError
from feedline._types import Ints


class TensorBatch:
    """An ordered list of references to tensors, with a fixed capacity.

    Members may differ in shape and strides, but not in rank, dtype or layout. The first one sets
    those, and an emptied batch forgets them. A tensor is anything that offers DLPack or the CUDA
    array interface, and is never copied. A refused operation raises TensorBatchError and changes
    nothing. There is no locking.
    """

    def __init__(self, capacity: int | Requirements, allocator: Allocator | None = None) -> None:
        if not isinstance(capacity, Requirements):
            capacity = self.calc_requirements(capacity)
        self._members = Members(capacity, allocator)
        self._handles: weakref.WeakSet[TensorBatch] = weakref.WeakSet([self])

    @staticmethod
    def calc_requirements(capacity: int) -> Requirements:
        """Returns the memory that a batch of this capacity takes, without allocating it."""
        if isinstance(capacity, bool) or not isinstance(capacity, Integral) or capacity < 0:
            raise TensorBatchError(
                "INVALID_ARGUMENT", f"the capacity must be 0 or more, not {capacity!r}"
            )
        return Requirements(int(capacity))

    @classmethod
    def _from_packed(cls, values: Any, shapes: Ints, layout: str | None = None) -> "TensorBatch":
        batch = cls(len(shapes))
        batch._members.adopt(Packed(values, shapes), layout)
        return batch

    def _for_framework(self, framework: Framework) -> "TensorBatch":
        if packed := self._members.packed:
            return self._from_packed(framework.adopt(packed.values), packed.shapes, self.layout)
        return as_tensors(map(framework.adopt, self), self.layout)

    @property
    def capacity(self) -> int:
        """The most members that it can hold."""
        return self._members.requirements.capacity

    @property
    def ndim(self) -> int:
        """The members' rank, or -1 when empty."""
        return self._members.traits.rank

    rank = ndim

    @property
    def dtype(self) -> np.dtype[Any] | str | None:
        """A NumPy dtype, or a name such as "bfloat16" where NumPy has none."""
        return self._members.traits.dtype

    @property
    def layout(self) -> str | None:
        """A letter for each axis, such as "HWC", or None."""
        return self._members.traits.layout

    @property
    def buffer_type(self) -> str:
        """Where the members lie: "strided_host" or "strided_device"."""
        return f"strided_{self._members.traits.memory}"

    @property
    def allocator(self) -> Allocator | None:
        """The allocator that was given, or None for the default."""
        return self._members.allocator

    @property
    def user_data(self) -> Any:
        """Any object of the caller's. It survives `clear`."""
        return self._members.user_data

    @user_data.setter
    def user_data(self, value: Any) -> None:
        self._members.user_data = value

    @property
    def packed(self) -> Any:
        """The one flat array behind a loader's batch. None for other batches, and after an edit."""
        return self._members.packed.values if self._members.packed else None

    @property
    def ref_count(self) -> int:
        """How many handles share this batch."""
        return len(self._handles)

    def share(self) -> "TensorBatch":
        """Returns another handle to the same contents and user data, as `copy.copy` does."""
        handle = object.__new__(type(self))
        vars(handle).update(vars(self))
        self._handles.add(handle)
        return handle

    __copy__ = share

    def pushback(self, tensors: Any, layout: str | Cursor | None = None) -> None:
        """Appends a tensor, or any range of them: all, or none.

        A range is an iterable, such as a list or another batch, or two positions of a batch as in
        `pushback(other.begin(), other.end())`. Without `layout`, a tensor has the layout of the
        batch that it comes from, or its own `layout` string, or else this batch's. "" is no layout.
        """
        if isinstance(tensors, TensorBatch):
            tensors = tensors.begin()
        if isinstance(tensors, Cursor):
            end, layout = (layout, None) if isinstance(layout, Cursor) else (None, layout)
            layout = tensors.layout if layout is None else layout
            tensors = tensors.up_to(end)
        elif isinstance(layout, Cursor):
            raise TypeError("a range that ends at a position must begin at one")
        elif is_tensor(tensors) or not isinstance(tensors, Iterable):
            tensors = [tensors]
        elif not isinstance(tensors, list | tuple):
            # One more than fits is enough to refuse an iterator that never ends.
            tensors = list(itertools.islice(tensors, self.capacity - len(self) + 1))
        self._members.push(tensors, layout)

    def popback(self, count: int = 1) -> None:
        """Drops the last `count` members."""
        self._members.pop(count)

    def clear(self) -> None:
        """Drops all members. The capacity, the allocator and `user_data` stay."""
        self._members.pop(len(self))

    def set(self, position: int, tensor: Any, layout: str | None = None) -> None:
        """Replaces a member. Rank, dtype and layout must stay, even for the only member."""
        self._members.replace(position, tensor, layout)

    __setitem__ = set

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, position: int) -> Any:
        """Returns the very object that was put in. There are no negative positions or slices."""
        return self._members[position]

    def begin(self) -> Cursor:
        """Returns an iterator at the first member, which adds and compares as a position."""
        return Cursor(self._members, 0)

    def end(self) -> Cursor:
        """Returns the position after the last member."""
        return Cursor(self._members, len(self))

    __iter__ = begin

    def export_data(self, stream: Any = None) -> TensorBatchData:
        """Brings the descriptor array up to date, copying only the range that has changed.

        On the host, a stream is a `concurrent.futures.Executor`, and the copy is queued on it. With
        any other stream, or none, the copy is complete when this returns. For tensors on a GPU,
        it is queued on a CUDA stream: a PyTorch one, a handle, or by default the current one. A
        stream that is not PyTorch's must outlive the batch.
        """
        return TensorBatchData(self.ndim, self.dtype, self.layout, self._members.export(stream))

    def stack(self) -> Any:
        """Returns members of one shape as one array, which is a view if the batch is packed."""
        shapes = {tuple(tensor.shape) for tensor in self._joinable()}
        if len(shapes) > 1:
            raise ValueError(f"cannot stack shapes {min(shapes)} and {max(shapes)}; use pad(value)")
        if self.packed is not None:
            return self.packed.reshape(len(self), *shapes.pop())
        return self.pad(0)

    @overload
    def pad(self, value: float, return_mask: Literal[False] = False) -> Any: ...
    @overload
    def pad(self, value: float, return_mask: Literal[True]) -> tuple[Any, Any]: ...
    def pad(self, value: float, return_mask: bool = False) -> Any:
        """Returns the members as one array, padded with `value` at the end of every axis.

        The mask has the array's shape, and is true on the members' own elements.
        """
        joined, places = padding.join(self._joinable(), value)
        return (joined, padding.mask_of(joined, places)) if return_mask else joined

    def to(self, device: Any, non_blocking: bool = False) -> "TensorBatch":
        """Returns a new batch on `device`. A packed one moves in a single copy."""
        if packed := self._members.packed:
            values = move(packed.values, device, non_blocking)
            moved = self._from_packed(values, packed.shapes, self.layout)
        else:
            moved = TensorBatch(self.capacity, self.allocator)
            movable = (t if is_jax(t) or hasattr(t, "to") else as_array(t) for t in self)
            moved.pushback([move(tensor, device, non_blocking) for tensor in movable], self.layout)
        moved.user_data = self.user_data
        return moved

    def __getstate__(self) -> tuple[Any, ...]:
        contents = self._members.packed or list(self)
        return self.capacity, contents, self.layout, self.user_data

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        capacity, contents, layout, user_data = state
        TensorBatch.__init__(self, capacity)
        if isinstance(contents, Packed):
            self._members.adopt(contents, layout)
        else:
            self.pushback(contents, layout)
        self.user_data = user_data

    def __repr__(self) -> str:
        return (
            f"TensorBatch({len(self)} of {self.capacity}, ndim={self.ndim}, "
            f"dtype={self.dtype}, layout={self.layout})"
        )

    def _joinable(self) -> list[Any]:
        if not len(self):
            raise ValueError("an empty TensorBatch has no shape to join its members in")
        return [as_array(tensor) for tensor in self]


def as_tensors(buffers: Iterable[Any] = (), layout: str | None = None) -> TensorBatch:
    """Returns a full TensorBatch of the buffers, which it keeps alive and does not copy."""
    tensors = list(buffers)
    batch = TensorBatch(len(tensors))
    batch.pushback(tensors, layout)
    return batch
