"""Where images lie in device memory: the views that kernels/language.py describes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._types import Ints

_MOST_PIXELS = 2**29 - 2**20  # kernels index the values of an image in 32 bits


def require_addressable(areas: Ints) -> None:
    """Refuses images that are too large for the kernels' 32-bit indices."""
    if areas.max(initial=0) > _MOST_PIXELS:
        raise ValueError(
            'an image of over 500 megapixels is too large for a GPU; use backend="cpu"'
        )


@dataclass(frozen=True)
class Views:
    """A table with one view in each row. Offsets and strides count values, not bytes."""

    table: Ints

    @classmethod
    def dense(
        cls, offsets: Any, channels: Any, heights: Ints, widths: Ints, channels_last: bool = False
    ) -> "Views":
        """Returns the views of images that lie at these offsets, without gaps."""
        areas = heights * widths
        require_addressable(areas)
        strides = (1, widths * channels, channels) if channels_last else (areas, widths, 1)
        table = np.empty((len(heights), 7), np.int64)
        for column, values in enumerate((offsets, channels, heights, widths, *strides)):
            table[:, column] = values
        return cls(table)

    @property
    def channels(self) -> Ints:
        return self.table[:, 1]

    @property
    def heights(self) -> Ints:
        return self.table[:, 2]

    @property
    def widths(self) -> Ints:
        return self.table[:, 3]

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Any) -> "Views":
        return Views(self.table[rows])

    def __setitem__(self, rows: Any, views: "Views") -> None:
        self.table[rows] = views.table

    def cropped(self, top: Any, left: Any, height: Any, width: Any) -> "Views":
        """Returns windows of the views. One may reach outside, as long as nothing there is read."""
        table = self.table.copy()
        table[:, 0] += top * table[:, 5] + left * table[:, 6]
        table[:, 2], table[:, 3] = height, width
        return Views(table)
