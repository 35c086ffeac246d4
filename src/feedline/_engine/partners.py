"""Chooses the partners: the other samples that a transform such as Mosaic combines with one.

They come from the epoch's order, so a sampler's choice holds for them too. Only the sample's own
random numbers decide, so the batch size, the threads and the ranks make no difference.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from feedline._plan.rng import BatchRNG, Keys, derive_each
from feedline._types import Bools, Ints

# After so many bad partners in one place, the sample itself takes it.
_MOST_REPLACED = 16


class Candidates(Protocol):
    """The samples that may be partners of those at some positions."""

    def counts(self, positions: Ints) -> Ints:
        """Returns how many candidates each position has, which may be none."""

    def indices(self, positions: Ints, numbers: Ints) -> Ints:
        """Returns each position's candidate with that number, as an index of the source."""


@dataclass(frozen=True)
class Windows:
    """The other samples in a window of an epoch's order.

    Position p lies in segment p mod `segments`, and each segment is cut into windows of `length`.
    """

    order: Callable[[Ints], Ints]
    size: int
    length: int
    segments: int = 1

    def counts(self, positions: Ints) -> Ints:
        return np.minimum(self._in_segment(positions % self.size), self.length) - 1

    def indices(self, positions: Ints, numbers: Ints) -> Ints:
        positions = positions % self.size
        steps, segments = np.divmod(positions, self.segments)
        lengths = self.counts(positions) + 1
        # The last window reaches back, so that it is as long as the others.
        starts = np.minimum(steps - steps % self.length, self._in_segment(positions) - lengths)
        return self.order(
            (starts + (steps - starts + 1 + numbers) % lengths) * self.segments + segments
        )

    def _in_segment(self, positions: Ints) -> Ints:
        return -((positions % self.segments - self.size) // self.segments)


@dataclass(frozen=True)
class Successors:
    """The `length` samples that follow in a stream. Earlier ones are gone after a resume."""

    length: int
    # The position after the last sample that has been read.
    end: int

    def counts(self, positions: Ints) -> Ints:
        return np.clip(self.end - 1 - positions, 0, self.length)

    def indices(self, positions: Ints, numbers: Ints) -> Ints:
        return positions + 1 + numbers


class PartnerRows(NamedTuple):
    """Some rows' partners: first all of the first row's, and so on."""

    indices: Ints
    # A key for each place that a partner fills, whichever sample that is.
    places: Keys
    # The random numbers for the partners' own transforms.
    rng: BatchRNG
    # Where a row stands in for a partner that could not be found.
    is_own: Bools


@dataclass(frozen=True)
class Partners:
    """Chooses partners among some candidates.

    Attributes:
        replaced: for some places, how many partners have been bad there.
    """

    candidates: Candidates
    replaced: Mapping[int, int] = field(default_factory=dict)

    def draw(self, positions: Ints, own: Ints, count: int, rng: BatchRNG) -> PartnerRows:
        """Chooses `count` partners for each row.

        They differ if the row has that many candidates.
        """
        counts = self.candidates.counts(positions)
        moduli = np.maximum(counts, 1)
        first, stride = rng.below(moduli), rng.below(moduli)
        while (shares_a_factor := np.gcd(stride, moduli) > 1).any():
            stride += shares_a_factor
        numbers = (first[:, None] + stride[:, None] * np.arange(count)).ravel()

        places = rng.repeated(count).bits()
        turns = np.array([self.replaced.get(place, 0) for place in places.tolist()], np.int64)
        keys = derive_each(places, turns)
        numbers = np.where(turns > 0, (keys >> np.uint64(1)).astype(np.int64), numbers)
        is_own = (counts == 0).repeat(count) | (turns >= _MOST_REPLACED)
        found = self.candidates.indices(positions.repeat(count), numbers % moduli.repeat(count))
        return PartnerRows(
            np.where(is_own, own.repeat(count), found), places, BatchRNG(keys), is_own
        )

    def replacing(self, places: Iterable[int]) -> "Partners":
        """Returns a copy that chooses other samples for these places."""
        later = {place: self.replaced.get(place, 0) + 1 for place in places}
        return replace(self, replaced={**self.replaced, **later})


class BadPartners(Exception):
    """Raised for partners that failed. The rows that they belong to are not at fault.

    Attributes:
        causes: by place, the index of the sample there and what is wrong with it.
    """

    def __init__(self, causes: dict[int, tuple[int, str]]) -> None:
        super().__init__(causes)
        self.causes = causes
