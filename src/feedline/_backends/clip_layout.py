"""Reorders stored clips for the layout in which their channels come before their frames."""

import numpy as np

from feedline import _native
from feedline._backends.output_buffer import OutputBuffer
from feedline._runtime.workers import Workers
from feedline._types import Ints


def put_channels_first(output: OutputBuffer, counts: Ints, workers: Workers) -> None:
    """Turns each sample from (frames, C, H, W) into (C, frames, H, W), in place."""
    offsets, channels = output.offsets[np.append(0, counts.cumsum())], output.plan.channels
    if isinstance(output.memory, np.ndarray):
        _native.put_channels_first(workers.native, output.memory, offsets, counts, channels)
        return
    for count, start, end in zip(counts.tolist(), offsets[:-1], offsets[1:], strict=True):
        clip = output.memory[start:end]  # a tensor on a GPU
        clip.copy_(clip.view(count, channels, -1).transpose(0, 1).reshape(-1))
