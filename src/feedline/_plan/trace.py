"""Records the geometry that each row's first picture goes through, for T.TrackGeometry."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._plan.columns import Rows
from feedline._plan.objects import Objects
from feedline._types import Floats, Ints

FIELD = "to_original"


class Trace(Objects):
    """A table whose one object in each row is the map from the original picture."""

    def __init__(self, count: int, picture: str) -> None:
        super().__init__(count, np.arange(count), {FIELD: np.tile(np.eye(3), (count, 1, 1))})
        self._picture = picture

    def is_among(self, names: Collection[str]) -> bool:
        return self._picture in names

    def move(
        self,
        rows: Rows,
        maps: Floats,
        heights: Ints,
        widths: Ints,
        only: tuple[str, ...] | None = None,
    ) -> None:
        self.columns[FIELD][rows] = maps @ self.columns[FIELD][rows]

    def delivered(self, name: str) -> NDArray[Any]:
        """Returns the inverse maps, which lead back to the original pictures."""
        maps = np.linalg.inv(self.columns[name])
        maps /= np.abs(maps[:, 2]).max(axis=1)[:, None, None]
        return maps.astype(np.float32)


def has_trace(tables: Iterable[Objects]) -> bool:
    """Whether one of the tables records the geometry."""
    return any(isinstance(table, Trace) for table in tables)
