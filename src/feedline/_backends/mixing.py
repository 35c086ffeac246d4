"""Runs a plan's blends, which mix the whole batch, on the stored images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._backends.output_buffer import OutputBuffer
from feedline._plan.output import STORAGE
from feedline._runtime.workers import Workers


def blend_into(own: NDArray[Any], other: NDArray[Any], weight: float, workers: Workers) -> None:
    """Sets `own` to `weight * own + (1 - weight) * other`."""
    pair = np.stack([own, other])
    rows = pair.reshape(2, -1).view(np.uint8)
    _native.mix_images(workers.native, rows, STORAGE.index(own.dtype), weight)
    own[...] = pair[0]


def mix(output: OutputBuffer, workers: Workers) -> None:
    """Applies the plan's MixUp and CutMix to a buffer, in place."""
    for weight, box in output.plan.blends:
        if box is None:
            rows = output.memory.reshape(output.plan.samples, -1)
            _native.mix_images(workers.native, rows, output.format.dtype, weight)
        else:
            top, left, bottom, right = box
            images = output.stacked()
            images = images.reshape(output.plan.samples, -1, *images.shape[1:])
            if output.format.channels_last:
                part = images[:, :, top:bottom, left:right]
            else:
                part = images[..., top:bottom, left:right]
            last = np.array(part[-1])
            # Backwards and a row at a time, which needs no copy of the batch.
            for row in range(len(part) - 1, 0, -1):
                part[row] = part[row - 1]
            part[0] = last
