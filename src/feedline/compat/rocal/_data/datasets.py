"""The base class that turns one of feedline's sources into a pipeline's inputs."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np

from feedline import Source
from feedline._interface.engine import BatchRows, Images, Order, Permutation, Trial, Workers
from feedline._interface.formats import all_cores
from feedline._interface.support import Bools, Ints, PathLike, cache_folder
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._data.sharding import ShardArguments
from feedline.compat.rocal._data.supply import open_images
from feedline.compat.rocal._graph import Extent

_SIZES_AT_ONCE = 128


class Dataset:
    """A source of images with a label each. Subclasses add what their formats have."""

    has_boxes = False
    groups_by_shape = False
    # Whether bad samples are skipped, and so have no say in the sizes of the outputs.
    skips = False
    # The reader's own seed, which then decides the shuffle in place of the pipeline's.
    seed: int | None = None

    def __init__(self, source: Source, channels: int, kept: Ints | None = None) -> None:
        """`kept` are the indices of the source's samples to use, if not all are."""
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
        """Reads the samples at these indices of the source. Raises BadSamples."""
        fields = self.source.read(indices, workers)
        images = self._open(fields, len(indices), workers)
        inputs = Inputs(images, lambda: self._names(indices), fields.get("label"))
        self._describe(inputs, images, fields, indices, workers)
        return inputs

    @functools.cached_property
    def sizes(self) -> Ints:
        """Each image's (height, width) as it is stored."""

        def measure(indices: Ints, workers: Workers) -> Ints:
            images = self._open(self.source.read(indices, workers), len(indices), workers)
            return np.stack([images.heights, images.widths], axis=1)

        return self._scan(measure, 2)

    def extent(self, least: int = 1) -> Extent:
        """Returns a slot that holds every image, and whose sides are at least `least`."""
        return Extent(tuple(self.sizes.max(axis=0).clip(least).tolist()), self.sizes)

    def _scan(self, measure: Callable[[Ints, Workers], Ints], width: int) -> Ints:
        """Returns `width` positive numbers for each sample. A skipped one gets another's."""
        found, errors = np.zeros((len(self), width), np.int64), []

        def attempt(rows: BatchRows) -> None:
            found[rows.positions] = measure(rows.indices, workers)

        with all_cores() as workers:
            workers.shared.cache = cache_folder(None)
            for start in range(0, len(self), _SIZES_AT_ONCE):
                samples = np.arange(start, min(start + _SIZES_AT_ONCE, len(self)))
                trial = Trial(attempt, self.source, BatchRows(samples, self.indices_of(samples)))
                trial.run()
                errors += trial.errors()
                if errors and (not self.skips or len(errors) == len(self)):
                    raise errors[0]
        found[~found.any(axis=1)] = found[found.any(axis=1).argmax()]
        return found

    @functools.cached_property
    def is_upright(self) -> Bools:
        return self.sizes[:, 0] > self.sizes[:, 1]

    def _open(self, fields: Mapping[str, Any], count: int, workers: Workers) -> Images:
        return open_images(fields["image"], count, self.channels, workers)

    def _describe(
        self,
        inputs: Inputs,
        images: Images,
        fields: Mapping[str, Any],
        indices: Ints,
        workers: Workers,
    ) -> None:
        """Adds boxes and other metadata from the samples' fields to `inputs`."""

    def _names(self, indices: Ints) -> list[str]:
        keys = self.source.keys
        return [PurePath(str(keys[index])).name for index in indices.tolist()]


@dataclass(frozen=True)
class Reader:
    """The arguments of a reader call, which the decoder that follows uses to open the data."""

    name: str
    # Takes the path and the number of channels, and as a keyword the decoder's `repeated` argument.
    open: Callable[..., Dataset]
    # None if the decoder has to name it.
    path: PathLike | None
    # From an older spelling, in which the reader took these.
    sharding: ShardArguments = field(default_factory=ShardArguments)
    # Whether boxes are reported as x, y, width and height.
    gives_sizes: bool = False
    # The name of an argument that both the reader and the decoder take. The decoder's counts.
    repeated: str | None = None
    file_list: PathLike = ""
