"""A Plan's state, and the views of some rows through which it is edited."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from feedline._arrays import counting
from feedline._errors import BadSamples
from feedline._plan.annotations import Annotations
from feedline._plan.columns import ALL, Rows, how_many, narrow
from feedline._plan.holders import Holder
from feedline._plan.output import DataType
from feedline._plan.steps import MAX_CHANNELS, Mix, Op
from feedline._plan.track import FinishedPlan, Track
from feedline._plan.values import Values
from feedline._types import Bools, Floats, Ints


class NeedsPixels(ValueError):
    """A step that works on 8-bit pixels has come too late. Its message says after what."""


class Runner(Protocol):
    """Runs the steps so far, so that planning can go on from real images."""

    def settle(self) -> None:
        """Ends by restarting the plan."""

    def call(self, function: Any, rows: Ints, seeds: Any) -> None:
        """Settles, and replaces the images of some rows by what a user's function makes of them."""


@dataclass
class Stage:
    """The steps since the images were last real."""

    track: Track
    values: Values
    channels: int
    mixes: list[Mix] = field(default_factory=list)
    # Whether there are steps that take effect after the store step.
    sealed: bool = False


@dataclass
class Shared:
    """What all views of a plan have in common."""

    stage: Stage
    annotations: Annotations | None = None
    # The samples' other fields. None in a rehearsal.
    fields: dict[str, Any] | None = None
    # Set once labels have been made soft.
    label_smoothing: float | None = None
    # The type that torchvision would have the images in.
    holder: Holder = Holder.PILLOW
    # Whether the samples have boxes, for a rehearsal, which has no annotations.
    expects_boxes: bool = False
    runner: Runner | None = None


class Draft:
    """What a Plan is apart from its steps: its state, its rows and its stages."""

    def __init__(self, heights: Ints, widths: Ints, channels: int) -> None:
        self._count = len(heights)
        self._rows: Rows = ALL
        self.shared = Shared(Stage(Track(heights, widths), Values(self._count), channels))

    def __len__(self) -> int:
        return how_many(self._rows, self._count)

    def where(self, chosen: Bools) -> Self:
        """A view of some rows. Editing it edits this plan."""
        view = object.__new__(type(self))
        view._count, view._rows, view.shared = self._count, narrow(self._rows, chosen), self.shared
        return view

    def fork(self) -> Self:
        """An independent plan with the same steps so far, and no runner."""
        shared, twin = self.shared, copy.copy(self)
        stage, annotations = copy.deepcopy((shared.stage, shared.annotations))
        twin.shared = replace(
            shared,
            stage=stage,
            annotations=annotations,
            fields=copy.copy(shared.fields),
            runner=None,
        )
        return twin

    def restart(self, heights: Ints, widths: Ints, channels: int, dtype: DataType) -> None:
        """Forgets the steps so far: they have been run, and have given images like these."""
        self.shared.stage = Stage(Track(heights, widths), Values(self._count, dtype), channels)

    def finish(self) -> FinishedPlan:
        stage = self.shared.stage
        return stage.track.finish(stage.values, stage.channels, stage.mixes)

    @property
    def rows(self) -> Ints:
        """This view's rows of the batch."""
        rows: Ints = counting(self._count)[self._rows]
        return rows

    @property
    def heights(self) -> Ints:
        """Of each image, after the steps so far."""
        return self.shared.stage.track.open.y.count.array(self._rows)

    @property
    def widths(self) -> Ints:
        return self.shared.stage.track.open.x.count.array(self._rows)

    @property
    def channels(self) -> int:
        return self.shared.stage.channels

    @property
    def dtype(self) -> DataType:
        """The type that the recipe has given its images so far. All rows share it."""
        return self.shared.stage.values.dtype

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        self.shared.stage.values.dtype = dtype

    def append(self, op: Op, *arguments: object, size: tuple[Any, Any] | None = None) -> None:
        """Adds a step that fuses with nothing. `size` is its result's, if it changes the size."""
        self._with_pixels().track.append(self._rows, op, *arguments, size=size)

    def call(self, function: Any, seeds: Any) -> None:
        """Has the runner apply a user's function to these rows."""
        self._runner().call(function, self.rows, seeds)

    def per_channel(self, name: str, values: Sequence[float]) -> list[float]:
        """Repeats a single value, and refuses any other count than the images' channels."""
        if len(values) not in (1, self.channels):
            raise ValueError(
                f"{name} has {len(values)} values, but the images have {self.channels} channels"
            )
        return list(values) * (self.channels // len(values))

    def pixel_for(self, channel: int, value: float) -> Floats:
        """The pixel that stands for `value` in each row. It may be fractional, or out of range."""
        return self.shared.stage.values.pixel_for(self._rows, channel, value)

    def pixels_for(self, name: str, colour: Sequence[float]) -> list[Floats | float]:
        """The 8-bit pixel, as MAX_CHANNELS numbers, that will be stored as `colour`."""
        values = self._with_pixels().values
        pixels: list[Floats | float] = [0] * MAX_CHANNELS
        for channel, value in enumerate(self.per_channel(name, colour)):
            if values.dtype == DataType.UINT8:
                pixels[channel], fits = value, value == int(value) and 0 <= value <= 255
            else:
                exact = self.pixel_for(channel, value)
                pixels[channel] = nearest = np.rint(exact).clip(0, 255)
                fits = bool(np.all(np.abs(exact - nearest) <= 1e-3))
            if not fits:
                raise ValueError(
                    f"no 8-bit pixel has the {name} value {value} at this point of the recipe; "
                    "put the step before ToTensor and Normalize, with a whole number up to 255"
                )
        return pixels

    def has_pixel_for(self, colour: Sequence[float]) -> bool:
        try:
            self.pixels_for("fill", colour)
        except ValueError:
            return False
        return True

    def refuse(self, chosen: Bools, cause: Callable[[int], str]) -> None:
        """Fails the chosen samples, if any. `cause` takes a row of this view."""
        if own := chosen.nonzero()[0].tolist():
            rows = self.rows
            raise BadSamples({int(rows[row]): cause(row) for row in own})

    def _unsealed(self) -> Stage:
        if self.shared.stage.sealed:
            self._runner().settle()
        return self.shared.stage

    def _with_pixels(self) -> Stage:
        stage = self._unsealed()
        if stage.values.from_floats:
            raise NeedsPixels("any function, erasing or mixing that gives floats")
        return stage

    def _runner(self) -> Runner:
        assert self.shared.runner is not None, "this plan cannot run its steps"
        return self.shared.runner
