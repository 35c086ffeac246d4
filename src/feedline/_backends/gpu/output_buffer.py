"""The device memory that the results of some programs fill."""

from typing import Any

import torch

from feedline._backends.gpu.device import Device
from feedline._backends.gpu.views import Views
from feedline._backends.output_buffer import OutputBuffer
from feedline._plan.layer import FinishedPlan
from feedline._plan.output import STORAGE, DataType, Format
from feedline._runtime.buffers import BufferPool


class DeviceBuffer(OutputBuffer):
    """An OutputBuffer in device memory."""

    memory: Any

    def __init__(self, plan: FinishedPlan, format_: Format, device: Device) -> None:
        self.device = device
        super().__init__(plan, format_, _Results(device))

    @property
    def values(self) -> Any:
        return self.memory.view(getattr(torch, str(self.format.dtype)))

    @property
    def stored(self) -> Any:
        """The values as kernels take them."""
        bfloat16 = self.format.dtype == DataType.BFLOAT16
        return self.memory.view(torch.int16) if bfloat16 else self.values

    @property
    def views(self) -> Views:
        """Where each result lies in `stored`."""
        plan, format_ = self.plan, self.format
        offsets = self.offsets[:-1] // STORAGE[format_.dtype].itemsize
        return Views.dense(offsets, plan.channels, plan.heights, plan.widths, format_.channels_last)


class _Results(BufferPool):
    """A pool that hands out device memory for the consumer."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def take(self, size: int) -> Any:
        return self._device.result(size)
