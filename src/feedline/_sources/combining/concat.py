"""Several sources as one."""

import copy
import functools
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from feedline import _checks
from feedline._errors import BadSamples, DataError, Location
from feedline._plan.rng import derive
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.block_order import Shuffle, shuffle_for
from feedline._sources.blocks import BlockMap
from feedline._sources.class_names import in_label_order
from feedline._sources.combining.fields import (
    common_dtype,
    common_dtypes,
    common_schema,
    rounded_rows,
)
from feedline._sources.combining.interleaving import Interleaved, InterleavedBySegment
from feedline._sources.combining.joining import join_field
from feedline._sources.combining.matching import match, reordered
from feedline._sources.combining.subset import as_part
from feedline._sources.custom.items import Dataset
from feedline._sources.mixing import WELL_MIXED, mixing
from feedline._sources.order import Order, Permutation, Purpose, checked_weights, rows_by_value
from feedline._sources.wrapper import column_of
from feedline._types import Ints


class Concat(Source):
    """The samples of several sources, one source after another.

    The sources may differ in format, but must unpack alike. Of their other fields, a batch has
    those that all of them have. Sources that name their classes must number them alike.

    Args:
        columns: how tables are matched. "name" puts named columns in the first table's order, and
            refuses other names, or another LibSVM base. "position" takes them as they stand.

    Attributes:
        classes: the name of each label, or an empty list if no source names its labels.
    """

    def __init__(
        self, sources: Sequence[Dataset], *, columns: Literal["name", "position"] = "name"
    ) -> None:
        by_name = _checks.choice("columns", columns, ("name", "position")) == "name"
        if not isinstance(sources, list | tuple) or not sources:
            raise TypeError(f"sources must be a list of sources, not {sources!r}")
        parts = [as_part(f"sources[{i}]", source) for i, source in enumerate(sources)]
        self._adopt(parts)
        self._starts = np.cumsum([0, *map(len, self._parts)])
        self._weights = [Fraction(len(part)) for part in parts]
        self._meaning, self._orders = match(parts, by_name)
        self.classes = in_label_order(self._meaning.classes)

    def _adopt(self, parts: list[Source], ragged: bool = False) -> None:
        if any(part.schema.pictures for part in parts):
            parts = [part._adapted(images=True) for part in parts]
        self._parts, self._ragged, self.schema = parts, ragged, common_schema(parts)
        self._in_memory = all(part._in_memory for part in parts)
        self._has_blocks = any(part._has_blocks for part in parts)
        self._reads_ahead = max(part._reads_ahead for part in parts)
        vars(self).pop("_dtypes", None)

    @functools.cached_property
    def _dtypes(self) -> dict[str, Any]:
        return common_dtypes(self._parts, self.schema, self._ragged)

    def __len__(self) -> int:
        return int(self._starts[-1])

    @functools.cached_property
    def keys(self) -> Sequence[Any]:
        return list(itertools.chain.from_iterable(part.keys for part in self._parts))

    @functools.cached_property
    def labels(self) -> Any:
        labels = [part.labels for part in self._parts]
        if any(part is None for part in labels):
            return None
        dtype = common_dtype(labels)
        for owner, orders in enumerate(self._orders):
            if "label" in orders:
                labels[owner] = reordered(labels[owner], orders["label"])
            for row, cause in rounded_rows("label", labels[owner], dtype).items():
                raise self._error(int(self._starts[owner]) + row, cause)
        return join_field("label", labels, np.arange(len(self)), dtype)

    def column(self, name: str) -> Any:
        """The stored values of one column of Tables or Files, one for each sample."""
        return np.concatenate([column_of(part, name) for part in self._parts])

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        owners = self._owners(indices)
        selected, taken, origin = [], [], None
        causes: dict[int, str] = {}
        for owner in sorted(set(owners.tolist())):
            rows = (owners == owner).nonzero()[0]
            taken.append(rows)
            try:
                own = indices[rows] - self._starts[owner]
                selected.append(self._read_part(owner, own, workers))
            except BadSamples as bad:
                causes |= {int(rows[row]): cause for row, cause in bad.causes.items()}
                origin = bad.__cause__ if min(causes) in rows else origin
        if causes:
            raise BadSamples(causes) from origin

        order = np.concatenate(taken).argsort()
        return {
            name: join_field(name, [part[name] for part in selected], order, self._dtypes.get(name))
            for name in self.schema
        }

    def _read_part(self, owner: int, indices: Ints, workers: Workers) -> dict[str, Any]:
        """One part's columns, ready to be joined."""
        kinds, stored = self._parts[owner].schema, self._parts[owner].read(indices, workers)
        fields = {n: kinds[n]._prepared(n, stored[n], self._ragged) for n in self.schema}
        for name, order in self._orders[owner].items():
            fields[name] = reordered(fields[name], order)
        for name, dtype in self._dtypes.items():
            if causes := rounded_rows(name, fields[name], dtype):
                raise BadSamples(causes)
        return fields

    def _owners(self, indices: Any) -> Any:
        return self._starts.searchsorted(indices, side="right") - 1

    def locate(self, index: int) -> Location:
        owner = int(self._owners(index))
        return self._parts[owner].locate(index - int(self._starts[owner]))

    def _shuffled(self, seed: int, epoch: int) -> Order:
        if self._has_blocks:
            return self._own_shuffle(seed, epoch)
        return self._in_turns([part._shuffled for part in self._parts], seed, epoch)

    def _first_shuffled(self, seed: int, epoch: int) -> Order:
        return self._in_turns([part._first_shuffled for part in self._parts], seed, epoch)

    def _block_map(self) -> BlockMap | None:
        found = [part._block_map() for part in self._parts]
        maps = [block_map for block_map in found if block_map is not None]
        if len(maps) < len(found) or len({block_map.divisible for block_map in maps}) > 1:
            return None
        return BlockMap.joined(maps)

    def _shuffle(self, share: float) -> Shuffle:
        if not self._has_blocks:
            return self._shuffled
        own = share / sum(part._has_blocks for part in self._parts)
        by_turns = functools.partial(self._by_segment, [part._shuffle(own) for part in self._parts])
        if (block_map := self._block_map()) is None:
            return by_turns
        if block_map.divisible:  # its order mixes any labels
            return shuffle_for(block_map, self._known_labels, share)
        labels = self._known_labels()
        as_one = shuffle_for(block_map, lambda: labels, share)
        # With few, large blocks and a class in each source, only turns bring them all to a batch.
        mixed = mixing(as_one(0, 0), labels, 1)
        return by_turns if mixed < min(WELL_MIXED, mixing(by_turns(0, 0), labels, 1)) else as_one

    def _known_labels(self) -> Any:
        if any(part._known_labels() is None for part in self._parts):
            return None
        try:
            return self.labels
        except DataError:  # a label that cannot be joined is a bad sample when it is read
            return None

    def _expect(self, indices: Ints, share: float, workers: Workers) -> None:
        for owner, rows in rows_by_value(self._owners(indices)):
            own = indices[rows] - self._starts[owner]
            self._parts[owner]._expect(own, share * len(rows) / len(indices), workers)

    def _by_segment(self, shuffles: list[Shuffle], seed: int, epoch: int) -> Order:
        order = self._in_turns(shuffles, seed, epoch)
        if isinstance(order, Interleaved) and not _are_full(shuffles):
            return InterleavedBySegment(order, seed, epoch)
        return order

    def _in_turns(self, shuffles: list[Shuffle], seed: int, epoch: int) -> Order:
        """A source that shuffles by blocks is fast only in its own order."""
        if not self._is_weighted and _are_full(shuffles):
            return Permutation(len(self), seed, epoch)

        def order_of(owner: int, round_: int) -> Order:
            return shuffles[owner](derive(Purpose.MIX, seed, owner), round_)

        return Interleaved(self._starts.tolist(), self._weights, order_of, seed, epoch)

    def _digest(self, index: int) -> str:
        owner = int(self._owners(index))
        return self._parts[owner]._digest(index - int(self._starts[owner]))

    def _identity(self) -> Iterator[Any]:
        yield self._starts
        for part in self._parts:
            yield from part._identity()

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        parts = [part._adapted(images, ragged) for part in self._parts]
        if parts == self._parts and ragged <= self._ragged:
            return self
        joined = copy.copy(self)
        joined._adopt(parts, ragged or self._ragged)
        return joined

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} samples of {len(self._parts)} sources>"


