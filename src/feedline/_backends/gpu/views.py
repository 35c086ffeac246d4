"""Where images lie in device memory: the views that kernels/language.py describes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._types import Ints

_MOST_VALUES = 2**31 - 2**20  # kernels index within an image in 32 bits


@dataclass(frozen=True)
class Views:
    """One for each row of the table. Offsets and strides count values, not bytes."""

    table: Ints

    @classmethod
    def dense(
        cls, offsets: Any, channels: Any, heights: Ints, widths: Ints, channels_last: bool = False
    ) -> "Views":
        if (heights * widths * channels).max(initial=0) > _MOST_VALUES:
            raise ValueError(
                'an image of 2 billion values is too large for a GPU; use backend="cpu"'
            )
        strides = (
            (1, widths * channels, channels) if channels_last else (heights * widths, widths, 1)
        )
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
        """The window may reach outside, as long as nothing there is read."""
        table = self.table.copy()
        table[:, 0] += top * table[:, 5] + left * table[:, 6]
        table[:, 2], table[:, 3] = height, width
        return Views(table)

    def flipped(self, vertically: Any, horizontally: Any) -> "Views":
        """Each flag is 0 or 1."""
        top, left = vertically * (self.heights - 1), horizontally * (self.widths - 1)
        result = self.cropped(top, left, self.heights, self.widths)
        result.table[:, 5] *= 1 - 2 * vertically
        result.table[:, 6] *= 1 - 2 * horizontally
        return result

    def transposed(self, chosen: Ints) -> "Views":
        return Views(np.where(chosen[:, None], self.table[:, [0, 1, 3, 2, 4, 6, 5]], self.table))
