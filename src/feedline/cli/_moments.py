"""Means and deviations of many parts, which stay accurate where values lie far from zero."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._interface.formats import SparseRows, to_pillow
from feedline._interface.support import Floats

_LEVELS = np.arange(256) / 255
_WIDEST = 1 << 22


@dataclass(frozen=True)
class Moments:
    """For each column: its values' count, their mean, and their summed squares about that mean."""

    count: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of_rows(cls, rows: NDArray[Any]) -> "Moments":
        """NaN is a missing value."""
        values = rows.reshape(len(rows), -1).astype(np.float64)
        count = (~np.isnan(values)).sum(axis=0).astype(np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            mean = np.nansum(values, axis=0) / np.maximum(count, 1)
            return cls(count, mean, np.nansum((values - mean) ** 2, axis=0))

    @classmethod
    def of_sparse_rows(cls, rows: SparseRows) -> "Moments":
        if rows.width > _WIDEST:
            raise ValueError(f"the rows have {rows.width:,} columns; the limit is {_WIDEST:,}")

        def summed(weights: Any) -> Floats:
            return np.bincount(rows.indices, weights, rows.width).astype(np.float64)

        count = len(rows) - summed(np.isnan(rows.values))
        mean = summed(np.where(np.isnan(rows.values), 0, rows.values)) / np.maximum(count, 1)
        stored = summed(np.nan_to_num((rows.values - mean[rows.indices]) ** 2))
        return cls(count, mean, stored + (len(rows) - summed(None)) * mean**2)

    @classmethod
    def of_image(cls, pixels: NDArray[Any]) -> "Moments":
        """Of an HWC image's channels. 8-bit pixels count from 0 to 1, as for Normalize."""
        if pixels.dtype != np.uint8:
            return cls.of_rows(pixels.reshape(-1, pixels.shape[2]))
        image = to_pillow(pixels)
        # Pillow counts two channels as the first two of four.
        planes = image.split() if image.mode == "LA" else [image]
        counts = np.reshape([plane.histogram() for plane in planes], (-1, 256)).astype(np.float64)
        count = counts.sum(axis=1)
        mean = (counts * _LEVELS).sum(axis=1) / count
        return cls(count, mean, (counts * (_LEVELS - mean[:, None]) ** 2).sum(axis=1))

    def merged(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share = other.count / np.maximum(count, 1)
        with np.errstate(invalid="ignore", over="ignore"):
            shift = other.mean - self.mean
            squares = self.squares + other.squares + shift**2 * self.count * share
            return Moments(count, self.mean + shift * share, squares)

    def mean_and_deviation(self) -> tuple[Floats, Floats]:
        """NaN for a column without values."""
        count = np.where(self.count > 0, self.count, np.nan)
        return np.where(self.count > 0, self.mean, np.nan), np.sqrt(self.squares / count)
