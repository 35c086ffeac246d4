"""What transforms edit in place of pixels."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from feedline._errors import BadSamples
from feedline._plan.fusing import OpenResample, narrow
from feedline._plan.output import DataType
from feedline._plan.programs import ALL, Programs, Rows
from feedline._plan.steps import MAX_CHANNELS, Border, Filter, Op
from feedline._plan.values import Values
from feedline._types import Bools, Bytes, Floats, Ints


@dataclass(frozen=True)
class FinishedPlan:
    """All that a back end sees: a program for each row, and the size of its result."""

    programs: Floats
    heights: Ints
    widths: Ints
    channels: int
    # What is too long for a step's arguments, such as look-up tables. Steps hold offsets into it.
    constants: Bytes


class Plan:
    """A short program of primitive steps for each sample of a batch.

    Arguments are numbers, or arrays with one entry for each row. A plan of no rows is how a recipe
    is checked before any data is read.
    """

    def __init__(self, heights: Ints, widths: Ints, channels: int) -> None:
        self.channels = channels
        self._count = len(heights)
        self._rows: Rows = ALL
        self._programs = Programs(self._count)
        self._open = OpenResample(heights, widths, self._programs)
        self._values = Values(self._count)

    def __len__(self) -> int:
        return self._count if isinstance(self._rows, slice) else len(self._rows)

    def where(self, chosen: Bools) -> "Plan":
        """A view of some rows. Editing it edits this plan."""
        view = copy.copy(self)
        view._rows = narrow(self._rows, chosen)
        return view

    @property
    def heights(self) -> Ints:
        """Of each image, after the steps so far."""
        heights: Ints = self._open.y.count[self._rows].copy()
        return heights

    @property
    def widths(self) -> Ints:
        widths: Ints = self._open.x.count[self._rows].copy()
        return widths

    @property
    def dtype(self) -> DataType:
        """The type that the recipe has given its images so far. All rows share it."""
        return self._values.dtype

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        self._values.dtype = dtype

    def crop(self, top: Ints, left: Ints, height: Ints | int, width: Ints | int) -> None:
        """The window must lie within the image."""
        self._open.crop(self._rows, top, left, height, width)

    def resize(self, height: Ints | int, width: Ints | int, filter_: Filter) -> None:
        self._open.resize(self._rows, height, width, filter_)

    def flip_horizontally(self, chosen: Bools) -> None:
        self._open.flip(self._rows, self._open.x, chosen)

    def flip_vertically(self, chosen: Bools) -> None:
        self._open.flip(self._rows, self._open.y, chosen)

    def pad(
        self,
        sides: Sequence[Ints | int],
        border: Border = Border.CONSTANT,
        fill: Sequence[float] = (0,),
    ) -> None:
        """Adds to the left, top, right and bottom. `fill` is in the images' current values."""
        left, top, right, bottom = sides
        colour = self.pixels_for("fill", fill) if border == Border.CONSTANT else [0] * MAX_CHANNELS
        size = (self.heights + top + bottom, self.widths + left + right)
        self.append(Op.PAD, left, top, right, bottom, border, *colour, size=size)

    def append(self, op: Op, *arguments: object, size: tuple[Ints, Ints] | None = None) -> None:
        """Adds a step that fuses with nothing. `size` is its result's, if it changes the size."""
        self._open.close(self._rows)
        self._programs.append(self._rows, op, *arguments)
        if size is not None:
            self._open.y.reset(self._rows, size[0])
            self._open.x.reset(self._rows, size[1])

    def rescale(self, scale: Sequence[float | Floats], bias: Sequence[float | Floats]) -> None:
        """Multiplies and adds, by channel. It takes effect in the store step."""
        for channel in range(self.channels):
            self._values.rescale(self._rows, channel, scale[channel], bias[channel])

    def per_channel(self, name: str, values: Sequence[float]) -> list[float]:
        """Repeats a single value, and refuses any other count than the images' channels."""
        if len(values) not in (1, self.channels):
            raise ValueError(
                f"{name} has {len(values)} values, but the images have {self.channels} channels"
            )
        return list(values) * (self.channels // len(values))

    def pixels_for(self, name: str, colour: Sequence[float]) -> list[Floats | int]:
        """The 8-bit pixel, as MAX_CHANNELS numbers, that will be stored as `colour`."""
        pixels: list[Floats | int] = [0] * MAX_CHANNELS
        for channel, value in enumerate(self.per_channel(name, colour)):
            exact = self._values.pixel_for(self._rows, channel, value)
            pixels[channel] = nearest = np.rint(exact).clip(0, 255)
            if np.any(np.abs(exact - nearest) > 1e-3):
                raise ValueError(
                    f"no 8-bit pixel has the {name} value {value} at this point of the recipe; "
                    "put the step before ToTensor and Normalize, with a whole number up to 255"
                )
        return pixels

    def refuse(self, chosen: Bools, cause: Callable[[int], str]) -> None:
        """Fails the chosen samples, if any. `cause` takes a row of this view."""
        if own := chosen.nonzero()[0].tolist():
            rows = np.arange(self._count)[self._rows]
            raise BadSamples({int(rows[row]): cause(row) for row in own})

    def finish(self) -> FinishedPlan:
        self.append(Op.STORE, *self._values.scale, *self._values.bias)
        return FinishedPlan(
            self._programs.table(), self.heights, self.widths, self.channels, np.empty(0, np.uint8)
        )
