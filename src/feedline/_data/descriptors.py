"""The array of descriptors through which a kernel sees a TensorBatch."""

import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._data.frameworks import is_torch
from feedline._data.tensors import inspect, is_on_gpu

if TYPE_CHECKING:
    from feedline._data.device_table import DeviceTable

MemoryKind: TypeAlias = Literal["device", "pinned", "host"]

MAX_RANK = 15
DESCRIPTOR = np.dtype(
    {
        "names": ["data", "shape", "stride"],
        "formats": ["u8", f"({MAX_RANK},)i8", f"({MAX_RANK},)i8"],
        "itemsize": 256,
    }
)
_KINDS: tuple[MemoryKind, ...] = ("device", "pinned", "host")


@dataclass(frozen=True)
class Requirements:
    """The memory that a TensorBatch of some capacity takes for its descriptors."""

    capacity: int
    align_bytes: int = 128

    @property
    def mem(self) -> Mapping[MemoryKind, int]:
        """The bytes needed of each kind of memory."""
        return dict.fromkeys(_KINDS, self.capacity * DESCRIPTOR.itemsize)


class Allocator(Protocol):
    """Supplies a TensorBatch's three buffers, and gets them back when its last handle goes."""

    def allocate(self, kind: MemoryKind, size: int, alignment: int) -> Any:
        """Returns `size` writable bytes that offer the buffer protocol.

        For a batch of tensors on a GPU, the "device" bytes are a uint8 tensor there.
        """

    def free(self, kind: MemoryKind, buffer: Any) -> None:
        """Takes back a buffer that `allocate` gave."""


@dataclass(frozen=True)
class TensorBatchData:
    """A live view of a TensorBatch's descriptors, which later exports overwrite.

    `tensors` has the fields `data` (an address), `shape` and `stride` (in bytes). It does not keep
    the tensors alive. For tensors on a GPU it is a uint8 tensor there, with the same bytes.
    """

    rank: int
    dtype: np.dtype[Any] | str | None
    layout: str | None
    tensors: Any

    @property
    def num_tensors(self) -> int:
        """How many descriptors there are."""
        return len(self.tensors)

    @property
    def address(self) -> int:
        """The descriptors' address, which is the same for every export of one batch."""
        if is_torch(rows := self.tensors):  # whose data_ptr() is 0 when it has no rows
            return int(rows.untyped_storage().data_ptr() + rows.storage_offset())
        return inspect(rows).address


class DescriptorTable:
    """Holds the descriptors in host memory, and copies them through pinned memory to the device."""

    def __init__(self, requirements: Requirements, allocator: Allocator | None) -> None:
        self._tables: dict[MemoryKind, NDArray[np.void]] = {}
        self._shape = requirements.capacity, DESCRIPTOR.itemsize
        self._own_memory = allocator is None
        self._on_gpu: DeviceTable | None = None
        for kind, size in requirements.mem.items():
            if allocator is None:
                buffer = _aligned(size, requirements.align_bytes)
            else:
                buffer = allocator.allocate(kind, size, requirements.align_bytes)
                weakref.finalize(self, allocator.free, kind, buffer)
            if kind == "device" and is_on_gpu(buffer):
                self._on_gpu = _device_table().in_buffer(buffer, self._shape)
                # Finalisers run last to first, so this comes before the buffer is freed.
                weakref.finalize(self, self._on_gpu.wait)
            else:
                self._tables[kind] = np.frombuffer(buffer, DESCRIPTOR, requirements.capacity)
        self._copy: Future[None] | None = None
        self._copy_stream: Any = None

    def export(self, tensors: Sequence[Any], changed: range, stream: Any, on_gpu: bool) -> Any:
        part = slice(changed.start, changed.stop)
        host = self._tables["host"][part]
        for descriptor, position in zip(host, changed, strict=True):
            info = inspect(tensors[position])
            unused = (0,) * (MAX_RANK - len(info.shape))
            descriptor["data"] = info.address
            descriptor["shape"] = info.shape + unused
            descriptor["stride"] = info.strides + unused

        if on_gpu and self._on_gpu is None:
            if not self._own_memory:
                raise ValueError(
                    'tensors on a GPU need an allocator whose "device" bytes are there'
                )
            self._on_gpu = _device_table().beside(tensors[0], self._shape)
        if self._on_gpu and (on_gpu or not tensors or "device" not in self._tables):
            self._on_gpu.update(changed.start, host, stream)
            return self._on_gpu.rows[: len(tensors)]

        device, pinned = self._tables["device"][part], self._tables["pinned"][part]
        # An earlier copy may still be reading the staged bytes. With nothing to copy, work on
        # another stream must still come after it.
        if self._copy and (changed or stream is not self._copy_stream):
            self._copy.result()
        if changed:
            pinned[...] = host
            if isinstance(stream, Executor):
                self._copy, self._copy_stream = stream.submit(np.copyto, device, pinned), stream
            else:
                device[...] = pinned
        return self._tables["device"][: len(tensors)]


def _device_table() -> "type[DeviceTable]":
    _checks.import_extra("torch", "torch")
    from feedline._data.device_table import DeviceTable

    return DeviceTable


def _aligned(size: int, alignment: int) -> NDArray[np.uint8]:
    memory = np.zeros(size + alignment, np.uint8)
    start = -inspect(memory).address % alignment
    return memory[start : start + size]
