"""Entries that send each sample through some of their transforms."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from feedline import _checks
from feedline._plan.rng import BatchRNG
from feedline._types import Bools
from feedline.transforms._base import Entry, Step, checked_transforms


@dataclass(frozen=True)
class Brancher(Entry, ABC):
    """The base class of entries that choose among transforms at random.

    It chooses for each sample, or once for a batch if it holds a MixUp or a CutMix.
    """

    transforms: Sequence[Step]

    def __post_init__(self) -> None:
        self._set_arguments(transforms=checked_transforms(type(self).__name__, self.transforms))
        if not self.transforms:
            raise ValueError(f"{self._named('transforms')} is an empty list")

    @property
    def _branches(self) -> Sequence[Step]:
        return self.transforms

    @abstractmethod
    def _routes(self, rng: BatchRNG) -> Iterator[tuple[int, Bools]]:
        """Yields the branches in the order in which they run, each with the rows that take it."""


@dataclass(frozen=True)
class RandomApply(Brancher):
    """Applies all of the transforms with probability `p`, and otherwise none.

    Args:
        p: the probability that it applies to a sample.
        transforms: the transforms to apply, in order.
    """

    p: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.real(self._named("p"), self.p, 0, 1)

    @property
    def _branches(self) -> Sequence[Step]:
        return [self.transforms]

    def _routes(self, rng: BatchRNG) -> Iterator[tuple[int, Bools]]:
        yield 0, rng.chance(self.p)


@dataclass(frozen=True)
class RandomChoice(Brancher):
    """Applies one of the transforms, chosen at random.

    Args:
        p: a weight for each choice. They need not add up to 1, and are equal by default.
        transforms: the choices. Each is a transform or a list of them.
    """

    p: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.p is not None:
            weights = _checks.reals(self._named("p"), self.p, 0, 1e100)
            if len(weights) != len(self.transforms) or sum(weights) < 1e-100:
                raise ValueError(
                    f"{self._named('p')} must weigh each of its {len(self.transforms)} transforms, "
                    f"not all with 0, but is {self.p!r}"
                )
            self._set_arguments(p=weights)

    def _routes(self, rng: BatchRNG) -> Iterator[tuple[int, Bools]]:
        choices = rng.weighted(self.p or [1] * len(self.transforms))
        return ((branch, choices == branch) for branch in range(len(self.transforms)))


@dataclass(frozen=True)
class RandomOrder(Brancher):
    """Applies all of the transforms, in a random order.

    Args:
        transforms: the transforms to shuffle.
    """

    def _routes(self, rng: BatchRNG) -> Iterator[tuple[int, Bools]]:
        for choices in rng.permutation(len(self.transforms)):
            yield from ((branch, choices == branch) for branch in range(len(self.transforms)))
