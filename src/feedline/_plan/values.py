"""What pixels mean as numbers. Steps work on 8-bit pixels, and the store step scales them."""

from typing import Any

import numpy as np

from feedline._plan.columns import ALL, Column, Rows
from feedline._plan.output import DataType
from feedline._plan.steps import MAX_CHANNELS
from feedline._types import Floats


class Values:
    """A pixel of channel c in row i stands for `pixel * scale[c][i] + bias[c][i]`, as `dtype`."""

    def __init__(self, count: int, dtype: DataType = DataType.UINT8) -> None:
        """With a `dtype` of floats, the input itself holds floats in place of pixels."""
        self.dtype = dtype
        self.from_floats = dtype != DataType.UINT8
        # Whether black has been moved away from 0, after which changing colours has no meaning.
        self.shifted = False
        self.scale = [Column(count, 1.0, float) for _ in range(MAX_CHANNELS)]
        self.bias = [Column(count, 0.0, float) for _ in range(MAX_CHANNELS)]

    def rescale(
        self, rows: Rows, channel: int, scale: float | Floats, bias: float | Floats
    ) -> None:
        scale, bias = _double(scale), _double(bias)
        self.shifted |= isinstance(bias, np.ndarray) or bias != 0
        self.scale[channel][rows] = self.scale[channel][rows] * scale
        self.bias[channel][rows] = self.bias[channel][rows] * scale + bias

    def spread_first_channel(self) -> None:
        for channel in range(1, MAX_CHANNELS):
            self.scale[channel][ALL] = self.scale[0][ALL]
            self.bias[channel][ALL] = self.bias[0][ALL]

    def pixel_for(self, rows: Rows, channel: int, value: float) -> Floats:
        """The pixel that stands for `value`. It may be fractional, or outside 0 to 255."""
        pixel: Floats = (value - self.bias[channel].array(rows)) / self.scale[channel][rows]
        return pixel

    def arguments(self) -> list[Any]:
        """Those of Op.STORE."""
        return [column[ALL] for column in self.scale + self.bias]


def _double(value: float | Floats) -> float | Floats:
    # A Python float times a float32 would be a float32.
    return value.astype(np.float64) if isinstance(value, np.ndarray) else float(value)
