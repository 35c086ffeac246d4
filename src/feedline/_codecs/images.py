"""A batch of images whose sizes are known: the input of a Plan."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._codecs import npy, opencv
from feedline._codecs.array_image import ArrayImage
from feedline._codecs.options import DecodeOptions, Undecodable, result_or_cause, too_large
from feedline._codecs.pillow import PillowImage
from feedline._codecs.png import PngHeaders, PngImage
from feedline._codecs.webp import WebPImage
from feedline._errors import BadSamples
from feedline._runtime.memory import OutOfMemoryError
from feedline._runtime.ranges import Fetched, Ranges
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

    def arrays(self) -> list[Bytes]:
        """A view of each image."""
        shapes = zip(self.offsets, self.heights, self.widths, strict=True)
        return [
            self.memory[at : at + high * wide * self.channels].reshape(high, wide, -1)
            for at, high, wide in shapes
        ]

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
    channels: int
    # The rows that the native JPEG decoder does not take.
    others: dict[int, PngImage | WebPImage | PillowImage | ArrayImage]

    @property
    def has_deep(self) -> bool:
        """Whether any image has more than 8 bits a channel."""
        return any(image.deep for image in self.others.values())

    def take(self, rows: Ints, workers: Workers) -> "EncodedImages":
        """Some of the rows, with a copy of their bytes."""
        chosen = rows.tolist()
        fetched = Fetched(Ranges.of_bytes([self.fetched.blobs[row] for row in chosen]), workers)
        fetched.place = functools.partial(_place_of, self.fetched.place, chosen)
        others = {new: self.others[old] for new, old in enumerate(chosen) if old in self.others}
        heights, widths = self.heights[rows], self.widths[rows]
        return replace(self, fetched=fetched, heights=heights, widths=widths, others=others)

    @property
    def orientations(self) -> Ints:
        """Each image's EXIF orientation. Those from 2 to 8 turn or mirror it."""
        orientations: Ints = self.fetched.orientations.copy()
        for row, image in self.others.items():
            orientations[row] = image.orientation if 1 <= image.orientation <= _LAST_TURNED else 1
        return orientations


Images: TypeAlias = RawImages | EncodedImages


def _place_of(place: Callable[[int], str], rows: list[int], row: int) -> str:
    return place(rows[row])


def open_images(
    fetched: Fetched,
    options: DecodeOptions,
    workers: Workers,
    arrays: Mapping[int, NDArray[Any]] | None = None,
) -> EncodedImages:
    """Finds the images' sizes, and refuses what cannot or must not be decoded.

    `arrays` are the rows that are in memory already, and have no bytes.
    """
    heights, widths = jpeg_sizes(fetched, options.exif)
    pixels = heights * widths
    unsettled = (pixels == 0) | (pixels > min(options.max_pixels, 2**62))
    images = EncodedImages(fetched, options, heights, widths, options.channels, {})
    if unsettled.any() or options._as_opencv:
        unsettled[_open_pngs(images)] = False
        _open_others(images, unsettled.nonzero()[0].tolist(), arrays or {}, workers)
    return images


def _open_pngs(images: EncodedImages) -> Ints:
    """Fills in the sizes of the PNG files that need no Pillow, and returns their rows."""
    headers = PngHeaders.of(images.fetched.blobs)
    (rows,) = headers.native_images(images.options).nonzero()
    turned = images.options.exif & (headers.orientations[rows] > _LAST_UNTURNED)
    heights, widths = headers.heights[rows], headers.widths[rows]
    images.heights[rows] = np.where(turned, widths, heights)
    images.widths[rows] = np.where(turned, heights, widths)
    images.others.update(headers.images(rows))
    return rows


def _open_others(
    images: EncodedImages, rows: list[int], arrays: Mapping[int, NDArray[Any]], workers: Workers
) -> None:
    """Fills in the sizes of `rows`, which are unread, too large or not for a native decoder."""
    options, heights, widths, others = images.options, images.heights, images.widths, images.others
    causes = images.fetched.failures()
    for row in rows:
        if heights[row]:
            causes[row] = too_large(heights[row], widths[row], options.max_pixels)
    # On this thread: reading a header holds the GIL, and the others have decodes in their queue.
    outcomes: dict[int, Any] = {}
    for row in rows:
        try:
            if row in arrays:
                outcomes[row] = result_or_cause(ArrayImage, arrays[row], options)
            elif row not in causes:
                workers.require_running()
                outcomes[row] = result_or_cause(_open, images.fetched.blobs[row], options)
        except MemoryError as error:
            raise OutOfMemoryError("to open it", images.fetched.place(row), row) from error
    for row, opened in outcomes.items():
        if isinstance(opened, str):
            causes[row] = opened
        else:
            others[row], heights[row], widths[row] = opened, opened.height, opened.width
    if options._as_opencv and options.mode == "RGBA":
        with_alpha = {
            r for r, image in others.items() if getattr(image, "stored_mode", "") == "RGBA"
        }
        causes = dict.fromkeys(set(range(len(heights))) - with_alpha, opencv.NO_ALPHA) | causes
    if causes:
        raise BadSamples(causes)


def _open(data: bytes, options: DecodeOptions) -> WebPImage | PillowImage | ArrayImage:
    if not data.startswith(npy.MAGIC):
        return WebPImage.open(data, options) or PillowImage(data, options)
    try:
        return ArrayImage(npy.view(data), options)
    except ValueError as error:
        raise Undecodable(str(error)) from None


def jpeg_sizes(fetched: Fetched, upright: bool) -> tuple[Ints, Ints]:
    """Heights and widths of the baseline JPEGs, and 0 for other rows."""
    heights, widths = fetched.jpeg_heights.copy(), fetched.jpeg_widths.copy()
    if upright and len(rows := (fetched.orientations > _LAST_UNTURNED).nonzero()[0]):
        rows = rows[fetched.orientations[rows] <= _LAST_TURNED]
        heights[rows], widths[rows] = widths[rows], heights[rows]
    return heights, widths
