"""Marks the place in a recipe up to which results are cached between epochs."""

from dataclasses import dataclass
from typing import Literal

from feedline import _checks
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import Transform


@dataclass(frozen=True)
class Cache(Transform):
    """Caches each sample's pictures at this point of the recipe, for later epochs and runs.

    The transforms before it must not be random, and there may be none. The batches are the same
    without it. The ranks of a host share the cache. When it is full, it keeps what it has.

    Args:
        where: "disk", in the loader's `cache_dir`; or "memory", which lasts as long as any loader
            that uses it.
        size: the most bytes to keep. By default half of what is free there.
    """

    acts_on = "fields"

    where: Literal["disk", "memory"] = "disk"
    size: int | None = None

    def __post_init__(self) -> None:
        _checks.choice(self._named("where"), self.where, ("disk", "memory"))
        if self.size is not None:
            _checks.integer(self._named("size"), self.size, 1)

    @property
    def _takes_place(self) -> bool:
        return False

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        """Raises an error, since only a loader has a cache, and it replaces this transform."""
        raise ValueError("Cache must stand in a loader's own list of transforms, outside any other")
