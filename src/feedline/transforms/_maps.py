"""The matrices of warps, from output to input, as Pillow and torchvision make them."""

from typing import Any

import numpy as np

from feedline._plan import matrices
from feedline._plan.ops import Sampling, WarpKernel
from feedline._plan.plan import Plan
from feedline._types import Floats, Ints
from feedline.transforms._fill import Fills

_FIXED_POINT = 2.0**16


def about(center: tuple[Any, Any], target: tuple[Any, Any], linear: list[Floats]) -> Floats:
    """Returns the map with this 2 x 2 part that moves the point `center` to `target`."""
    (a, b, c, d), (x, y) = linear, target
    return matrices.affine(
        len(a), a, b, center[0] - (a * x + b * y), c, d, center[1] - (c * x + d * y)
    )


def rotation(
    plan: Plan, degrees: Floats, center: tuple[float, ...] | None = None, expand: bool = False
) -> tuple[Floats, tuple[Ints, Ints]]:
    """Returns the maps that turn counter-clockwise, and the size of the results."""
    heights, widths = plan.heights, plan.widths
    angle = np.radians(degrees % 360)
    cos, sin = np.cos(angle).round(15), np.sin(angle).round(15)
    pivot = (widths / 2, heights / 2) if center is None else (center[0], center[1])
    maps = about(pivot, pivot, [cos, -sin, sin, cos])
    if not expand:
        return maps, (heights, widths)

    size = np.stack([widths, heights], axis=1)
    corners = matrices.send(maps, size[:, None] * np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]))
    low, high = corners.min(axis=1), corners.max(axis=1)
    quarter_turns = (degrees % 90 == 0)[:, None] & (center is None)
    grown = np.where(quarter_turns, np.rint(high - low), np.ceil(high) - np.floor(low))
    maps[:, :2, 2] = matrices.send(maps, (size - grown)[:, None] / 2)[:, 0]
    new_widths, new_heights = grown.astype(np.int64).T
    return maps, (new_heights, new_widths)


def perspective(plan: Plan, x: Floats, y: Floats) -> Floats:
    """Returns the maps that put the corners at x and y, which are (4, rows) and run clockwise.

    Where the corners make no convex shape there is no such map, and the image stays as it is.
    """
    points = np.stack([x, y, np.ones_like(x)], axis=2)
    # Weights with which the three other corners add up to the bottom right one.
    others = points[[0, 1, 3]].transpose(1, 2, 0)
    weights = (matrices.reverse(others) @ points[2, :, :, None]).transpose(0, 2, 1)
    origin, right, down = (others * weights).transpose(2, 0, 1)
    last_x, last_y = (np.maximum(sides - 1, 1)[:, None] for sides in (plan.widths, plan.heights))
    maps = matrices.reverse(
        np.stack([(right + origin) / last_x, (down + origin) / last_y, -origin], 2)
    )
    signs = np.sign(weights[:, 0]) * [-1, 1, 1]
    maps[(np.abs(signs.sum(axis=1)) < 3) | (maps[:, 2, 2] == 0)] = np.eye(3)
    return maps


def warp_affine(
    plan: Plan,
    maps: Floats,
    sampling: Sampling,
    fills: Fills,
    size: tuple[Ints, Ints] | None = None,
) -> None:
    """Adds an affine warp to the plan, with Pillow's rounding for the nearest pixel."""
    # Pillow looks for the nearest pixel in fixed point, unless the axes stay as they are.
    fixed = ((maps[:, 0, 1] != 0) | (maps[:, 1, 0] != 0)) & (sampling.kernel == WarpKernel.NEAREST)
    if fixed.any():
        steps = maps[fixed, :2]
        steps[..., 2] += (steps[..., 0] + steps[..., 1]) / 2
        steps = np.floor(steps * _FIXED_POINT + 0.5) / _FIXED_POINT
        steps[..., 2] -= (steps[..., 0] + steps[..., 1]) / 2
        maps[fixed, :2] = steps
    plan.warp(maps, sampling, *fills, size)
