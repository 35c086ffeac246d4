"""A sampler whose batches each hold sounds of a similar length."""

from typing import Any

import numpy as np

from feedline import _checks
from feedline._codecs.audio.columns import describe_sounds
from feedline._errors import BadSamples
from feedline._fields.audio import Audio
from feedline._plan.rng import derive, derive_each
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.combining.subset import as_part
from feedline._sources.custom.items import Dataset
from feedline._sources.fingerprints import fingerprint
from feedline._sources.indexing import all_cores
from feedline._types import Floats, Ints

_MEASURED_AT_ONCE = 128


class LengthGroups:
    """A sampler that batches sounds of a similar length, so that they need little padding.

    It cuts the epoch's shuffle into pools, sorts each by length, and gives its batches in a random
    order. Each sample comes once in an epoch. One batch may be short, even with
    `last_batch="drop"`, which only evens out the ranks' steps.

    Args:
        batch_size: the loader's.
        lengths: a number for each sample, in any unit, such as a table's column of durations.
            Without it, the first sound of every sample is opened when the sampler is made.
        pool: how many batches are sorted together. More means less padding and less variety.
        shuffle: False takes the pools in the source's order, each from short to long.

    Attributes:
        lengths: as given, or in seconds. A bad sample has 0, and the loader reports it in its turn.
    """

    _describes_order = True

    def __init__(
        self,
        source: Dataset,
        batch_size: int,
        *,
        lengths: Any = None,
        pool: int = 50,
        shuffle: bool = True,
        seed: int = 0,
    ) -> None:
        self._source = as_part("source", source)
        self._batch_size = _checks.integer("batch_size", batch_size, 1)
        self._pool = _checks.integer("pool", pool, 1, 1 << 32)
        self._seed = _checks.integer("seed", seed, 0, 2**64 - 1)
        self._shuffle = _checks.boolean("shuffle", shuffle)
        found = _measured(self._source) if lengths is None else np.array(lengths, np.float64)
        if found.shape != (len(self._source),) or not np.isfinite(found).all():
            raise ValueError(
                f"lengths must hold a finite number for each of the {len(self._source):,} samples"
            )
        self.lengths = read_only(found)

    def __call__(self, epoch: int) -> list[Ints]:
        """The batches of all ranks."""
        order, size = np.arange(len(self.lengths)), self._batch_size
        if self._shuffle:
            order = self._source._shuffled(self._seed, epoch)[order]
        pools = np.arange(len(order)) // (self._pool * size)
        order = order[np.lexsort([self.lengths[order], pools])]
        starts = np.arange(0, len(order), size)
        # Batches stay within their pool, so a source that shuffles by blocks keeps its locality.
        if self._shuffle:
            starts = starts[
                np.lexsort([derive_each(derive(self._seed, epoch), starts), pools[starts]])
            ]
        return [order[start : start + size] for start in starts.tolist()]

    def __repr__(self) -> str:
        settings = [self.lengths, self._batch_size, self._pool, self._shuffle, self._seed]
        return f"<LengthGroups: pools of {self._pool} batches, {fingerprint(settings)}>"


def _measured(source: Source) -> Floats:
    name = next((name for name, kind in source.schema.items() if isinstance(kind, Audio)), None)
    if name is None:
        raise TypeError(f"{source!r} has no fl.Audio field; declare one, or pass lengths")
    everyone = np.arange(len(source))
    with all_cores() as workers:
        parts = np.split(everyone, everyone[_MEASURED_AT_ONCE::_MEASURED_AT_ONCE])
        return np.concatenate([_seconds(source, name, part, workers) for part in parts])


def _seconds(source: Source, name: str, indices: Ints, workers: Workers) -> Floats:
    good, seconds = np.arange(len(indices)), np.zeros(len(indices))
    while len(good):
        try:
            column = source.schema[name]._prepared(name, source.read(indices[good], workers)[name])
        except BadSamples as bad:
            good = np.delete(good, list(bad.causes))
        else:
            found = describe_sounds(column, workers)
            seconds[good] = [0 if isinstance(each, str) else each.seconds for each in found]
            break
    return seconds
