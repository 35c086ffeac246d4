"""Runs a Plan's steps for the whole batch, on the stored images."""

import numpy as np

from feedline import _native
from feedline._backends.target import Target
from feedline._runtime.workers import Workers


def mix(target: Target, workers: Workers) -> None:
    for weight, box in target.plan.mixes:
        if box is None:
            images = target.memory.reshape(len(target.plan.heights), -1)
            _native.mix_images(workers.native, images, target.format.dtype, weight)
        else:
            top, left, bottom, right = box
            images = target.stacked()
            if target.format.channels_last:
                part = images[:, top:bottom, left:right]
            else:
                part = images[..., top:bottom, left:right]
            last = np.array(part[-1])
            # Backwards and a row at a time, which needs no copy of the batch.
            for row in range(len(part) - 1, 0, -1):
                part[row] = part[row - 1]
            part[0] = last
