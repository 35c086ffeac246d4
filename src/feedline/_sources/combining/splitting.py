"""Random splits of a source."""

import itertools
import math
from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np

from feedline import _checks
from feedline._plan.draws import derive
from feedline._sources.combining.subset import Subset, as_part
from feedline._sources.custom.items import Dataset
from feedline._sources.order import Permutation, Purpose


def split(source: Dataset, sizes: Sequence[float], seed: int = 0) -> list[Subset]:
    """Deals a source's samples at random into subsets, each of which keeps the source's order.

    `sizes` are counts that add up to the source's length, or shares that add up to 1.
    """
    whole = as_part("source", source)
    count = len(whole)
    if not isinstance(sizes, Iterable):
        raise TypeError(f"sizes must have a number for each subset, like [0.8, 0.2], not {sizes!r}")
    sizes = list(sizes)
    if all(isinstance(size, Integral) for size in sizes):
        ends = list(itertools.accumulate(_checks.integer("sizes", size, 0) for size in sizes))
        complete = ends[-1:] == [count]
    else:
        shares = _checks.reals("sizes", sizes, 0, 1)
        ends = [round(share * count) for share in itertools.accumulate(shares[:-1])] + [count]
        complete = math.isclose(sum(shares), 1, rel_tol=1e-6)
    if not complete:
        raise ValueError(f"sizes must add up to {count:,}, or as shares to 1, not {sizes!r}")
    # Unrelated to the shuffle of a loader that has the same seed.
    key = derive(Purpose.SPLIT, _checks.integer("seed", seed, 0, 2**64 - 1))
    order = Permutation(count, key, 0)[np.arange(count)]
    return [Subset(whole, np.sort(part)) for part in np.split(order, ends[:-1])]
