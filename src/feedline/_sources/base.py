"""What the loader asks of a source."""

import contextlib
import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._errors import BadSamples, DataError, Location
from feedline._fields.schema import Schema
from feedline._runtime.workers import Workers
from feedline._sources.block_order import Shuffle, shuffle_for
from feedline._sources.blocks import BlockMap
from feedline._sources.fingerprints import fingerprint
from feedline._sources.order import Computed, Order, Permutation
from feedline._sources.stored_values import stored_pictures
from feedline._types import Ints

_IDENTIFYING_NAMES = 256
_IDENTIFYING_ROWS = 16
_PROBED = 32
_AS_TRANSFORMS = "pass the transforms to the loader: fl.Loader(source, transforms, batch_size=...)"
_AS_SUBSET = "use fl.Subset(source, indices), or T.Map(label=function) among the transforms"
# What code for torchvision's and timm's data sets assigns to, and what does that job here.
_NOT_ASSIGNABLE = {
    "transform": _AS_TRANSFORMS,
    "transforms": _AS_TRANSFORMS,
    "target_transform": "add T.Map(label=function) to the loader's transforms",
    **dict.fromkeys(["samples", "imgs", "targets"], _AS_SUBSET),
}


class WithoutTransforms:
    """Refuses assignments that would change a torchvision data set, and would do nothing here."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _NOT_ASSIGNABLE:
            raise AttributeError(
                f"setting {type(self).__name__}.{name} would have no effect; "
                f"{_NOT_ASSIGNABLE[name]}"
            )
        super().__setattr__(name, value)


class Source(WithoutTransforms, ABC):
    """The base class of sources: samples with random access, read a batch at a time.

    A subclass sets `schema`, and defines `__len__` and `read`.

    Attributes:
        schema: the fields of a sample, with their kinds.
        thread_safe: whether several threads may call a subclass's `read` at once.
    """

    schema: Schema
    thread_safe = False
    # Whether reading costs less than handing the work to another thread would.
    _in_memory = False
    # Whether its own orders hold some samples more often than others.
    _is_weighted = False
    # Whether any of its samples are read by the block.
    _has_blocks = False
    # How many samples a pass should announce to `_expect` at a time, if any.
    _reads_ahead = 0

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        """For each field of the schema, a list or an array with a value for each of `indices`.

        Pictures are best given as file names or bytes, which the loader's threads then decode.
        It may raise BadSamples. `workers` is only for passing on to another source's `read`.
        """

    def locate(self, index: int) -> Location:
        """Where a sample is stored, for error messages."""
        return Location(record=index)

    @property
    def keys(self) -> Sequence[Any]:
        """Each sample's file name or record key. By default its position."""
        return range(len(self))

    @property
    def labels(self) -> Any:
        """Each sample's label, read-only, or None if they are not known."""
        return None

    @functools.cached_property
    def sizes(self) -> Ints:
        """Each image's upright (height, width), from its header."""
        from feedline._sources.single_samples import sizes_of  # the engine is slow to import

        return read_only(sizes_of(self._adapted(images=True)))

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        """The fields of one sample that unpack. A picture is decoded, with its channels last."""
        from feedline._sources.single_samples import sample_of

        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is outside a source of {len(self)} samples")
        return sample_of(self, index % len(self))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return map(self.__getitem__, range(len(self)))

    def _error(self, index: int, cause: str) -> DataError:
        return self.locate(index).error(cause, index)

    def _first_error(self, indices: Ints, bad: BadSamples) -> DataError:
        row = min(bad.causes)
        return self._error(int(indices[row]), bad.causes[row])

    def _example(self) -> dict[str, Any]:
        """The columns of the first good sample."""
        for index in range(min(len(self), _PROBED)):
            try:
                return self.read(np.array([index]), Workers())
            except BadSamples as bad:
                error = self._error(index, bad.causes[0])
        raise error

    def _shuffled(self, seed: int, epoch: int) -> Order:
        if not self._has_blocks:
            return Permutation(len(self), seed, epoch)
        return self._own_shuffle(seed, epoch)

    def _first_shuffled(self, seed: int, epoch: int) -> Order:
        """The order of release 0.1, for the runs that it began."""
        return self._shuffled(seed, epoch)

    def _block_map(self) -> BlockMap | None:
        """None unless all samples lie in blocks of one kind."""
        return None

    def _shuffle(self, share: float) -> Shuffle:
        """The shuffle that keeps to a share of the process's memory for blocks."""
        if (block_map := self._block_map()) is None:
            return self._shuffled
        return shuffle_for(block_map, self._known_labels, share)

    @functools.cached_property
    def _own_shuffle(self) -> Shuffle:
        return self._shuffle(1)

    def _known_labels(self) -> Any:
        """`labels`, unless finding them would take a pass over the data."""
        return self.labels

    def _expect(self, indices: Ints, share: float, workers: Workers) -> None:
        """Learns what the pass of `workers` reads next, and what share of its samples that is."""

    def _unshuffled(self, epoch: int) -> Order:
        return Computed(lambda positions: positions)

    def _adapted(self, images: bool = False, ragged: bool = False) -> "Source":
        """What a loader reads in its place, if the recipe needs `images` or shapes may differ."""
        return self

    def _origins(self) -> dict[str, tuple[str | int, ...]]:
        """For the fields that `fl.Typed` does not find under their names, where it does."""
        return {}

    def _identity(self) -> Iterator[Any]:
        """Arrays and plain values that tell this data set from others, wherever it is mounted."""
        spread = np.linspace(0, len(self) - 1, min(len(self), _IDENTIFYING_NAMES), dtype=np.int64)
        yield from map(self._name_of, spread.tolist())
        if self.schema._media:
            yield self.labels
        elif len(self):
            # Rows far apart may lie in blocks that are costly to open.
            rows = spread if self._in_memory else np.arange(min(len(self), _IDENTIFYING_ROWS))
            with contextlib.suppress(BadSamples):
                yield from self.read(rows, Workers()).values()

    def _name_of(self, index: int) -> Any:
        """A sample's file name, or its record and line."""
        place = self._error(index, "")
        whole_file = place.record is None and place.line is None
        return PurePath(place.path or "").name if whole_file else (place.record, place.line)

    def _digest(self, index: int) -> str:
        """A digest of one sample as it is stored, or "" if that cannot be known."""
        workers, schema = Workers(), self.schema
        try:
            columns = self.read(np.array([index], np.int64), workers)
            pictures = [
                stored_pictures(schema[name]._prepared(name, columns[name]), workers)
                for name in schema._media[:1]
            ]
        except (BadSamples, DataError):
            return ""
        values = [
            # Sparse rows have their numbers in `values` and `indices`.
            [column.values, column.indices] if hasattr(column, "indptr") else column[0]
            for name, column in sorted(columns.items())
            if name not in schema._media and (name in schema.unpacked or type(column) is list)
        ]
        return fingerprint([*values, *pictures])


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
