"""Gives a geometric op to one layer, in that layer's own size and with its own filter and fill."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from feedline._plan.columns import Rows
from feedline._plan.layer import Layer, Role
from feedline._plan.ops import MAX_CHANNELS, Edge, Filter, Kernel, Sampling, WarpKernel
from feedline._plan.output import DataType
from feedline._types import Bools, Floats

NEAREST_FILTER = Filter(Kernel.NEAREST, False, Edge.REPEAT)
NEAREST_SAMPLING = Sampling(WarpKernel.NEAREST)


def grid_of(layers: Sequence[Layer]) -> int:
    """Returns the least length in the first layer that is a whole number of pixels in all."""
    return math.lcm(*((layer.scale / layers[0].scale).denominator for layer in layers))


def snapped(lengths: Sequence[Any], grid: int, up: bool = False, least: int = 0) -> list[Any]:
    """Rounds lengths that vary by row to the grid, and refuses fixed ones that are off it."""
    for length in lengths:
        if not isinstance(length, np.ndarray) and length % grid:
            raise ValueError(
                f"a size of {length} has no whole number of pixels in a field with a smaller "
                f"scale=; use a multiple of {grid}"
            )
    return [np.maximum((length + up * (grid - 1)) // grid * grid, least) for length in lengths]


def scaled(lengths: Sequence[Any], ratio: Fraction) -> Sequence[Any]:
    """Converts lengths to the pixels of a layer that is `ratio` times as large."""
    return [length * ratio.numerator // ratio.denominator for length in lengths]


def scaled_maps(maps: Floats, ratio: Fraction) -> Floats:
    """The same maps, for pictures `ratio` times as large."""
    stretch = np.array([float(ratio), float(ratio), 1])
    stretched: Floats = maps * stretch[:, None] / stretch
    return stretched


def by_growth(filter_: Filter, grows: Bools) -> Filter:
    """Switches OpenCV's area filter to the one that OpenCV uses where either axis grows."""
    changes = grows & (filter_.kernel == Kernel.OPENCV_AREA)
    return filter_._replace(kernel=np.where(changes, Kernel.OPENCV_GROWING_AREA, filter_.kernel))


def fill_of(layer: Layer, rows: Rows, color: Sequence[float], mask_fill: int | None) -> list[Any]:
    """Returns the value outside the layer's pictures, as an op takes it."""
    if layer.role == Role.IMAGE:
        return layer.pixels_for(rows, "fill", color)
    overridden = layer.role == Role.MASK and layer.table is None and mask_fill is not None
    if overridden and layer.dtype == DataType.UINT8 and mask_fill not in range(256):
        raise ValueError(f"{layer.name} is uint8, so its fill cannot be {mask_fill}; see fl.Mask")
    return [mask_fill if overridden else layer.fill] * MAX_CHANNELS


def require_aligned(layers: Sequence[Layer], rows: Rows) -> None:
    """Refuses geometry for layers of which some have been resized on their own."""
    sizes = [[axis.count.array(rows) for axis in (each.track.y, each.track.x)] for each in layers]
    for layer, size in zip(layers, sizes, strict=True):
        ratio = layer.scale / layers[0].scale
        if not np.array_equal(
            np.multiply(size, ratio.denominator), np.multiply(sizes[0], ratio.numerator)
        ):
            raise ValueError(
                f"{layers[0].name} and {layer.name} no longer have the same size, so they cannot "
                "share a geometric transform; put the one that resizes only one of them after it"
            )
