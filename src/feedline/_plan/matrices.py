"""Maps of the plane as arrays of shape (rows, 3, 3). Pixel (0, 0) reaches from (0, 0) to (1, 1)."""

from typing import Any

import numpy as np

from feedline._types import Floats


def affine(count: int, *entries: Any) -> Floats:
    """Returns the maps from (x, y) to (a x + b y + c, d x + e y + f), for entries a to f."""
    matrices = np.empty((count, 9))
    for column, entry in enumerate((*entries, 0, 0, 1)):
        matrices[:, column] = entry
    return matrices.reshape(count, 3, 3)


def reverse(matrices: Floats) -> Floats:
    """Returns the inverse maps up to a factor, which a map ignores. So it never fails."""
    first, second, third = matrices.transpose(1, 0, 2)
    return np.stack([np.cross(second, third), np.cross(third, first), np.cross(first, second)], 2)


def send(matrices: Floats, points: Floats) -> Floats:
    """Maps points of shape (rows, any, 2). One beyond the horizon goes far away."""
    x, y = points[..., 0], points[..., 1]
    u, v, depth = (
        row[:, 0, None] * x + row[:, 1, None] * y + row[:, 2, None]
        for row in matrices.transpose(1, 0, 2)
    )
    depth = np.maximum(depth, 1e-30)
    return np.stack([u / depth, v / depth], axis=-1)
