"""What pixels mean as numbers. Steps work on 8-bit pixels, and the store step scales them."""

from typing import Any

import numpy as np

from feedline._arrays import filled
from feedline._plan.columns import Rows
from feedline._plan.output import DataType
from feedline._plan.steps import MAX_CHANNELS
from feedline._types import Floats


class Values:
    """A pixel of channel c stands for `pixel * scale[c] + bias[c]`, as `dtype`.

    Each of those is a plain number until rows differ, and then an array that is never edited.
    """

    def __init__(self, count: int, dtype: DataType = DataType.UINT8) -> None:
        """With a `dtype` of floats, the input itself holds floats in place of pixels."""
        self._count = count
        self.dtype = dtype
        self.from_floats = dtype != DataType.UINT8
        # Whether black or white has been moved, after which changing colours has no meaning.
        self.shifted = False
        self.scale: list[Any] = [1.0] * MAX_CHANNELS
        self.bias: list[Any] = [0.0] * MAX_CHANNELS

    def rescale(
        self, rows: Rows, channel: int, scale: float | Floats, bias: float | Floats
    ) -> None:
        self.shifted |= isinstance(bias, np.ndarray) or bias != 0
        if not (type(rows) is slice and type(scale) is type(bias) is float):
            scale, bias = self._for_all(rows, scale, 1.0), self._for_all(rows, bias, 0.0)
        self.scale[channel] = self.scale[channel] * scale
        self.bias[channel] = self.bias[channel] * scale + bias

    def spread_first_channel(self) -> None:
        self.scale, self.bias = self.scale[:1] * MAX_CHANNELS, self.bias[:1] * MAX_CHANNELS

    def scale_of(self, rows: Rows, channel: int) -> Floats:
        return filled(self._count, self.scale[channel], float)[rows]

    def pixel_for(self, rows: Rows, channel: int, value: float) -> Floats:
        """The pixel that stands for `value`. It may be fractional, or outside 0 to 255."""
        bias = filled(self._count, self.bias[channel], float)[rows]
        pixel: Floats = (value - bias) / self.scale_of(rows, channel)
        return pixel

    def _for_all(self, rows: Rows, own: float | Floats, elsewhere: float) -> Floats:
        numbers = filled(self._count, elsewhere, float)
        numbers[rows] = own
        return numbers
