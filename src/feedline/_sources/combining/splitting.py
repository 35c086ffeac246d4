"""Random splits of a source."""

import itertools
import math
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from feedline import _checks
from feedline._data.ragged import ungrouped
from feedline._data.tensor_batch import TensorBatch
from feedline._plan.rng import derive
from feedline._sources.combining.subset import Subset, as_part
from feedline._sources.custom.items import Dataset
from feedline._sources.order import Permutation, Purpose
from feedline._types import Ints


def split(
    source: Dataset,
    sizes: Sequence[float],
    seed: int = 0,
    *,
    stratify: Any = False,
    groups: Any = None,
) -> list[Subset]:
    """Deals a source's samples at random into subsets, each of which keeps the source's order.

    Args:
        sizes: counts that add up to the source's length, or shares that add up to 1.
        stratify: True gives each subset its share of every class; or a value for each sample, in
            place of its label. A sample with several classes or objects counts as its rarest.
        groups: a value for each sample, such as its patient. Those that share one stay together,
            so the sizes are met only as nearly as whole groups allow.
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
    if stratify is None or stratify is False:
        if groups is None:
            return [Subset(whole, np.sort(part)) for part in np.split(order, ends[:-1])]
        strata = np.zeros(count, np.int64)
    else:
        strata = _strata(whole.labels if stratify is True else stratify, count)
    counts = np.diff([0, *ends])
    if groups is None:
        parts = np.empty(count, np.int64)
        parts[order[_as_met(strata[order]).argsort(kind="stable")]] = _dealt(counts)
    else:
        parts = _by_group(_codes("groups", groups, count), strata, order, counts)
    return [Subset(whole, parts == part) for part in range(len(counts))]


def _dealt(counts: Ints) -> Ints:
    """Each subset's number `counts` times, so evenly spread that any stretch has its shares."""
    places = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
    return np.arange(len(counts)).repeat(counts)[places.argsort(kind="stable")]


def _by_group(groups: Ints, strata: Ints, order: Ints, counts: Ints) -> Ints:
    """Each group in turn goes to the subset that is furthest behind its share."""
    sizes, wanted = np.bincount(groups), counts.nonzero()[0]
    if len(sizes) < len(wanted):
        raise ValueError(f"{len(sizes)} groups are too few for {len(wanted)} subsets")
    shuffled = order[order < len(sizes)]
    rarest = _rarest(groups, strata, len(sizes))[shuffled]
    shares, behind = (counts[wanted] / counts.sum()).tolist(), [0.0] * len(wanted)
    parts = np.empty(len(sizes), np.int64)
    for group in shuffled[_as_met(rarest).argsort(kind="stable")].tolist():
        size = int(sizes[group])
        behind = [lag + share * size for lag, share in zip(behind, shares, strict=True)]
        behind[at := behind.index(max(behind))] -= size
        parts[group] = wanted[at]
    for empty in np.setdiff1d(wanted, parts):
        spare = (parts == np.bincount(parts).argmax()).nonzero()[0]
        parts[spare[sizes[spare].argmin()]] = empty
    return parts[groups]


def _strata(labels: Any, count: int) -> Ints:
    if labels is None:
        raise ValueError("the source has no labels; give stratify a value for each sample")
    if isinstance(labels, TensorBatch):
        entries, lengths = ungrouped(labels)
        owners = np.arange(len(lengths)).repeat(lengths)
    elif np.ndim(labels) == 2 and np.isin(labels, (0, 1)).all():
        owners, entries = np.nonzero(np.asarray(labels))
    else:
        values = np.asarray(labels)
        if values.dtype.kind == "f" and (values != values.round()).any():
            raise ValueError("stratify needs classes; for measurements, pass np.digitize of them")
        return _codes("stratify", labels, count)
    if len(labels) != count:
        raise ValueError(f"stratify must have a value for each of {count:,} samples")
    return _rarest(owners, np.unique(entries, return_inverse=True)[1], count)


def _rarest(owners: Ints, classes: Ints, count: int) -> Ints:
    """Of each owner's classes the rarest, or -1 if it has none."""
    ranks = np.bincount(classes).argsort(kind="stable").argsort()
    rarest = np.full(count, len(ranks))
    np.minimum.at(rarest, owners, ranks[classes])
    return np.where(rarest < len(ranks), rarest, -1)


def _codes(name: str, values: Any, count: int) -> Ints:
    """Equal values get equal numbers, from 0."""
    array = np.asarray(values)
    if array.shape != (count,):
        raise ValueError(f"{name} must have one value for each of {count:,} samples")
    if array.dtype == object:
        codes: dict[Any, int] = {}
        is_missing = any(value is None or value != value for value in array)
        array = np.array([codes.setdefault(value, len(codes)) for value in array], np.int64)
    else:
        is_missing = bool((array != array).any())
    if is_missing:
        raise ValueError(f"{name} lacks the value of some samples")
    return _as_met(array)


def _as_met(values: Any) -> Ints:
    """Numbers the distinct values in the order in which they first occur."""
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[codes]
