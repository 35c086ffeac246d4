"""Small tables that kernels read. They have the values of their equivalents in native/pixels."""

import functools
from statistics import NormalDist
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._types import Floats, Ints

Singles: TypeAlias = NDArray[np.float32]


@functools.cache
def lanczos() -> Singles:
    """Eight weights for each 32nd of a pixel, from 0 to 32."""
    distances = np.arange(-3, 5) - np.arange(33)[:, None] / 32
    exact = np.sinc(distances) * np.sinc(distances / 4)
    return np.asarray(exact / exact.sum(axis=1, keepdims=True), np.float32)


@functools.cache
def normal_quantiles() -> Singles:
    """4,096 equally likely values, each at the end of the CPU's 21 steps of bisection."""
    exact = np.array([NormalDist().inv_cdf((i + 0.5) / 4096) for i in range(4096)])
    return np.asarray((np.floor(exact * 2**18) + 0.5) / 2**18, np.float32)


def gaussians(radii: Floats, sigmas: Floats) -> tuple[Singles, Ints]:
    """For each row, weights from the centre outwards, and the index of the last that matters.

    The centre's weight is halved, because a blur adds pixels in pairs. A sigma of 0 is a box.
    """
    offsets = np.arange(int(radii.max()) + 1)
    spreads = np.where(sigmas > 0, sigmas.astype(np.float32), np.inf)[:, None]
    weights = np.exp(-((offsets / spreads) ** 2) / 2).astype(np.float32)
    weights[(offsets > radii[:, None]) | (weights < 1e-6)] = 0
    totals = 2 * weights.sum(axis=1, dtype=np.float64, keepdims=True) - 1
    table = (weights / totals).astype(np.float32)
    table[:, 0] /= 2
    return table, np.count_nonzero(weights, axis=1) - 1
