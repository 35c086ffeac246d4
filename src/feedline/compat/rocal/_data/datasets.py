"""feedline's sources, as rocAL's readers present them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np

from feedline import Source
from feedline._interface.engine import BatchRows, Images, Order, Permutation, Trial, Workers
from feedline._interface.formats import all_cores
from feedline._interface.support import Bools, Ints, PathLike
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._data.sharding import ShardArguments
from feedline.compat.rocal._data.supply import open_images

_SIZES_AT_ONCE = 128


class Dataset:
    """Images with a label each. Subclasses add what their formats have."""

    has_boxes = False
    groups_by_shape = False
    # Whether bad samples are skipped, and so have no say in the sizes of the outputs.
    skips = False

    def __init__(self, source: Source, channels: int, kept: Ints | None = None) -> None:
        """`kept` are the source's indices that count, if not all do."""
        self.source = source
        self.channels = channels
        self._kept = kept

    def __len__(self) -> int:
        return len(self.source if self._kept is None else self._kept)

    def indices_of(self, samples: Ints) -> Ints:
        return samples if self._kept is None else self._kept[samples]

    def shuffled(self, seed: int, epoch: int) -> Order:
        if len(self) == len(self.source):
            return self.source._shuffled(seed, epoch)
        return Permutation(len(self), seed, epoch)

    def read(self, indices: Ints, workers: Workers) -> Inputs:
        fields = self.source.read(indices, workers)
        images = self._open(fields, len(indices), workers)
        inputs = Inputs(images, lambda: self._names(indices), fields.get("label"))
        self._describe(inputs, images, fields)
        return inputs

    @functools.cached_property
    def sizes(self) -> Ints:
        """Each image's (height, width) as it is stored. A skipped one has another's."""
        sizes, errors = np.zeros((len(self), 2), np.int64), []

        def measure(rows: BatchRows) -> None:
            images = self._open(self.source.read(rows.indices, workers), len(rows.indices), workers)
            sizes[rows.positions] = np.stack([images.heights, images.widths], axis=1)

        with all_cores() as workers:
            for start in range(0, len(self), _SIZES_AT_ONCE):
                samples = np.arange(start, min(start + _SIZES_AT_ONCE, len(self)))
                trial = Trial(measure, self.source, BatchRows(samples, self.indices_of(samples)))
                trial.run()
                errors += trial.errors()
                if errors and (not self.skips or len(errors) == len(self)):
                    raise errors[0]
        sizes[~sizes.any(axis=1)] = sizes[sizes.any(axis=1).argmax()]
        return sizes

    @functools.cached_property
    def is_upright(self) -> Bools:
        return self.sizes[:, 0] > self.sizes[:, 1]

    def _open(self, fields: Mapping[str, Any], count: int, workers: Workers) -> Images:
        return open_images(fields["image"], count, self.channels, workers)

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