class Mix(Concat):
    """Several sources, each filling a share of the epoch in proportion to its weight.

    An epoch is as long as all sources together. A source gives each of its samples once before it
    repeats any, and goes on in the next epoch where it left off. Samples are numbered as in Concat.
    """

    _is_weighted = True

    def __init__(
        self,
        sources: Sequence[Dataset],
        weights: Sequence[float],
        *,
        columns: Literal["name", "position"] = "name",
    ) -> None:
        super().__init__(sources, columns=columns)
        self._weights = [Fraction(weight) for weight in checked_weights(weights).tolist()]
        if len(self._weights) != len(sources):
            raise ValueError(f"there are {len(self._weights)} weights for {len(sources)} sources")
        for part, weight in zip(self._parts, self._weights, strict=True):
            if weight and not len(part):
                raise ValueError(f"{part!r} has a weight, but no samples")

    def _block_map(self) -> None:
        """An epoch does not hold each sample once."""

    def _unshuffled(self, epoch: int) -> Order:
        def order_of(owner: int, round_: int) -> Order:
            return self._parts[owner]._unshuffled(round_)

        return Interleaved(self._starts.tolist(), self._weights, order_of, 0, epoch)

    def _identity(self) -> Iterator[Any]:
        yield list(map(float, self._weights))
        yield from super()._identity()


def _are_full(shuffles: list[Shuffle]) -> bool:
    return all(isinstance(shuffle(0, 0), Permutation) for shuffle in shuffles)
