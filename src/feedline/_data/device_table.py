"""The device's copy of a TensorBatch's descriptors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from feedline._data.tensors import as_torch

# The null handle, and cudaStreamLegacy.
_DEFAULT_STREAMS = (0, 1)


class DeviceTable:
    """The descriptors on a GPU, as a uint8 tensor with a row for each. Its address is fixed."""

    def __init__(self, rows: Any, written: Any = None) -> None:
        self.rows = rows
        # The event after the last write.
        self._written = written

    @staticmethod
    def beside(member: Any, shape: tuple[int, int]) -> "DeviceTable":
        device = as_torch(member).device
        if device.type != "cuda":
            raise ValueError(f"descriptors can be exported to a GPU, but not to {device}")
        return _fresh(torch.empty(shape, dtype=torch.uint8, device=device))

    @staticmethod
    def in_buffer(buffer: Any, shape: tuple[int, int]) -> "DeviceTable":
        return _fresh(
            as_torch(buffer).view(-1).view(torch.uint8)[: shape[0] * shape[1]].view(shape)
        )

    def update(self, start: int, descriptors: NDArray[np.void], stream: Any) -> None:
        """Queues a copy of changed descriptors. Later work on `stream` sees every export so far."""
        stream = _as_stream(stream, self.rows.device)
        if self.rows.is_cuda and stream.device != self.rows.device:
            raise ValueError(f"the stream must be on {self.rows.device}, not on {stream.device}")
        if self._written is not None:
            stream.wait_event(self._written)
        self.rows.record_stream(stream)
        if len(descriptors):
            # Fresh pinned memory, so the host need not wait until the last copy has read its own.
            staged = torch.from_numpy(descriptors.view(np.uint8).copy()).pin_memory()
            with torch.cuda.stream(stream):
                part = self.rows[start : start + len(descriptors)]
                part.copy_(staged.view(part.shape), non_blocking=True)
            self._written = stream.record_event()

    def wait(self) -> None:
        """Waits until no copy is under way."""
        if self._written is not None:
            self._written.synchronize()


def _fresh(rows: Any) -> DeviceTable:
    """Allocates the tensor. Copies wait for the current stream, which may still use its memory."""
    return DeviceTable(rows, torch.cuda.current_stream(rows.device).record_event())


def _as_stream(stream: Any, device: Any) -> Any:
    if stream is None:
        return torch.cuda.current_stream(device)
    if isinstance(stream, torch.cuda.Stream):
        return stream
    handle = stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream
    if not isinstance(handle, int):
        raise TypeError(f"tensors on a GPU need a CUDA stream or its handle, not {stream!r}")
    if handle in _DEFAULT_STREAMS:
        return torch.cuda.default_stream(device)
    return torch.cuda.ExternalStream(handle, device)
