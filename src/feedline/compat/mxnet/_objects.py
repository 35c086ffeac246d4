"""Detection labels: [header width, object width, the rest of the header, object, object, ...]."""

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import Bools, Floats, Ints
from feedline.compat.mxnet._records import Labels

MALFORMED = (
    "is not [header width of at least 2, object width of at least 5, the rest of the "
    "header, then whole objects]; was it packed with --pack-label?"
)


def well_formed(labels: Labels, rows: Ints) -> Bools:
    """Returns whether each row's label is a header followed by whole objects."""
    starts, counts = labels.starts[rows], labels.counts[rows]
    header, width = labels.values.take([starts, starts + 1], mode="clip").astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        fits: Bools = (header >= 2) & (header <= counts) & (header % 1 == 0)
        fits &= (width >= 5) & (width % 1 == 0) & ((counts - header) % width == 0)
    return fits


class Objects:
    """The labels of one batch, while they are augmented.

    Attributes:
        boxes: xmin, ymin, xmax and ymax, each of the shape (rows, most objects).
        real: which of those entries are objects that have not been dropped.
    """

    def __init__(self, table: NDArray[np.float32], lengths: Ints) -> None:
        self._table, self._lengths = table, lengths
        self._header = table[:, :1].astype(np.int64)
        self._width = np.minimum(table[:, 1:2], 2**30).astype(np.int64)
        counts = (lengths[:, None] - self._header) // self._width
        slots = np.arange(max(counts.max(), 1))
        self.real: Bools = slots < counts
        row_starts = np.arange(len(table))[:, None] * table.shape[1]
        self._places = (
            row_starts + self._header + slots * self._width + np.arange(1, 5)[:, None, None]
        )
        self.boxes: Floats = table.take(self._places, mode="clip").astype(float)

    def drop_empty(self) -> None:
        self.real &= (self.boxes[2:] > self.boxes[:2]).all(axis=0)

    def mirror(self, chosen: Bools) -> None:
        self.boxes[::2, chosen] = 1 - self.boxes[2::-2, chosen]

    def project(self, chosen: Bools, windows: Floats) -> None:
        """Moves boxes into their rows' windows: left, top, width and height, in fractions."""
        origins, sizes = windows[:2, :, None], windows[2:, :, None]
        self.boxes[:2, chosen] = np.maximum((self.boxes[:2, chosen] - origins) / sizes, 0)
        self.boxes[2:, chosen] = np.minimum((self.boxes[2:, chosen] - origins) / sizes, 1)

    def write(self, out: NDArray[np.float32]) -> Ints:
        """Writes each row's header and remaining objects to `out`, and returns their lengths."""
        table = self._table.copy()
        table.put(self._places[:, self.real], self.boxes[:, self.real])
        columns = np.arange(table.shape[1])
        slots = ((columns - self._header) // self._width).clip(0, self.real.shape[1] - 1)
        kept = np.take_along_axis(self.real, slots, axis=1) & (columns < self._lengths[:, None])
        kept |= columns < self._header
        lengths: Ints = kept.sum(axis=1)
        out[np.arange(out.shape[1]) < lengths[:, None]] = table[kept]
        return lengths
