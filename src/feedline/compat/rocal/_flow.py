"""The state that image operators edit: a Plan, its boxes, and a pending scale and shift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._interface.engine import Objects as ObjectTable
from feedline._interface.engine import Rows
from feedline._interface.support import Bools, Floats, Ints
from feedline.compat.rocal._parameters import Parameter
from feedline.transforms import BatchRNG, Plan

_LEAST_AREA_KEPT = 0.25


class Objects(ObjectTable):
    """Boxes and their labels, with a record of the geometry that has been applied to them.

    Attributes:
        maps: for each image, the matrix from its original pixels to its present ones.
        moves: the arguments of each call of `move`, so that class maps can follow.
    """

    def __init__(self, boxes: Sequence[NDArray[Any]], **columns: NDArray[Any]) -> None:
        count = len(boxes)
        owners = np.repeat(np.arange(count), [len(own) for own in boxes])
        joined = np.concatenate(boxes, dtype=np.float64).reshape(-1, 4)
        super().__init__(count, owners, {"boxes": joined, **columns}, "boxes")
        self.maps = np.tile(np.eye(3), (count, 1, 1))
        self.moves: list[tuple[Rows, Floats, Ints, Ints]] = []

    def by_sample(self, column: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(column, self.owners.searchsorted(np.arange(1, self.count)))

    def move(
        self,
        rows: Rows,
        maps: Floats,
        heights: Ints,
        widths: Ints,
        only: tuple[str, ...] | None = None,
    ) -> None:
        super().move(rows, maps, heights, widths, only)
        self.maps[rows] = maps @ self.maps[rows]
        self.moves.append((rows, maps, heights.copy(), widths.copy()))


def areas(boxes: Floats) -> Floats:
    sides: Floats = (boxes[..., 2:] - boxes[..., :2]).clip(0)
    return sides[..., 0] * sides[..., 1]


def centres_within(boxes: Floats, windows: Floats) -> Bools:
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    inside: Bools = (centres >= windows[..., :2]) & (centres <= windows[..., 2:])
    return inside[..., 0] & inside[..., 1]


class Flow:
    """A batch of images as one chain of operators sees it."""

    def __init__(self, plan: Plan, objects: Objects | None, rng: BatchRNG) -> None:
        self.plan = plan
        self.objects = objects
        if objects is not None:
            plan._tables.append(objects)
        self._batch_rng = rng
        # The random stream of the current operator.
        self.rng = rng
        self._scaling: tuple[Floats, Floats] | None = None

    def begin(self, place: int) -> None:
        self.rng = self._batch_rng.branch(place)

    def __getitem__(self, parameter: Parameter) -> Floats:
        return parameter.values(self._batch_rng)

    def crop(self, top: Ints, left: Ints, height: Ints, width: Ints, centres: bool = False) -> None:
        """Crops, and removes each box that loses over 75% of its area.

        With `centres`, it removes those whose centre lies outside the window instead.
        """
        objects = self.objects
        if objects is None:
            self.plan.crop(top, left, height, width)
            return
        before = objects.boxes.copy()
        self.plan.crop(top, left, height, width)
        if centres:
            windows = np.stack([left, top, left + width, top + height], axis=1).astype(np.float64)
            kept = centres_within(before, windows[objects.owners])
        else:
            kept = areas(objects.boxes) >= _LEAST_AREA_KEPT * areas(before)
        objects.remove((~kept).nonzero()[0])

    def scale(self, factor: Any, shift: Any) -> None:
        """Multiplies and adds, without rounding. Arguments broadcast to (channels, rows)."""
        shape = (self.plan.channels, len(self.plan))
        scale, bias = self._scaling or (np.ones(shape), np.zeros(shape))
        self._scaling = scale * factor, bias * factor + shift

    def round_to_pixels(self) -> None:
        """Applies the pending scale and shift, and rounds to 8 bits."""
        if self._scaling is None:
            return
        (scale, bias), self._scaling = self._scaling, None
        if (scale != 1).any() or bias.any():
            rows: list[list[Any]] = [[0, 0, 0, 0] for _ in range(3)]
            for channel in range(self.plan.channels):
                rows[channel][channel], rows[channel][3] = scale[channel], bias[channel] + 0.5
            self.plan.color_matrix(rows)

    def finish(self) -> Plan:
        if self._scaling is not None:
            self.plan.rescale(*map(list, self._scaling))
        return self.plan
