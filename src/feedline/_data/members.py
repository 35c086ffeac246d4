"""The contents of a TensorBatch, which all its handles share."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline._data.descriptors import MAX_RANK, Allocator, DescriptorTable, Requirements
from feedline._data.tensors import inspect
from feedline._errors import TensorBatchError, TensorBatchIndexError
from feedline._types import Ints


class Traits(NamedTuple):
    """What all members have in common."""

    rank: int
    dtype: np.dtype[Any] | str | None
    layout: str | None
    memory: str
    card: int | None = None


NO_TRAITS = Traits(-1, None, None, "host")


class Packed(NamedTuple):
    """Tensors that lie one after another in the flat array `values`."""

    values: Any
    shapes: Ints

    def split(self) -> list[Any]:
        ends = self.shapes.prod(axis=1).cumsum().tolist()
        return [
            self.values[start:end].reshape(shape)
            for start, end, shape in zip([0, *ends], ends, self.shapes.tolist(), strict=False)
        ]


class Members(Sequence[Any]):
    """The tensors of a TensorBatch, their common traits, and their descriptors."""

    def __init__(self, requirements: Requirements, allocator: Allocator | None) -> None:
        self.requirements = requirements
        self.allocator = allocator
        self.packed_layout: str | None = None
        self.user_data: Any = None
        self.packed: Packed | None = None
        self.changed = range(0)
        self._table = None if allocator is None else DescriptorTable(requirements, allocator)

    @functools.cached_property
    def tensors(self) -> list[Any]:
        """The members. They are split off on first use, so the loader never loops over samples."""
        return self.packed.split() if self.packed else []

    @functools.cached_property
    def traits(self) -> Traits:
        """What the members share. It is lazy, since JAX rebuilds batches on placeholders."""
        if not self.packed or not len(self):
            return NO_TRAITS
        flat = _traits_of(self.packed.values, "", None)
        return flat._replace(rank=self.packed.shapes.shape[1], layout=self.packed_layout)

    def adopt(self, packed: Packed, layout: str | None) -> None:
        """Takes packed tensors as the members. There must be none so far."""
        self.packed, self.packed_layout = packed, layout
        self.changed = range(len(packed.shapes))

    def __len__(self) -> int:
        return len(self.packed.shapes if self.packed else self.tensors)

    def __getitem__(self, position: Any) -> Any:
        return self.tensors[self._checked(position)]

    def push(self, tensors: Sequence[Any], layout: str | None) -> None:
        count, capacity = len(self), self.requirements.capacity
        if (excess := count + len(tensors) - capacity) > 0:
            raise TensorBatchError(
                "OVERFLOW",
                f"adding {len(tensors)} tensors to the {count} held exceeds "
                f"the capacity of {capacity} by {excess}",
            )
        traits = self.traits
        for tensor in tensors:
            traits = _admit(tensor, layout, traits)
        if tensors:
            self.edit().extend(tensors)
            self.traits = traits
            self._mark(count, len(self))

    def replace(self, position: int, tensor: Any, layout: str | None) -> None:
        position = self._checked(position)
        traits = _admit(tensor, layout, self.traits)
        self.edit()[position] = tensor
        self.traits = traits
        self._mark(position, position + 1)

    def pop(self, count: int) -> None:
        if operator.index(count) < 0:
            raise TensorBatchError("INVALID_ARGUMENT", f"cannot pop {count} tensors")
        if (left := len(self) - count) < 0:
            raise TensorBatchError("UNDERFLOW", f"cannot pop {count} tensors; it holds {len(self)}")
        if count:
            del self.edit()[left:]
            self.changed = range(min(self.changed.start, left), min(self.changed.stop, left))
        if not left:
            self.traits = NO_TRAITS

    def export(self, stream: Any) -> Any:
        self._table = self._table or DescriptorTable(self.requirements, None)
        on_device = self.traits.memory == "device"
        descriptors = self._table.export(self.tensors, self.changed, stream, on_device)
        self.changed = range(0)
        return descriptors

    def edit(self) -> list[Any]:
        tensors, self.traits = self.tensors, self.traits
        self.packed = None
        return tensors

    def _mark(self, start: int, stop: int) -> None:
        if self.changed:
            start, stop = min(start, self.changed.start), max(stop, self.changed.stop)
        self.changed = range(start, stop)

    def _checked(self, position: int) -> int:
        position = operator.index(position)
        if not 0 <= position < len(self):
            raise TensorBatchIndexError(
                "INVALID_ARGUMENT" if position < 0 else "OVERFLOW",
                f"position {position} is outside a batch of {len(self)} tensors",
            )
        return position


def _admit(tensor: Any, layout: str | None, held: Traits) -> Traits:
    traits = _traits_of(tensor, layout, held.layout)
    if held != NO_TRAITS:
        if None in (traits.card, held.card):
            card = held.card if traits.card is None else traits.card
            traits, held = traits._replace(card=card), held._replace(card=card)
        for name, own, expected in zip(Traits._fields, traits, held, strict=True):
            if str(own) != str(expected):
                raise TensorBatchError(
                    "INVALID_ARGUMENT",
                    f"the tensor's {name} is {own}, but the batch's is {expected}",
                )
    if traits.rank > MAX_RANK:
        raise TensorBatchError("INVALID_ARGUMENT", f"rank {traits.rank} is over {MAX_RANK}")
    if traits.layout and len(traits.layout) != traits.rank:
        raise TensorBatchError(
            "INVALID_ARGUMENT", f"the layout {traits.layout} does not suit rank {traits.rank}"
        )
    return traits


def _traits_of(tensor: Any, layout: str | None, default_layout: str | None) -> Traits:
    info = inspect(tensor)
    if layout is None:
        own = getattr(tensor, "layout", None)  # to PyTorch this name means something else
        layout = own if isinstance(own, str) else default_layout
    memory = "host" if info.on_host else "device"
    return Traits(len(info.shape), info.dtype, layout or None, memory, info.card)
