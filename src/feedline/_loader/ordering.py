"""From a loader's `shuffle`, `sampler` and `epoch_size` to the order of each epoch."""

import functools
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from feedline import _checks
from feedline._errors import DataError
from feedline._loader.samplers import Repeated, Sampler, Weighted
from feedline._runtime.files import statuses, without_query
from feedline._sources.base import Source
from feedline._sources.fingerprints import Outlined, fingerprint
from feedline._sources.mixing import mixing
from feedline._sources.order import ROUNDS_KEPT, Endless, Order, Permutation, checked_indices
from feedline._sources.wrapper import Wrapper
from feedline._types import Ints

# The size of an epoch that has no end.
ENDLESS = 2**62

_REMEMBERED_SAMPLES = 8
_COMPARED_POSITIONS = 64
# Of the classes that a batch would have under a full shuffle.
_LEAST_MIXING = 0.75
# Marks a fingerprint that has only the outline of sources whose details are costly.
_IN_OUTLINE = "outline "


class EpochOrder(NamedTuple):
    """An order with its length."""

    size: int
    order: Order
    # Where each ready-made batch begins, and the last one ends.
    bounds: Ints | None = None


class _InFirstOrder(Wrapper):
    def _shuffled(self, seed: int, epoch: int) -> Order:
        return self._inner._first_shuffled(seed, epoch)


class Ordering:
    """The endless order is one round after another. Without `epoch_size`, a round is an epoch.

    Attributes:
        keeps_first_order: whether blocks are shuffled as by release 0.1, which began this run.
    """

    def __init__(
        self,
        source: Source,
        shuffle: bool,
        sampler: Sampler | None,
        seed: int,
        epoch_size: int | None,
        batch_size: int,
    ) -> None:
        if sampler is not None:
            _check_sampler(sampler, shuffle, source)
        self._source = source
        self._shuffle = shuffle
        self._sampler = sampler
        self._seed = seed
        self._batch_size = batch_size
        self._size = None if epoch_size is None else _checks.integer("epoch_size", epoch_size, 1)
        self._rounds: dict[int, EpochOrder] = {}
        self._round_size: int | None = None
        self.keeps_first_order = False

    def settings(self, like: object = None) -> dict[str, Any]:
        """What another loader must share with this one to have the same order.

        Args:
            like: a state, which decides the order of blocks and the form of the fingerprint.
        """
        order, is_first, in_outline = self._name, self.keeps_first_order, self._is_costly
        if isinstance(like, Mapping):
            is_first = like.get("order") == order
            in_outline = str(like.get("source")).startswith(_IN_OUTLINE)
        if not is_first:
            order += self._block_order_name
        return {
            "samples": len(self._source),
            "source": _IN_OUTLINE * in_outline + fingerprint(self._source._identity(), in_outline),
            "seed": self._seed,
            "order": order,
            "epoch_size": "endless" if self._size == ENDLESS else self._size,
        }

    def follow(self, settings: Mapping[str, Any]) -> None:
        """Goes on in the order of blocks that a result of `settings` names."""
        self.keeps_first_order = bool(self._block_order_name) and settings["order"] == self._name
        self._rounds = {}

    @functools.cached_property
    def _outlined(self) -> list[Outlined]:
        return [value for value in self._source._identity() if isinstance(value, Outlined)]

    @property
    def _is_costly(self) -> bool:
        """Whether the source would have to read its files or its index to name all samples."""
        return any(part.is_costly for part in self._outlined)

    @property
    def _name(self) -> str:
        if self._sampler is None:
            return "shuffled" if self._shuffle else "in order"
        is_described = getattr(self._sampler, "_describes_order", not callable(self._sampler))
        return repr(self._sampler) if is_described else "a function"

    @functools.cached_property
    def _block_order_name(self) -> str:
        """Empty where the order is that of release 0.1."""
        source = self._source
        is_shuffled = self._shuffle or isinstance(self._sampler, Repeated)
        if not (is_shuffled and source._has_blocks and len(source)):
            return ""
        spread = np.linspace(0, len(source) - 1, _COMPARED_POSITIONS, dtype=np.int64)
        indices = source._shuffled(0, 0)[spread]
        differs = any(part.had_block_order for part in self._outlined)
        if not differs and np.array_equal(indices, source._first_shuffled(0, 0)[spread]):
            return ""
        return f" by blocks {fingerprint([indices])[:8]}"

    def contents(self) -> list[str]:
        """Short digests of samples from all over the source, with "" for those not known."""
        source = self._source
        count = min(len(source), _REMEMBERED_SAMPLES)
        spread = np.linspace(0, len(source) - 1, count, dtype=np.int64).tolist()
        if isinstance(source._first_shuffled(0, 0), Permutation):
            return [source._digest(index)[:8] for index in spread]
        # Each of those samples would cost a whole block. Their files' sizes stand in for them.
        first = [source._digest(index)[:8] for index in range(count)]
        paths = dict.fromkeys(source._error(index, "").path for index in spread)
        return first + list(map(_size_of, paths))

    def digest(self, number: int) -> str:
        """Tells this epoch's order from others."""
        size, order, _ = self.epoch(number)
        indices = order[np.arange(min(size, _COMPARED_POSITIONS))]
        # Names and not contents, since each rank may have made up data of its own.
        name_of = self._file_name if self._is_costly else self._source._name_of
        return fingerprint([size, indices, *map(name_of, indices.tolist())])

    def _file_name(self, index: int) -> str:
        return PurePath(without_query(str(self._source.locate(index).path))).name

    def outline(self, number: int) -> tuple[int, Ints | None]:
        """An epoch's size and bounds, without the cost of its order where that can be avoided."""
        if not callable(self._sampler):
            return self._size or len(self._source), None
        size, _, bounds = self.epoch(number)
        return size, bounds

    def epoch(self, number: int) -> EpochOrder:
        if self._size is None:
            return self._round(number)
        if self._round_size is None:
            self._round_size = self._round(0).size if callable(self._sampler) else len(self._source)
        if not (round_size := self._round_size):
            raise ValueError("epoch_size cannot be met: the order has no samples")
        first = number * self._size // round_size
        ready_made = self._whole_round(first).bounds is not None
        if ready_made and self._size == ENDLESS:
            raise ValueError("an endless loader takes no ready-made batches; pass epoch_size")
        if ready_made and self._size % self._batch_size:
            raise ValueError(
                f"with ready-made batches of {self._batch_size}, "
                f"epoch_size must be a multiple of that, not {self._size}"
            )

        order = Endless(round_size, lambda n: self._whole_round(n).order, number * self._size)
        bounds = np.arange(0, self._size + 1, self._batch_size) if ready_made else None
        return EpochOrder(self._size, order, bounds)

    def _whole_round(self, number: int) -> EpochOrder:
        """Finding a position of the endless order without replaying it needs equal rounds."""
        made = self._round(number)
        if made.size != self._round_size:
            raise ValueError(
                "with epoch_size, the sampler must always give the same number of indices, "
                f"but it gave {self._round_size:,} for 0 and {made.size:,} for {number}"
            )
        if made.bounds is not None and made.size != (len(made.bounds) - 1) * self._batch_size:
            raise ValueError("with epoch_size, every ready-made batch must have batch_size rows")
        return made

    def _round(self, number: int) -> EpochOrder:
        if (made := self._rounds.get(number)) is None:
            made = self._make_round(number)
            # Replaced and not edited, because other threads may be reading it.
            self._rounds = dict([*self._rounds.items(), (number, made)][-ROUNDS_KEPT:])
        return made

    def _make_round(self, number: int) -> EpochOrder:
        source, sampler = self._source, self._sampler
        if isinstance(sampler, Weighted | Repeated):
            shuffled = self._shuffled_source() if isinstance(sampler, Repeated) else source
            return EpochOrder(len(source), sampler._order(shuffled, self._seed, number))
        if sampler is not None:
            return _ask(sampler, number, len(source), self._batch_size)
        if self._shuffle:
            return EpochOrder(len(source), self._shuffled_source()._shuffled(self._seed, number))
        return EpochOrder(len(source), source._unshuffled(number))

    def _shuffled_source(self) -> Source:
        source = self._source
        if self.keeps_first_order:
            return _InFirstOrder(source)
        if self._mixing < _LEAST_MIXING:
            raise DataError(
                f"its samples are sorted by label, and it can only be read in blocks so large that "
                f"a shuffled batch would have {self._mixing:.0%} of the classes that it should; "
                "write it shuffled (`feedline pack` does), uncompressed, or in smaller row groups",
                source.locate(0).path,
            )
        return source

    @functools.cached_property
    def _mixing(self) -> float:
        source = self._source
        # A Mix draws classes in other shares than the data has.
        if not source._has_blocks or source._is_weighted or not len(source):
            return 1
        if isinstance(order := source._shuffled(0, 0), Permutation):
            return 1
        return mixing(order, source._known_labels(), 1)


