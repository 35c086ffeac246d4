"""Orders other than a shuffle. Like a shuffle, each can be read at any position."""

import hashlib
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from feedline import _checks
from feedline._sources.base import Source
from feedline._sources.order import Computed, Order, Purpose, checked_weights, uniform
from feedline._types import Ints


class Weighted:
    """A sampler that picks samples with replacement, in proportion to their weights.

    An epoch is as long as the source, unless the loader has an `epoch_size`.

    Args:
        weights: a number for each sample of the source. They need not add up to 1.
    """

    def __init__(self, weights: Any) -> None:
        self._ends = np.cumsum(checked_weights(weights))

    @classmethod
    def balanced(cls, labels: Any) -> "Weighted":
        """Returns a sampler that picks every class equally often.

        Args:
            labels: each sample's class, as `source.labels` gives them.
        """
        labels = np.asarray(labels)
        if labels.ndim != 1:
            raise ValueError(
                f"labels must hold one class for each sample, not shape {labels.shape}"
            )
        _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        return cls(1 / sizes[classes])

    def __len__(self) -> int:
        return len(self._ends)

    def __repr__(self) -> str:
        digest = hashlib.sha256(self._ends.astype("<f8").tobytes()).hexdigest()[:12]
        return f"<Weighted: {len(self):,} weights, {digest}>"

    def _order(self, source: Source, seed: int, epoch: int) -> Order:
        def draw(positions: Ints) -> Ints:
            points = uniform(Purpose.WEIGHTS, seed, epoch, positions) * self._ends[-1]
            indices: Ints = self._ends.searchsorted(points, side="right")
            return indices

        return Computed(draw)


class Repeated:
    """A sampler for repeated augmentation, which repeats each sample of a shuffle in a row.

    Each copy has its own random numbers, and with several ranks the copies go to different ones. An
    epoch is as long as the source, so it holds one in `times` of the samples.

    Args:
        times: the number of copies of each sample.
    """

    def __init__(self, times: int = 3) -> None:
        self._times = _checks.integer("times", times, 1)

    def __repr__(self) -> str:
        return f"Repeated({self._times})"

    def _order(self, source: Source, seed: int, epoch: int) -> Order:
        shuffled = source._shuffled(seed, epoch)
        return Computed(lambda positions: shuffled[positions // self._times])


Sampler: TypeAlias = Weighted | Repeated | Callable[[int], Any]
