from typing import final

import numpy as np
from numpy.typing import NDArray

from feedline._native import Blobs, Threads

def find_footprints(
    programs: NDArray[np.float64],
    heights: NDArray[np.int64],
    widths: NDArray[np.int64],
    table: NDArray[np.int64],
) -> None:
    """Fills each row with the top, left, height and width of the pixels that its program reads."""

@final
class Staging:
    """The bytes of one copy to a GPU. native/engine/staging.h has the tables' columns."""

    def __init__(self, threads: Threads) -> None: ...
    @property
    def size(self) -> int: ...
    def reserve(self, size: int) -> int: ...
    def add_filters(self, steps: NDArray[np.float64], table: NDArray[np.int64]) -> None: ...
    def add_scans(
        self,
        blobs: Blobs,
        first_row: int,
        windows: NDArray[np.int64],
        upright: bool,
        table: NDArray[np.int64],
    ) -> tuple[int, int]:
        """Returns the offset and the number of the segments."""

    def write(self, out: NDArray[np.uint8]) -> None: ...
