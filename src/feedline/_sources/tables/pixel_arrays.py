"""Lets rows of an array go through the image transforms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline._codecs.images import RawImages
from feedline._errors import DataError
from feedline._plan.steps import MAX_CHANNELS
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples, Source
from feedline._types import Ints


class PixelLayout(NamedTuple):
    channels: int
    channels_first: bool

    @classmethod
    def of(cls, shape: Sequence[int], dtype: Any, owner: Source) -> "PixelLayout":
        """`shape` is that of one image. Where both ends could be the channels, the last is."""
        if dtype == np.uint8 and all(shape):
            if len(shape) == 2:
                return cls(1, False)
            if len(shape) == 3 and min(shape[0], shape[2]) <= MAX_CHANNELS:
                return cls(shape[2], False) if shape[2] <= MAX_CHANNELS else cls(shape[0], True)
        raise ValueError(
            f"transforms need uint8 images of shape HW, HWC or CHW with at most {MAX_CHANNELS} "
            f"channels, but {owner!r} has {dtype} samples of shape {tuple(shape)}"
        )

    def raw(self, rows: NDArray[Any]) -> RawImages:
        pixels = np.ascontiguousarray(rows.transpose(0, 2, 3, 1) if self.channels_first else rows)
        count, height, width = pixels.shape[:3]
        offsets = np.arange(count) * (height * width * self.channels)
        sides = np.full(count, height), np.full(count, width)
        return RawImages(pixels.reshape(-1), offsets, *sides, self.channels)


class AsImages(Source):
    """A source of arrays, with its first field as the images."""

    def __init__(self, source: Source, layout: PixelLayout) -> None:
        self._source = source
        self._layout = layout
        self._channels = layout.channels
        self._unpacked = ("image", *source._unpacked[1:])

    def __len__(self) -> int:
        return len(self._source)

    def __repr__(self) -> str:
        return repr(self._source)

    @property
    def keys(self) -> Sequence[Any]:
        return self._source.keys

    @property
    def labels(self) -> Any:
        return self._source.labels

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        fields = dict(self._source._select(indices, workers).fields)
        return Samples(self._layout.raw(fields.pop(self._source._unpacked[0])), fields)

    def _error(self, index: int, cause: str) -> DataError:
        return self._source._error(index, cause)
