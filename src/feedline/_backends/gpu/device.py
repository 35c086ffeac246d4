"""One GPU: its memory, its side streams, and the handover from those to the consumer's stream."""

import collections
import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from feedline import _forks
from feedline._backends.gpu.emulation import emulating
from feedline._data.frameworks import torch_dtype
from feedline._runtime.buffers import BufferPool, memory_owner
from feedline._types import Bytes

# One batch's copy overlaps the kernels of the one before it.
_STREAMS = 2
# A new batch waits while the card lags by more than this, which bounds the memory in flight.
_MOST_UNFINISHED = 4


class Handover:
    """Makes a batch that was queued on one stream safe to use on another."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.stream: Any = None
        self.ready: Any = None

    def __call__(self) -> None:
        """Makes the calling thread's stream wait for the batch. The host does not wait."""
        if self.stream is None:
            return
        consumer = torch.cuda.current_stream(self.stream.device)
        if consumer != self.stream:
            consumer.wait_event(self.ready)
            # Or the side stream could reuse a freed tensor that the consumer has yet to read.
            for tensor in self.tensors:
                tensor.record_stream(consumer)


class _PinnedPool(BufferPool):
    """Hands out pinned host memory, which PyTorch's allocator recycles."""

    def __init__(self, pin: bool) -> None:
        self._pin = pin

    def take(self, size: int) -> Bytes:
        tensor = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=self._pin)
        array: Bytes = tensor.numpy()
        return array

    def owner_of(self, array: NDArray[Any]) -> Any:
        """The tensor behind the array, if it is like those behind this pool's. Else None."""
        owner = memory_owner(array)
        flat = isinstance(owner, torch.Tensor) and owner.stride() == (1,)
        fits = flat and owner.dtype == torch.uint8 and (not self._pin or owner.is_pinned())
        return owner if fits and array.size else None


class Device:
    """One GPU's streams and memory. PyTorch's allocators recycle the memory when that is safe."""

    def __init__(self, device: Any) -> None:
        self.torch_device = self._asked = _usable(device)
        self._is_card = self.torch_device.type == "cuda"
        self.pinned = _PinnedPool(self._is_card)
        self._streams: list[Any] = []
        self._unfinished: collections.deque[Any] = collections.deque()
        self._lock = _forks.Lock()
        self._making = threading.local()

    def choose_card(self) -> None:
        """Settles the card.

        Plain "cuda" is the thread's current one, which a script may set late.
        """
        if not self._is_card:
            return
        index = self._asked.index
        card = torch.device("cuda", torch.cuda.current_device() if index is None else index)
        if card != self.torch_device or not self._streams:
            self.torch_device = card
            self._streams = [torch.cuda.Stream(card) for _ in range(_STREAMS)]
            self._turns = itertools.cycle(self._streams)

    @contextlib.contextmanager
    def queuing(self, aside: bool) -> Iterator[Handover]:
        """Sends the work within to a side stream if `aside`, and else to the current one."""
        handover = Handover()
        if not self._is_card:
            yield handover
            return
        if not self._streams:
            self.choose_card()
        # First, since a new thread's first CUDA call would make a context on card 0.
        with torch.cuda.device(self.torch_device):
            self._wait_for_room()
            current = torch.cuda.current_stream(self.torch_device)
            handover.stream = next(self._turns) if aside else current
            self._making.tensors = handover.tensors
            try:
                with torch.cuda.stream(handover.stream):
                    yield handover
            finally:
                del self._making.tensors
                handover.ready = torch.cuda.Event(blocking=True)  # sleeps, and does not spin
                handover.ready.record(handover.stream)
                self._unfinished.append(handover.ready)

    def catch_up(self) -> None:
        """Makes later work on the side streams wait for what this thread has queued so far."""
        for stream in self._streams:
            stream.wait_stream(torch.cuda.current_stream(self.torch_device))

    def scratch(self, size: int) -> Any:
        """Allocates device bytes that only the current stream will use."""
        # Few different sizes, so that freed blocks fit later batches.
        step = 1 << max(size.bit_length() - 3, 0)
        return self._empty(-(-size // step) * step)[:size]

    def result(self, size: int) -> Any:
        """Allocates device bytes that the consumer will get."""
        return self._hand_over(self._empty(size))

    def adopt(self, tensor: Any) -> Any:
        """Moves a tensor to this device, as a part of the batch that this thread is making."""
        if tensor.is_cpu and self._is_card:
            tensor = tensor.contiguous().pin_memory()
        return self._hand_over(tensor.to(self.torch_device, non_blocking=True))

    def upload(self, array: NDArray[Any]) -> Any:
        """Queues a copy of an array to this device, as a part of the batch."""
        dtype = torch_dtype(array.dtype)
        if self.pinned.owner_of(array) is None:
            pinned = torch.empty(array.shape, dtype=dtype, device="cpu", pin_memory=self._is_card)
            pinned.numpy()[...] = array
            return self._hand_over(pinned.to(self.torch_device, non_blocking=True))
        tensor = self._hand_over(torch.empty(array.shape, dtype=dtype, device=self.torch_device))
        self.copy_in(tensor.view(-1).view(torch.uint8), array.ravel().view(np.uint8))
        return tensor

    def copy_in(self, out: Any, data: Bytes) -> None:
        """Queues a copy of bytes into `out`. Those from `pinned` are not copied on the host."""
        # PyTorch holds pinned memory back for a copy only if the copy reads its own tensor.
        if (owner := self.pinned.owner_of(data)) is None:
            pinned = self.pinned.take(len(data))
            pinned[:] = data
            data, owner = pinned, pinned.base
        start = data.ctypes.data - owner.data_ptr()
        out.copy_(owner[start : start + len(data)], non_blocking=True)

    def _hand_over(self, tensor: Any) -> Any:
        getattr(self._making, "tensors", []).append(tensor)
        return tensor

    def _empty(self, size: int) -> Any:
        return torch.empty(size, dtype=torch.uint8, device=self.torch_device)

    def _wait_for_room(self) -> None:
        with self._lock:
            while len(self._unfinished) > _MOST_UNFINISHED:
                self._unfinished.popleft().synchronize()


def _usable(name: Any) -> Any:
    device = torch.device(name)
    if emulating():
        return torch.device("cpu")
    if not torch.cuda.is_available():
        built = torch.version.cuda or torch.version.hip
        why = "PyTorch finds no GPU or no driver" if built else "this PyTorch is built without one"
        raise RuntimeError(f'device={str(name)!r} needs a GPU, but {why}; pass device="cpu"')
    if (device.index or 0) >= (count := torch.cuda.device_count()):
        raise RuntimeError(f"device={str(name)!r} does not exist: PyTorch sees {count} GPUs")
    return device
