"""A batch of images whose sizes are known: the input of a Plan."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from feedline._codecs import opencv
from feedline._codecs.options import DecodeOptions, result_or_cause, too_large
from feedline._codecs.pillow import PillowImage
from feedline._errors import BadSamples
from feedline._runtime.memory import OutOfMemoryError
from feedline._runtime.ranges import Fetched
from feedline._runtime.workers import Workers
from feedline._types import Bytes, Ints

# EXIF orientations from 5 to 8 swap height and width.
_LAST_UNTURNED, _LAST_TURNED = 4, 8


@dataclass(frozen=True)
class RawImages:
    """HWC images of 8 bits, each without gaps at its offset in `memory`."""

    memory: Bytes
    offsets: Ints
    heights: Ints
    widths: Ints
    channels: int

    @classmethod
    def pack(cls, arrays: Sequence[Bytes]) -> "RawImages":
        """The arrays are HWC and agree in their channels."""
        heights, widths, channels = np.array([array.shape for array in arrays]).T.copy()
        sizes = heights * widths * channels
        flat = [array.ravel() for array in arrays]
        memory = flat[0] if len(flat) == 1 else np.concatenate(flat)
        return cls(memory, sizes.cumsum() - sizes, heights, widths, int(channels[0]))


@dataclass(frozen=True)
class EncodedImages:
    fetched: Fetched
    options: DecodeOptions
    heights: Ints
    widths: Ints
    # The rows that are not baseline JPEGs.
    others: dict[int, PillowImage]

    @property
    def channels(self) -> int:
        return self.options.channels

    @property
    def orientations(self) -> Ints:
        """Each image's EXIF orientation. Those from 2 to 8 turn or mirror it."""
        orientations: Ints = self.fetched.orientations.copy()
        for row, image in self.others.items():
            orientations[row] = image.orientation if 1 <= image.orientation <= _LAST_TURNED else 1
        return orientations


Images: TypeAlias = RawImages | EncodedImages


class HeaderReader:
    """Finds the sizes of encoded images, and refuses what cannot or must not be decoded."""

    def __init__(self, options: DecodeOptions, warn_of_depth: bool = True) -> None:
        self.options = options
        self._warn_of_depth = warn_of_depth and not options._as_opencv

    def read(self, fetched: Fetched, workers: Workers) -> EncodedImages:
        options = self.options
        heights, widths = jpeg_sizes(fetched, options.exif)
        pixels = heights * widths
        unusual = (pixels == 0) | (pixels > min(options.max_pixels, 2**62))
        others = {}
        if (rows := unusual.nonzero()[0].tolist()) or options._as_opencv:
            others = self._open_others(fetched, rows, heights, widths, workers)
        return EncodedImages(fetched, options, heights, widths, others)

    def _open_others(
        self, fetched: Fetched, rows: list[int], heights: Ints, widths: Ints, workers: Workers
    ) -> dict[int, PillowImage]:
        """Fills in the sizes of `rows`, which are unread, too large or not baseline JPEGs."""
        options, causes = self.options, fetched.failures()
        for row in rows:
            if heights[row]:
                causes[row] = too_large(heights[row], widths[row], options.max_pixels)
        opening = {
            row: workers.samples.submit(result_or_cause, PillowImage, fetched.blobs[row], options)
            for row in rows
            if row not in causes
        }
        others = {}
        for row, future in opening.items():
            if isinstance(future.exception(), MemoryError):  # a PNG's tag may follow its pixels
                raise OutOfMemoryError("to open an image", fetched.place(row), row)
            if isinstance(opened := future.result(), str):
                causes[row] = opened
            else:
                others[row], heights[row], widths[row] = opened, opened.height, opened.width
        if options._as_opencv and options.mode == "RGBA":
            with_alpha = {row for row, image in others.items() if image.stored_mode == "RGBA"}
            causes = dict.fromkeys(set(range(len(heights))) - with_alpha, opencv.NO_ALPHA) | causes
        if causes:
            raise BadSamples(causes)

        if self._warn_of_depth and any(image.deep for image in others.values()):
            self._warn_of_depth = False
            warnings.warn("images with more than 8 bits a channel are reduced to 8", stacklevel=1)
        return others


def jpeg_sizes(fetched: Fetched, upright: bool) -> tuple[Ints, Ints]:
    """Heights and widths of the baseline JPEGs, and 0 for other rows."""
    heights, widths = fetched.jpeg_heights.copy(), fetched.jpeg_widths.copy()
    if upright and len(rows := (fetched.orientations > _LAST_UNTURNED).nonzero()[0]):
        rows = rows[fetched.orientations[rows] <= _LAST_TURNED]
        heights[rows], widths[rows] = widths[rows], heights[rows]
    return heights, widths
