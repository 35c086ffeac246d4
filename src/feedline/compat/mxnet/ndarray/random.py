"""Arrays of random numbers. They have MXNet's distributions, but not its sequences."""

from typing import Any

import numpy as np

from feedline.compat.mxnet.context import Context, require_host
from feedline.compat.mxnet.ndarray._arrays import NDArray, delivered

__all__ = ["normal", "randint", "randn", "seed", "shuffle", "uniform"]

_generator = np.random.default_rng()


def seed(seed_state: int, ctx: Context | str = "all") -> None:
    """Seeds this module. As in MXNet, iterators and augmenters have other sources of randomness."""
    require_host(None if isinstance(ctx, str) else ctx)
    _generator.bit_generator.state = np.random.PCG64(seed_state % 2**64).state


def uniform(
    low: float = 0,
    high: float = 1,
    shape: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Returns numbers that are spread evenly from `low` to `high`."""
    return _made(_generator.uniform(low, high, _shape(shape, out)), dtype or np.float32, ctx, out)


def normal(
    loc: float = 0,
    scale: float = 1,
    shape: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Returns normal numbers with the mean `loc` and the standard deviation `scale`."""
    return _made(_generator.normal(loc, scale, _shape(shape, out)), dtype or np.float32, ctx, out)


def randn(*shape: int, **options: Any) -> NDArray:
    """Returns `normal` numbers of this shape."""
    return normal(shape=shape or None, **options)


def randint(
    low: int,
    high: int,
    shape: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Returns integers from `low` up to, but not including, `high`."""
    return _made(_generator.integers(low, high, _shape(shape, out)), dtype or np.int32, ctx, out)


def shuffle(data: NDArray, out: NDArray | None = None) -> NDArray:
    """Returns the rows of `data` in a random order."""
    return delivered(NDArray(_generator.permutation(np.asarray(data))), out)


def _shape(shape: Any, out: NDArray | None) -> Any:
    return (out.shape if out is not None else 1) if shape is None else shape


def _made(values: Any, dtype: Any, ctx: Context | None, out: NDArray | None) -> NDArray:
    require_host(ctx)
    return delivered(NDArray(values.astype(dtype)), out)
