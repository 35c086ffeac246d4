"""Computes each image's new size from resize's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from feedline._interface.engine import Edge, Filter, Kernel
from feedline._interface.support import Ints
from feedline.compat.rocal._arguments import length
from feedline.compat.rocal._constants import Interpolation, Scaling
from feedline.compat.rocal._flow import Flow
from feedline.compat.rocal._graph import Extent, Node
from feedline.compat.rocal._operators.nodes import Output
from feedline.compat.rocal._operators.windows import rounded

# Where the images' shapes cannot be known, slots have room for this ratio of sides, as in rocAL.
_LONGEST_SHAPE = 6

SMOOTH = Filter(Kernel.TRIANGLE, True, Edge.RENORMALIZE)
_FILTERS = {
    Interpolation.NEAREST_NEIGHBOR_INTERPOLATION: Filter(Kernel.NEAREST, False, Edge.REPEAT),
    Interpolation.LINEAR_INTERPOLATION: Filter(Kernel.TRIANGLE, False, Edge.REPEAT),
    Interpolation.CUBIC_INTERPOLATION: Filter(Kernel.CUBIC, True, Edge.RENORMALIZE),
    Interpolation.LANCZOS_INTERPOLATION: Filter(Kernel.LANCZOS3, True, Edge.RENORMALIZE),
    Interpolation.GAUSSIAN_INTERPOLATION: SMOOTH,
    Interpolation.TRIANGULAR_INTERPOLATION: SMOOTH,
}


class Resizing(Output, total=False):
    """The keywords of `resize`. As in rocAL, the filter alone decides whether to antialias."""

    resize_width: float
    resize_height: float
    resize_x: float
    resize_y: float
    resize_shorter: float
    resize_longer: float
    max_size: Sequence[float]
    scaling_mode: Scaling
    interpolation_type: Interpolation
    antialias: bool


@dataclass(frozen=True)
class Resize:
    """The checked arguments of a resize, which is also its edit of a Plan."""

    # 0 where the side is not given. For MIN_MAX, the shorter and the longer side.
    height: int
    width: int
    mode: Scaling
    filter: Filter
    most: tuple[float, float] = (np.inf, np.inf)
    slot: tuple[int, int] | None = None

    @classmethod
    def parse(cls, name: str, arguments: Resizing) -> tuple[Self, Output]:
        """Checks the arguments of a resize, and returns it with those that are left."""
        rest: Any = dict(arguments)
        rest.pop("antialias", None)
        height, width, y, x, shorter, longer = (
            length(f"resize_{side}", rest.pop(f"resize_{side}", 0))
            for side in ("height", "width", "y", "x", "shorter", "longer")
        )
        height, width, slot = height or y, width or x, None
        mode = Scaling.parse("scaling_mode", rest.pop("scaling_mode", 0))
        kind = Interpolation.parse("interpolation_type", rest.pop("interpolation_type", 1))
        most = [length("max_size", side) or np.inf for side in np.ravel(rest.pop("max_size", []))]
        if len(most) > 2:
            raise ValueError("max_size must be [size] or [width, height]")
        if mode == Scaling.SCALING_MODE_MIN_MAX:
            if not (shorter and longer):
                raise ValueError("SCALING_MODE_MIN_MAX needs resize_shorter and resize_longer")
            height, width, slot = shorter, longer, (height or longer, width or longer)
        elif [bool(height or width), bool(shorter), bool(longer)].count(True) != 1:
            raise ValueError(
                f"{name} needs exactly one of: resize_width, resize_height or both; "
                "resize_shorter; resize_longer"
            )
        elif shorter:
            height, width, mode = shorter, shorter, Scaling.SCALING_MODE_NOT_SMALLER
        elif longer:
            height, width, mode = longer, longer, Scaling.SCALING_MODE_NOT_LARGER
        caps = (most[-1], most[0]) if most else (np.inf, np.inf)
        return cls(height, width, mode, _FILTERS[kind], caps, slot), rest

    @property
    def _stretches(self) -> bool:
        return self.mode in (Scaling.SCALING_MODE_DEFAULT, Scaling.SCALING_MODE_STRETCH)

    def sizes(self, sizes: Any) -> Ints:
        """Returns the new (height, width) for each old one."""
        wanted = np.array([self.height, self.width])
        scales = (wanted / sizes)[:, wanted > 0]
        if self._stretches:
            missing = sizes * (scales[:, :1] if self.mode == Scaling.SCALING_MODE_DEFAULT else 1)
            return rounded(np.minimum(np.where(wanted, wanted, missing), self.most))
        if self.mode == Scaling.SCALING_MODE_MIN_MAX:
            scales = wanted / np.sort(sizes, axis=1)
        scale = (np.max if self.mode == Scaling.SCALING_MODE_NOT_SMALLER else np.min)(
            scales, axis=1
        )
        return rounded(sizes * np.minimum(scale, (self.most / sizes).min(axis=1))[:, None])

    def __call__(self, flow: Flow) -> None:
        plan = flow.plan
        heights, widths = self.sizes(np.stack([plan.heights, plan.widths], axis=1)).T
        plan.resize(heights, widths, self.filter)

    def source_for(self, images: Node) -> Node:
        """Returns the node to resize, which skips the decoder's shrinking to its maximum size."""
        keeps_a_side = self.mode == Scaling.SCALING_MODE_STRETCH and not self.height * self.width
        return images.inputs[0] if images.only_fits and not keeps_a_side else images

    def extent(self, images: Node) -> Extent:
        if self.slot:
            return Extent(self.slot)
        if self._stretches and self.height and self.width:
            sizes = self.sizes(np.ones((1, 2)))
            return Extent(tuple(sizes[0].tolist()), sizes)
        if self.mode == Scaling.SCALING_MODE_NOT_LARGER and self.height and self.width:
            return Extent(tuple(rounded(np.minimum([self.height, self.width], self.most)).tolist()))
        slot, known, _ = images.extent()
        extremes = np.array([[1, _LONGEST_SHAPE], [_LONGEST_SHAPE, 1], [1, 1]])
        probes = np.array([slot]) if self.mode == Scaling.SCALING_MODE_STRETCH else extremes
        sizes = self.sizes(probes if known is None else known)
        return Extent(tuple(sizes.max(axis=0).tolist()), None if known is None else sizes)
