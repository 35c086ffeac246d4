"""`fl.to_tensor` for pixels that are in device memory already."""

from typing import Any

import torch

from feedline._data.tensors import as_torch
from feedline._plan.output import DataType
from feedline._types import Floats


def output_beside(pixels: Any, shape: tuple[int, ...], dtype: DataType) -> Any:
    """Returns an empty tensor on the same device as `pixels`."""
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
    out, channels = as_torch(out), pixels.shape[3]
    if out.device != pixels.device:
        raise ValueError(f"out must be on {pixels.device}, like the images, not on {out.device}")
    values = pixels[:, : size[0], : size[1]].to(torch.float32)
    values = values.flip(3) if reverse else values
    # Python's numbers travel with the launch. A tensor of them would make the host wait for a copy.
    for channel in range(channels):
        values[..., channel].mul_(float(scale[channel])).add_(float(bias[channel]))
    values = values if channels_last else values.permute(0, 3, 1, 2)
    out.view(values.shape).copy_(values)