def _size_of(path: str | None) -> str:
    try:
        return "" if path is None else f"{statuses([path])[0].size:x}"
    except DataError:
        return ""


def _check_sampler(sampler: object, shuffle: bool, source: Source) -> None:
    if shuffle:
        raise ValueError("a sampler decides the order by itself; remove shuffle=True")
    if isinstance(sampler, type) or not (
        isinstance(sampler, Weighted | Repeated) or callable(sampler)
    ):
        raise TypeError(
            "sampler must be fl.Weighted(...), fl.Repeated(...) or a function from the epoch to "
            f"indices, such as `lambda epoch: indices`, not a {type(sampler).__name__}"
        )
    if source._is_weighted and not isinstance(sampler, Repeated):
        raise ValueError("this sampler would ignore the weights of the Mix; use fl.Concat with it")
    if isinstance(sampler, Weighted) and len(sampler) != len(source):
        raise ValueError(f"there are {len(sampler):,} weights for {len(source):,} samples")


def _ask(sampler: Callable[[int], Any], epoch: int, count: int, batch_size: int) -> EpochOrder:
    name = f"the sampler's result for epoch {epoch}"
    given = sampler(epoch)
    if not hasattr(given, "__iter__"):
        raise TypeError(f"{name} must be indices, or batches of them, not {given!r}")
    given = np.asarray(given) if hasattr(given, "__array__") else list(given)
    if not len(given) or not np.ndim(given[0]):
        indices = checked_indices(name, given, count)
        return EpochOrder(len(indices), indices)

    sizes = np.array([len(batch) for batch in given])
    for wrong in ((sizes < 1) | (sizes > batch_size)).nonzero()[0][:1]:
        raise ValueError(
            f"{name} has {sizes[wrong]} indices in batch {wrong}; "
            f"a ready-made batch is for one rank, and has from 1 to batch_size ({batch_size})"
        )
    indices = checked_indices(name, np.concatenate(given), count)
    return EpochOrder(len(indices), indices, np.concatenate([[0], sizes.cumsum()]))
