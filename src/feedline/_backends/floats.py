"""Runs Plans on floats, such as a user's function returns: crops, flips, erasing and scaling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._backends.target import Target
from feedline._plan.output import DataType
from feedline._plan.steps import MAX_CHANNELS, Op
from feedline._runtime.workers import Workers
from feedline._types import Floats


class FloatImages:
    """HWC arrays of float32 that agree in their channels."""

    def __init__(self, arrays: Sequence[NDArray[np.float32]]) -> None:
        self.arrays = arrays
        self.heights, self.widths, _ = np.array([array.shape for array in arrays]).T.copy()
        self.channels: int = arrays[0].shape[2]


def render_floats(images: FloatImages, targets: Sequence[Target], workers: Workers) -> None:
    def render_row(row: int) -> None:
        for target in targets:
            image = _run(target.plan.programs[row], images.arrays[row])
            if target.format.dtype == DataType.BFLOAT16:
                image = _bfloat16_bits(image)
            target.image(row)[...] = (
                image if target.format.channels_last else image.transpose(2, 0, 1)
            )

    for future in [workers.samples.submit(render_row, row) for row in range(len(images.arrays))]:
        future.result()


def _run(program: Floats, image: NDArray[Any]) -> NDArray[Any]:
    for step in program:
        op, arguments = step[0], step[1:]
        if op == Op.STORE:
            scale, bias = _by_channel(arguments, image)
            stored: NDArray[Any] = image * scale + bias
            return stored
        if op == Op.RESAMPLE:
            image = image[_kept(arguments[:6]), _kept(arguments[6:12])]
        else:
            assert op == Op.ERASE
            image = _erased(arguments, image)
    raise AssertionError("a program stores nothing")


def _kept(axis: Floats) -> slice:
    origin, _, _, start, count, is_reversed = map(int, axis)
    first, last = origin + start, origin + start + count - 1
    return slice(last, first - 1 if first else None, -1) if is_reversed else slice(first, last + 1)


def _erased(arguments: Floats, image: NDArray[Any]) -> NDArray[Any]:
    top, left, height, width = map(int, arguments[:4])
    mean, deviation = _by_channel(arguments[4:], image)
    rng = np.random.default_rng(int(arguments[4 + 2 * MAX_CHANNELS]))
    noise = rng.standard_normal((height, width, len(mean)), np.float32) if deviation.any() else 0
    image = image.copy()
    image[top : top + height, left : left + width] = mean + deviation * noise
    return image


def _by_channel(arguments: Floats, image: NDArray[Any]) -> NDArray[np.float32]:
    """The next two sets of MAX_CHANNELS numbers."""
    return arguments[: 2 * MAX_CHANNELS].reshape(2, -1)[:, : image.shape[2]].astype(np.float32)


def _bfloat16_bits(image: NDArray[np.float32]) -> NDArray[Any]:
    bits = image.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16).view(np.int16)
