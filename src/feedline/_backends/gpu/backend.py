"""The back end that delivers batches on a GPU, and may render them there."""

import importlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from feedline import _checks
from feedline._backends.base import Handover, Renderable, Request
from feedline._backends.cpu import CpuBackend
from feedline._backends.gpu.device import Device
from feedline._backends.gpu.emulation import emulating
from feedline._backends.gpu.output_buffer import DeviceBuffer
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.images import EncodedImages, Images
from feedline._plan.layer import FinishedPlan
from feedline._plan.ops import Kernel, Op, arguments_of, runs
from feedline._runtime.workers import Workers


class GpuBackend(CpuBackend):
    """Renders with the GPU's kernels where it may, and else renders on the CPU and uploads."""

    on_device = True

    def __init__(self, device: Any, use_kernels: bool) -> None:
        super().__init__("torch")
        self.device = Device(device)
        self._use_kernels = use_kernels

    def render(
        self, pictures: Renderable, requests: Sequence[Request], workers: Workers
    ) -> list[OutputBuffer]:
        if not (self._use_kernels and all(_has_kernels(pictures, each.plan) for each in requests)):
            pinned = [request._replace(buffers=self.device.pinned) for request in requests]
            return super().render(pictures, pinned, workers)
        # Only now, since a back end that merely uploads needs no Triton.
        kernels = importlib.import_module("feedline._backends.gpu.render")
        outputs: list[OutputBuffer] = [DeviceBuffer(*each[:2], self.device) for each in requests]
        kernels.render(pictures, outputs, workers)
        for output in outputs:
            kernels.mix(output, workers)
        return outputs

    def adopt(self, value: Any, bfloat16: bool = False) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            tensor = self.device.upload(value)
            return tensor.view(torch.bfloat16) if bfloat16 else tensor
        return self.device.adopt(value) if isinstance(value, torch.Tensor) else value

    def start_pass(self, aside: bool) -> None:
        self.device.choose_card()
        if aside:
            self.device.catch_up()  # the source may hold tensors that the consumer has just written

    def queuing(self, aside: bool) -> AbstractContextManager[Handover | None]:
        return self.device.queuing(aside)

    def check(self) -> None:
        if not self._use_kernels:
            return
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


def _has_kernels(pictures: Renderable, plan: FinishedPlan) -> bool:
    if not isinstance(pictures, Images) or (plan.blends and plan.samples != len(plan.heights)):
        return False
    if isinstance(pictures, EncodedImages):
        options, others = pictures.options, pictures.others.values()
        if options.fast or options._as_opencv or any(image.deep for image in others):
            return False
    resamples = plan.programs[(plan.programs[:, :, 0] == Op.RESAMPLE) & runs(plan.programs)]
    # The later filters are OpenCV's, which do not round between their passes.
    return not (arguments_of(Op.RESAMPLE, resamples, "kernel")[0] > Kernel.OVERLAP).any()
