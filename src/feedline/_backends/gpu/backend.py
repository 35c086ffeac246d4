"""What a loader with a GPU device uses in place of the CPU back end."""

import importlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from feedline import _checks
from feedline._backends.gpu.device import Device
from feedline._backends.gpu.emulation import emulating
from feedline._backends.gpu.target import DeviceTarget
from feedline._backends.target import Target
from feedline._codecs.images import EncodedImages, RawImages
from feedline._containers.frameworks import Framework
from feedline._plan.output import Format
from feedline._plan.plan import FinishedPlan
from feedline._plan.steps import Kernel, Op

# Some images, what to make of them, and the form of the result.
Order: TypeAlias = tuple[object, FinishedPlan, Format]

_FILTER_COLUMN = 13


class Gpu:
    def __init__(self, device: Any, use_kernels: bool) -> None:
        self.device = Device(device)
        self.framework = _Uploading(self.device)
        self.use_kernels = use_kernels

    def kernels(self) -> Any:
        """The module with `render` and `mix`. A loader that only uploads needs no Triton."""
        _checks.import_extra("triton", "gpu")
        return importlib.import_module("feedline._backends.gpu.render")

    def check_kernels(self) -> None:
        """Raises now if Triton could not launch a kernel later."""
        triton = _checks.import_extra("triton", "gpu")
        if emulating():
            return
        try:
            triton.runtime.driver.active.get_current_device  # noqa: B018 (it builds the launcher)
        except Exception as error:
            raise RuntimeError(
                f'backend="gpu" needs Triton, which cannot start here ({error}); install a C '
                'compiler and the Python headers, or pass backend="cpu"'
            ) from error

    def prepare(self, orders: Sequence[Order]) -> tuple[list[Target], Any]:
        """Targets in device memory, and `kernels()`; or in pinned memory for the CPU, and None."""
        if all(self._can_run(images, plan) for images, plan, _ in orders):
            return [DeviceTarget(*order[1:], self.device) for order in orders], self.kernels()
        return [Target(*order[1:], self.device.pinned) for order in orders], None

    def _can_run(self, images: object, plan: FinishedPlan) -> bool:
        """The recipe decides this. The files and their marks have no say."""
        if not self.use_kernels or not isinstance(images, EncodedImages | RawImages):
            return False
        if isinstance(images, EncodedImages) and (images.options.fast or images.options._as_opencv):
            return False
        # The later filters are OpenCV's, which do not round between their passes.
        ops, filters = plan.programs[:, :, 0], plan.programs[:, :, _FILTER_COLUMN]
        foreign = (ops == Op.RESAMPLE) & (filters > Kernel.OVERLAP)
        # What follows a row's store step means nothing.
        return not (foreign.any() and (foreign & ((ops == Op.STORE).cumsum(axis=1) == 0)).any())


class _Uploading(Framework):
    def __init__(self, device: Device) -> None:
        super().__init__("torch")
        self._device = device

    def adopt(self, value: Any, bfloat16: bool = False) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            tensor = self._device.upload(value)
            return tensor.view(torch.bfloat16) if bfloat16 else tensor
        return self._device.adopt(value) if isinstance(value, torch.Tensor) else value
