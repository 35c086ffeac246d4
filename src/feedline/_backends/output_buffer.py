"""The memory that the results of some programs fill."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._arrays import counting, filled
from feedline._plan.layer import FinishedPlan
from feedline._plan.output import STORAGE, Format
from feedline._runtime.buffers import BufferPool
from feedline._types import Ints


class OutputBuffer:
    """Holds the results of a plan one after another, without gaps."""

    def __init__(self, plan: FinishedPlan, format_: Format, buffers: BufferPool) -> None:
        self.plan = plan
        self.format = format_
        pixel_bytes = plan.channels * STORAGE[format_.dtype].itemsize
        # In bytes, with the end of the last result as a last entry.
        if plan.size:
            self.offsets = counting(len(plan.heights) + 1) * (math.prod(plan.size) * pixel_bytes)
        else:
            self.offsets = filled(len(plan.heights) + 1, 0)
            (plan.heights * plan.widths * pixel_bytes).cumsum(out=self.offsets[1:])
        self.memory = buffers.take(int(self.offsets[-1]))

    @property
    def values(self) -> NDArray[Any]:
        """All results as one flat array of their type."""
        return self.memory.view(STORAGE[self.format.dtype])

    @property
    def shapes(self) -> Ints:
        """A row with the shape of each result."""
        plan = self.plan
        channels = np.full(len(plan.heights), plan.channels)
        return np.array(self._in_layout(channels, plan.heights, plan.widths)).T

    def image(self, row: int) -> NDArray[Any]:
        """Returns a view of one result."""
        result = self.memory[self.offsets[row] : self.offsets[row + 1]]
        shape = self._in_layout(self.plan.channels, self.plan.heights[row], self.plan.widths[row])
        return result.view(STORAGE[self.format.dtype]).reshape(shape)

    def stacked(self) -> NDArray[Any]:
        """Returns all results as one array. They must agree in size."""
        assert self.plan.size
        return self.values.reshape(-1, *self._in_layout(self.plan.channels, *self.plan.size))

    def for_native(self, start: int, stop: int) -> _native.Target:
        """Some rows' programs and memory, as the native renderers take them."""
        return _native.Target(
            self.plan.programs[start:stop],
            self.plan.constants,
            self.memory,
            self.offsets[start : stop + 1],
            self.format.dtype,
            self.format.channels_last,
        )

    def _in_layout(self, channels: Any, height: Any, width: Any) -> tuple[Any, Any, Any]:
        return (height, width, channels) if self.format.channels_last else (channels, height, width)
