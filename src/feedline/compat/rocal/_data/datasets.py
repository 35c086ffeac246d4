"""feedline's sources, as rocAL's readers present them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np

from feedline._codecs.images import Images
from feedline._errors import BadSamples
from feedline._runtime.cores import usable_cores
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples, Source
from feedline._sources.order import Order, Permutation
from feedline._types import Bools, Ints, PathLike
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._data.sharding import ShardArguments
from feedline.compat.rocal._data.supply import header_reader

_SIZES_AT_ONCE = 128


class Dataset:
    """Images with a label each. Subclasses add what their formats have."""

    has_boxes = False
    groups_by_shape = False

    def __init__(self, source: Source, channels: int, kept: Ints | None = None) -> None:
        """`kept` are the source's indices that count, if not all do."""
        self.source = source
        self.channels = channels
        self._kept = kept
        self._headers = header_reader(channels)

    def __len__(self) -> int:
        return len(self.source if self._kept is None else self._kept)

    def indices_of(self, samples: Ints) -> Ints:
        return samples if self._kept is None else self._kept[samples]

    def shuffled(self, seed: int, epoch: int) -> Order:
        if len(self) == len(self.source):
            return self.source._shuffled(seed, epoch)
        return Permutation(len(self), seed, epoch)

    def read(self, indices: Ints, workers: Workers) -> Inputs:
        samples = self.source._select(indices, workers)
        images = self._open(samples, workers)
        inputs = Inputs(images, lambda: self._names(indices), samples.fields.get("label"))
        self._describe(inputs, images, samples.fields)
        return inputs

    @functools.cached_property
    def sizes(self) -> Ints:
        """Each image's (height, width), whatever its orientation tag says."""
        workers, parts = Workers(usable_cores()), []
        try:
            for start in range(0, len(self), _SIZES_AT_ONCE):
                indices = self.indices_of(np.arange(start, min(start + _SIZES_AT_ONCE, len(self))))
                images = self._open(self.source._select(indices, workers), workers)
                parts.append(np.stack([images.heights, images.widths], axis=1))
        except BadSamples as bad:
            raise self.source._first_error(indices, bad) from None
        finally:
            workers.close()
        return np.concatenate(parts)

    @functools.cached_property
    def is_upright(self) -> Bools:
        return self.sizes[:, 0] > self.sizes[:, 1]

    def _open(self, samples: Samples, workers: Workers) -> Images:
        return samples.open_images(self._headers, workers)

    def _describe(self, inputs: Inputs, images: Images, fields: Mapping[str, Any]) -> None:
        """Adds what the samples' other fields say."""

    def _names(self, indices: Ints) -> list[str]:
        keys = self.source.keys
        return [PurePath(str(keys[index])).name for index in indices.tolist()]


@dataclass(frozen=True)
class Reader:
    """A reader call. The decoder that follows opens the data, and may name another path."""

    name: str
    open: Callable[[PathLike, int], Dataset]
    # None if the decoder has to name it.
    path: PathLike | None
    # From an older spelling, in which the reader took these.
    sharding: ShardArguments = field(default_factory=ShardArguments)
    # Whether boxes are reported as x, y, width and height.
    gives_sizes: bool = False
