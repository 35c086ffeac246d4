"""MXNet's `inter_method`, as steps of a Plan."""

from enum import IntEnum

import numpy as np

from feedline._interface.engine import Edge, Filter, Kernel
from feedline._interface.support import Ints
from feedline.transforms import BatchRNG, Plan


class Method(IntEnum):
    """The values of `inter_method`. The first five are OpenCV's."""

    NEAREST = 0
    LINEAR = 1
    CUBIC = 2
    AREA = 3
    LANCZOS = 4
    AUTO = 9
    RANDOM = 10


_KERNELS = np.array([Kernel[f"OPENCV_{method.name}"] for method in Method if method < Method.AUTO])


def choose_methods(
    plan: Plan, rng: BatchRNG, height: Ints | int, width: Ints | int, method: int
) -> Ints:
    """Returns each row's method for resizing from its present size to the given one."""
    if method == Method.RANDOM:
        return rng.below(Method.LANCZOS + 1)
    methods = np.full(len(plan), Method.LINEAR if method == Method.AUTO else method)
    if method == Method.AUTO:
        methods[(height > plan.heights) & (width > plan.widths)] = Method.CUBIC
        methods[(height < plan.heights) & (width < plan.widths)] = Method.AREA
    return methods


def resize_with(plan: Plan, height: Ints | int, width: Ints | int, methods: Ints) -> None:
    """Resizes each row with its own one of OpenCV's methods."""
    plan.resize(height, width, Filter(_KERNELS[methods], False, Edge.REPEAT))


def resize(plan: Plan, rng: BatchRNG, height: Ints | int, width: Ints | int, method: int) -> None:
    """Resizes with an `inter_method`, which may choose for each row."""
    resize_with(plan, height, width, choose_methods(plan, rng, height, width, method))


def resize_shorter_side(plan: Plan, rng: BatchRNG, side: int, method: int) -> None:
    """Resizes so that the shorter side is `side`, if that is positive."""
    if side > 0:
        shorter = np.minimum(plan.heights, plan.widths)
        resize(plan, rng, side * plan.heights // shorter, side * plan.widths // shorter, method)


def scaled(lengths: Ints, factors: object) -> Ints:
    """Multiplies lengths in float32 and truncates them, as MXNet does, but to at least 1."""
    products = np.asarray(factors, np.float32) * lengths.astype(np.float32)
    return np.maximum(products.astype(np.int64), 1)
