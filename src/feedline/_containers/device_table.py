"""The device's copy of a TensorBatch's descriptors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


class DeviceTable:
    """A uint8 tensor with a row for each descriptor. It never moves."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows
        self._copied: Any = None

    @classmethod
    def beside(cls, member: Any, shape: tuple[int, int]) -> "DeviceTable":
        device = as_torch(member).device
        if device.type != "cuda":
            raise ValueError(f"descriptors can be exported to a GPU, but not to {device}")
        return cls(torch.empty(shape, dtype=torch.uint8, device=device))

    @classmethod
    def in_buffer(cls, buffer: Any, shape: tuple[int, int]) -> "DeviceTable":
        return cls(as_torch(buffer).view(torch.uint8).view(-1)[: shape[0] * shape[1]].view(shape))

    def update(self, start: int, descriptors: NDArray[np.void], stream: Any) -> None:
        """Queues the copy. Work queued on `stream` after this sees every export so far."""
        stream = _as_stream(stream, self.rows.device)
        if self._copied is not None:
            stream.wait_event(self._copied)
        self.rows.record_stream(stream)
        if len(descriptors):
            # Fresh pinned memory, so the host need not wait until the last copy has read its own.
            staged = torch.from_numpy(descriptors.view(np.uint8)).pin_memory()
            with torch.cuda.stream(stream):
                part = self.rows[start : start + len(descriptors)]
                part.copy_(staged.view(part.shape), non_blocking=True)
            self._copied = stream.record_event()


def as_torch(tensor: Any) -> Any:
    """Without a copy."""
    if isinstance(tensor, torch.Tensor):
        return tensor
    return torch.from_dlpack(tensor) if hasattr(tensor, "__dlpack__") else torch.as_tensor(tensor)


def _as_stream(stream: Any, device: Any) -> Any:
    if stream is None:
        return torch.cuda.current_stream(device)
    if isinstance(stream, torch.cuda.Stream):
        return stream
    handle = stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream
    if not isinstance(handle, int):
        raise TypeError(f"tensors on a GPU need a CUDA stream or its handle, not {stream!r}")
    return (
        torch.cuda.ExternalStream(handle, device) if handle else torch.cuda.default_stream(device)
    )
