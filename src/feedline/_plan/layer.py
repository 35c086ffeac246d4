"""One field's pictures in a batch, with the ops that are planned for them."""

import copy
import enum
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from feedline._arrays import filled
from feedline._plan.columns import ALL, Rows
from feedline._plan.holders import Holder
from feedline._plan.ops import MAX_CHANNELS, Blend, Op
from feedline._plan.output import DataType
from feedline._plan.track import Track
from feedline._types import Bytes, Floats, Ints

UNKNOWN_CHANNELS = 0
_ONE = Fraction(1)
_NO_FACTORS = np.empty((0, 2, 0), np.float32)


class Role(enum.IntEnum):
    """The kind of picture in a layer, which decides the ops that it takes. All take geometry."""

    IMAGE = 0  # also colours and values
    RASTER = 1  # also values, where it is named
    MASK = 2  # with the nearest pixel, whatever the filter


class UnknownChannels(Exception):
    """Raised when a recipe's check needs the number of a raster's bands, which only data shows."""


class NeedsPixels(ValueError):
    """Raised when an op needs 8-bit pixels and comes too late. The message says after what."""


@dataclass(frozen=True)
class FinishedPlan:
    """All that a back end sees: a program for each picture, and the size of its result."""

    programs: Floats
    heights: Ints
    widths: Ints
    channels: int
    # What is too long for an op's arguments, such as look-up tables. Ops hold offsets into it.
    constants: Bytes
    blends: tuple[Blend, ...]
    # The height and width of all results, unless they differ.
    size: tuple[int, int] | None
    # Each picture's scales and biases, where a store op has too little room for them.
    factors: Any
    # How many samples the pictures belong to.
    samples: int

    def repeated(self, owners: Ints) -> "FinishedPlan":
        """The plan for pictures that each belong to one of these rows."""
        return replace(
            self,
            programs=self.programs[owners],
            heights=self.heights[owners],
            widths=self.widths[owners],
            factors=self.factors[owners] if len(self.factors) else self.factors,
        )


class Layer:
    """One field's pictures in a batch, and their ops.

    Ops are planned for each sample, and all of a sample's pictures in the field share them.

    A pixel of channel c stands for `pixel * scales[c] + biases[c]`, as `dtype`. Each of those is a
    plain number until rows differ, and then an array that is never edited.

    Attributes:
        pictures: what the back end reads.
        frames: for a clip, each sample's number of pictures.
        table: for a mask of each object, the table whose column `name` says which picture it has.
        scale: its size over that of the sample's first picture.
        fill: what lies outside a mask or a raster.
        needs_flush: whether it has ops that take effect after the store op, so that it must be
            rendered before any op but those on values can follow.
    """

    frames: Ints | None = None
    table: int | None = None
    scale = _ONE
    # Whether it is a sample's first image, whose faults are those of the sample's own file.
    is_main = True
    fill: float = 0
    # The type that torchvision would have the images in.
    holder = Holder.PILLOW

    def __init__(
        self, name: str, role: Role, pictures: Any, heights: Ints, widths: Ints, channels: int
    ) -> None:
        self.name, self.role, self._count = name, role, len(heights)
        dtype = (DataType.UINT8, DataType.FLOAT32, DataType.INT64)[role]
        self.restart(pictures, heights, widths, channels, dtype)

    def restart(
        self, pictures: Any, heights: Ints, widths: Ints, channels: int, dtype: DataType
    ) -> None:
        """Forgets the ops so far, which have been run and have given these pictures."""
        self.pictures, self.channels, self.dtype = pictures, channels, dtype
        self.track = Track(heights, widths)
        self.from_floats = dtype != DataType.UINT8
        # Whether black or white has been moved, after which changing colours has no meaning.
        self.shifted = self.needs_flush = False
        self.scales: list[Any] = [1.0] * max(channels, MAX_CHANNELS)
        self.biases: list[Any] = [0.0] * len(self.scales)
        self.blends: list[Blend] = []

    def fork(self) -> "Layer":
        """An independent layer with the same pictures, and the same ops so far."""
        return copy.deepcopy(self, {id(self.pictures): self.pictures})

    def finish(self) -> FinishedPlan:
        """Ends each row's program with the store op."""
        track, scales, biases = self.track, self.scales, self.biases
        track.append(ALL, Op.STORE, scale=scales[:MAX_CHANNELS], bias=biases[:MAX_CHANNELS])
        height, width = track.y.count.common(), track.x.count.common()
        factors = _NO_FACTORS
        if self.channels > MAX_CHANNELS:
            columns = [filled(self._count, number, np.float32) for number in scales + biases]
            factors = np.stack(columns, axis=1).reshape(self._count, 2, self.channels)
        return FinishedPlan(
            track.programs.table(),
            track.y.count.array(),
            track.x.count.array(),
            self.channels,
            track.programs.constants(),
            tuple(self.blends),
            None if height is None or width is None else (int(height), int(width)),
            factors,
            self._count,
        )

    def rescale(self, rows: Rows, scales: Sequence[Any], biases: Sequence[Any]) -> None:
        """Multiplies and adds, by channel."""
        for channel in range(self.channels):
            scale, bias = scales[channel], biases[channel]
            self.shifted |= isinstance(bias, np.ndarray) or bias != 0
            if not (type(rows) is slice and type(scale) is type(bias) is float):
                scale, bias = self._for_all(rows, scale, 1.0), self._for_all(rows, bias, 0.0)
            self.scales[channel] = self.scales[channel] * scale
            self.biases[channel] = self.biases[channel] * scale + bias

    def scale_of(self, rows: Rows, channel: int) -> Floats:
        """Returns each row's scale for one channel."""
        return filled(self._count, self.scales[channel], float)[rows]

    def pixel_for(self, rows: Rows, channel: int, value: float) -> Floats:
        """Returns the pixel that stands for `value`. It may be fractional, or outside 0 to 255."""
        bias = filled(self._count, self.biases[channel], float)[rows]
        pixel: Floats = (value - bias) / self.scale_of(rows, channel)
        return pixel

    def pixels_for(self, rows: Rows, name: str, color: Sequence[float]) -> list[Any]:
        """Returns the pixel, as MAX_CHANNELS numbers, that will be stored as `color`."""
        pixels: list[Any] = [0] * MAX_CHANNELS
        for channel, value in enumerate(per_channel(name, color, self.channels)):
            if self.dtype == DataType.UINT8:
                pixels[channel], fits = value, value == int(value) and 0 <= value <= 255
            else:
                exact = self.pixel_for(rows, channel, value)
                pixels[channel] = exact if self.from_floats else np.rint(exact).clip(0, 255)
                fits = bool(np.all(np.abs(exact - pixels[channel]) <= 1e-3))
            if not fits:
                raise ValueError(
                    f"no 8-bit pixel has the {name} value {value} at this point of the recipe; "
                    "put the transform before ToTensor and Normalize, with a whole number up to 255"
                )
        return pixels

    def _for_all(self, rows: Rows, own: float | Floats, elsewhere: float) -> Floats:
        numbers = filled(self._count, elsewhere, float)
        numbers[rows] = own
        return numbers


def per_channel(name: str, values: Sequence[float], channels: int) -> list[float]:
    """Repeats a single value, and refuses any other count than that of the channels."""
    if channels == UNKNOWN_CHANNELS:
        raise UnknownChannels
    if len(values) not in (1, channels):
        raise ValueError(
            f"{name} has {len(values)} values, but the images have {channels} channels"
        )
    return list(values) * (channels // len(values))
