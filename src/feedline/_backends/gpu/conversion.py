"""The store step on its own, for pixels that are in device memory already."""

import functools
from typing import Any

import numpy as np
import torch

from feedline._backends.gpu.device import Device
from feedline._backends.gpu.kernels import output
from feedline._backends.gpu.views import Views
from feedline._backends.gpu.work import Work
from feedline._containers.tensors import as_torch
from feedline._plan.output import DataType
from feedline._runtime.workers import Workers
from feedline._types import Floats


def output_beside(pixels: Any, shape: tuple[int, ...], dtype: DataType) -> Any:
    return pixels.new_empty(shape, dtype=getattr(torch, str(dtype)))


def convert(
    pixels: Any,
    out: Any,
    size: tuple[int, int],
    channels_last: bool,
    scale: Floats,
    bias: Floats,
    reverse: bool,
) -> None:
    """Queues `out = pixels * scale + bias`, for a top-left part, on the current stream.

    `pixels` are NHWC with any strides, and `out` is contiguous.
    """
    out, (count, _, _, channels) = as_torch(out), pixels.shape
    if out.device != pixels.device:
        raise ValueError(f"out must be on {pixels.device}, like the images, not on {out.device}")
    if not count:
        return
    if channels_last:
        out = out.view(count, *size, channels).permute(0, 3, 1, 2)
    else:
        out = out.view(count, channels, *size)
    if out.untyped_storage().data_ptr() == pixels.untyped_storage().data_ptr():
        pixels = pixels.clone()
    pixels = pixels.permute(0, 3, 1, 2)
    if np.dot(pixels.shape[1:], pixels.stride()[1:]) >= 2**31:  # too far apart for a view
        pixels = pixels.contiguous()

    device = _device(out.device)
    source = _views(pixels)
    if reverse:
        source.table[:, 0] += (channels - 1) * pixels.stride(1)
        source.table[:, 4] *= -1
    batch = out.view(torch.int16) if out.dtype == torch.bfloat16 else out
    with device.queuing(aside=False):
        work = Work(device, Workers())
        factors = [*np.resize(scale, 4), *np.resize(bias, 4)]
        work.run_on(output.store, _views(out), source, (), factors, [batch])
        work.run(memory=pixels)


_device = functools.cache(Device)


def _views(tensor: Any) -> Views:
    step, *strides = tensor.stride()
    table = np.tile([0, *tensor.shape[1:], *strides], (len(tensor), 1))
    table[:, 0] = np.arange(len(tensor)) * step
    return Views(table)
