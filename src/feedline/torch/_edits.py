"""The edits that a lazy image notes, and the native program that makes them."""

import functools
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from feedline._plan.layer import FinishedPlan
from feedline._plan.ops import COLUMNS, Op
from feedline._plan.plan import Plan
from feedline.transforms import _tones
from feedline.transforms._interpolation import PILLOW_NUMBERS, InterpolationMode, filter_for

# By Pillow's number for each.
FILTERS = {
    number: filter_for(InterpolationMode(name), True, None)  # type: ignore[arg-type]
    for number, name in PILLOW_NUMBERS.items()
}
_CHANNELS = 3
_WINDOW = np.array(
    [COLUMNS[Op.RESAMPLE][name] for name in ("y_origin", "x_origin", "y_source", "x_source")]
)


@dataclass(frozen=True, slots=True)
class Crop:
    """Cuts out a window."""

    top: int
    left: int
    height: int
    width: int

    def edit(self, plan: Plan) -> None:
        plan.crop(np.array([self.top]), np.array([self.left]), self.height, self.width)


@dataclass(frozen=True, slots=True)
class Resize:
    """Resizes with the filter for which Pillow has the number `resample`."""

    height: int
    width: int
    resample: int

    def edit(self, plan: Plan) -> None:
        plan.resize(self.height, self.width, FILTERS[self.resample])


@dataclass(frozen=True, slots=True)
class Flip:
    """Mirrors the image."""

    is_vertical: bool

    def edit(self, plan: Plan) -> None:
        (plan.flip_vertically if self.is_vertical else plan.flip_horizontally)(np.ones(1, bool))


@dataclass(frozen=True, slots=True)
class Jitter:
    """Changes the brightness, contrast, saturation or hue, for a `kind` from 0 to 3."""

    kind: int
    amount: float

    def edit(self, plan: Plan) -> None:
        _tones.jitter(plan, np.array([self.kind]), np.array([self.amount]))


@dataclass(frozen=True, slots=True)
class Rescale:
    """Multiplies and adds, by channel, as the image is stored."""

    scales: tuple[float, ...]
    biases: tuple[float, ...]

    def edit(self, plan: Plan) -> None:
        plan.rescale(self.scales, self.biases)


Edit: TypeAlias = Crop | Resize | Flip | Jitter | Rescale


def program_of(edits: tuple[Edit, ...], height: int, width: int) -> FinishedPlan:
    """Returns the program that makes the edits to one RGB image of this size.

    Planning for a single image costs a third as much as decoding it. What follows a random crop and
    a resize is the same for many images, so only the window is written anew.
    """
    match edits:
        case (Crop() as crop, Resize() as resize, *_):
            plan = _planned(edits[1:], resize.height + 1, resize.width + 1)
            programs = plan.programs.copy()
            programs[0, 0, _WINDOW] = crop.top, crop.left, crop.height, crop.width
            return replace(plan, programs=programs)
    return _planned(edits, height, width)


@functools.lru_cache(1024)
def _planned(edits: tuple[Edit, ...], height: int, width: int) -> FinishedPlan:
    plan = Plan._of_images(np.array([height]), np.array([width]), _CHANNELS)
    for each in edits:
        each.edit(plan)
    return plan._image.finish()
