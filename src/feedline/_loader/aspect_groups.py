"""A sampler whose batches each hold pictures of a similar shape."""

from collections.abc import Sequence

import numpy as np

from feedline import _checks
from feedline._errors import DataError
from feedline._sources.base import Source
from feedline._sources.combining.subset import Subset, as_part
from feedline._sources.custom.items import Dataset
from feedline._sources.fingerprints import fingerprint
from feedline._types import Ints
from feedline.transforms._groups import checked_sizes, groups_of

_SIZES_AT_ONCE = 1024


class AspectGroups:
    """A sampler that batches pictures by aspect ratio, for `T.ResizeToGroup`.

    Each picture belongs to the size nearest to its own shape, and comes once in an epoch. The last
    batch of each group may be short. It reads every picture's header when it is made.

    Args:
        source: the loader's source.
        sizes: the (height, width) of each group.
        batch_size: the loader's batch size.
        shuffle: whether to shuffle. False keeps the source's order within each group.
        seed: decides the shuffle. It must be the same on every rank.

    Attributes:
        groups: each sample's position in `sizes`.
    """

    _describes_order = True

    def __init__(
        self,
        source: Dataset,
        sizes: Sequence[Sequence[int]],
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
    ) -> None:
        self._source = as_part("source", source)._adapted(images=True)
        self.sizes = checked_sizes(sizes)
        self._batch_size = _checks.integer("batch_size", batch_size, 1)
        self._seed = _checks.integer("seed", seed, 0, 2**64 - 1)
        self._shuffle = _checks.boolean("shuffle", shuffle)
        everyone = np.arange(len(self._source))
        parts = np.split(everyone, everyone[_SIZES_AT_ONCE::_SIZES_AT_ONCE])
        self.groups = np.concatenate([self._groups_of(self._source, part) for part in parts])

    def _groups_of(self, source: Source, indices: Ints) -> Ints:
        """Returns each sample's group. A bad one joins the first, and the loader reports it."""
        good, groups = np.arange(len(indices)), np.zeros(len(indices), np.int64)
        while len(good):
            try:
                heights, widths = Subset(source, indices[good]).sizes.T
            except DataError as error:
                if error.index is None:
                    raise
                good = np.delete(good, error.index)
            else:
                groups[good] = groups_of(heights, widths, self.sizes)
                break
        return groups

    def __call__(self, epoch: int) -> list[Ints]:
        """Returns an epoch's batches for all ranks, each as an array of indices."""
        order = np.arange(len(self.groups))
        if self._shuffle:
            order = self._source._shuffled(self._seed, epoch)[order]
        batches = []
        for group in range(len(self.sizes)):
            places = (self.groups[order] == group).nonzero()[0]
            size = self._batch_size
            batches += [places[start : start + size] for start in range(0, len(places), size)]
        # Each comes when it is full, so a source that shuffles by blocks is read in its own order.
        return [order[places] for places in sorted(batches, key=lambda places: places[-1])]

    def __repr__(self) -> str:
        settings = fingerprint([self.sizes, self._batch_size, self._shuffle, self._seed])
        return f"<AspectGroups: {len(self.sizes)} sizes, {settings}>"
