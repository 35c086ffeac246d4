"""MXNet's `inter_method`, as steps of a Plan."""

from enum import IntEnum

import numpy as np

from feedline._interface.engine import Edge, Filter, Kernel
from feedline._interface.support import Ints
from feedline.transforms import BatchRNG, Plan


class Method(IntEnum):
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
    """Each row's method for the way from its present size to the given one."""
    if method == Method.RANDOM:
        return rng.below(Method.LANCZOS + 1)
    methods = np.full(len(plan), Method.LINEAR if method == Method.AUTO else method)
    if method == Method.AUTO:
        methods[(height > plan.heights) & (width > plan.widths)] = Method.CUBIC
        methods[(height < plan.heights) & (width < plan.widths)] = Method.AREA
    return methods


def resize_with(plan: Plan, height: Ints | int, width: Ints | int, methods: Ints) -> None:
    plan.resize(height, width, Filter(_KERNELS[methods], False, Edge.REPEAT))


def resize(plan: Plan, rng: BatchRNG, height: Ints | int, width: Ints | int, method: int) -> None:
    resize_with(plan, height, width, choose_methods(plan, rng, height, width, method))


def resize_shorter_side(plan: Plan, rng: BatchRNG, side: int, method: int) -> None:
    """Does nothing unless `side` is positive."""
    if side > 0:
        shorter = np.minimum(plan.heights, plan.widths)
        resize(plan, rng, side * plan.heights // shorter, side * plan.widths // shorter, method)


def scaled(lengths: Ints, factors: object) -> Ints:
    """Truncated in float32, as MXNet's sizes are, and at least 1."""
    products = np.asarray(factors, np.float32) * lengths.astype(np.float32)
    return np.maximum(products.astype(np.int64), 1)
