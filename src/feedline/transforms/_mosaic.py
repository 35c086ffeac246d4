"""Mosaic, which puts four samples on one picture."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._codecs.planes import Deferred
from feedline._plan import geometry, matrices
from feedline._plan.layer import Layer, Role, per_channel
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._runtime.workers import Workers
from feedline._types import Floats, Ints
from feedline.transforms._base import as_tuple
from feedline.transforms._combining import Combining, Composition, Stacks, arrays_by_row
from feedline.transforms._fill import Fill, fills_of, parse_fill
from feedline.transforms._interpolation import (
    Interpolation,
    InterpolationMode,
    check_filter,
    filter_for,
)
from feedline.transforms._sizes import Size, height_and_width, rounded, scaled_sizes

# For each tile, whether it lies below the meeting point, and whether to the right of it.
_QUARTERS = np.array([[False, False], [False, True], [True, False], [True, True]])


class _Tiles(NamedTuple):
    """The rows of a plan as tiles. Each array has a row for each, with y before x."""

    plan: Plan
    # Which mosaic it is in.
    owners: Ints
    # Its top left corner there.
    corners: Ints
    # The start and the end of its quarter.
    starts: Ints
    ends: Ints


@dataclass(frozen=True)
class Mosaic(Combining):
    """Puts a sample and three partners, with their objects, on one picture of `size`.

    The four meet at a random point, as in YOLO. What reaches over the edge is cut off.

    Args:
        size: a square's side, or (height, width).
        scale: each picture is resized to fit this share of `size`. From a range, each mosaic gets
            one at random.
        center: the range of the meeting point on each axis, as shares of `size`.
        min_visibility: an object is removed if less than this share of its box is left.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
        p: the share of samples that become mosaics. The others keep their size.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        antialias: whether to smooth when shrinking, as Pillow does. None means True.
    """

    size: Size
    _: KW_ONLY
    scale: float | Sequence[float] = 0.5
    center: Sequence[float] = (0.25, 0.75)
    min_visibility: float = 0.1
    fill: Fill = 114
    p: float = 1.0
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    _partners = 3

    def __post_init__(self) -> None:
        scale = self.scale if np.ndim(self.scale) else (self.scale, self.scale)
        self._set_arguments(
            size=height_and_width(self._named("size"), self.size),
            scale=_checks.interval(self._named("scale"), scale, 0.01, 16),
            center=_checks.interval(self._named("center"), self.center, 0, 1),
            fill=parse_fill(self._named("fill"), self.fill),
        )
        for name in ("min_visibility", "p"):
            _checks.real(self._named(name), getattr(self, name), 0, 1)
        check_filter(self)

    def _require(self, plan: Plan) -> None:
        super()._require(plan)
        size, grid = as_tuple(self.size), plan._grid()
        if min(geometry.snapped(size, grid)) < 2 * grid:
            raise ValueError(f"{self._named('size')} has no room for four pictures: {size}")
        for layer in plan._layers:
            if layer.role == Role.IMAGE or layer.table is None:
                geometry.fill_of(layer, plan._rows, *fills_of(self.fill))

    def _arrange(self, own: Plan, partners: Plan, rng: BatchRNG) -> Composition:
        size, grid, count = np.array(self.size), own._grid(), len(own)
        shares = np.stack([rng.uniform(*self.center) for _ in size], axis=1)
        centers = np.clip(rounded(shares * size / grid) * grid, grid, size - grid)
        scales = rng.uniform(*as_tuple(self.scale))
        tiles = []
        for plan, quarters in ((own, _QUARTERS[:1]), (partners, _QUARTERS[1:])):
            owners, is_after = np.arange(count).repeat(len(quarters)), np.tile(quarters, (count, 1))
            self._resize(plan, scales[owners], rng.repeated(len(quarters)))
            starts = np.where(is_after, centers[owners], 0)
            ends = np.where(is_after, size, centers[owners])
            sides = np.stack([plan.heights, plan.widths], axis=1)
            kept = np.minimum(sides, ends - starts)
            self._crop(plan, np.where(is_after, 0, sides - kept), kept)
            corners = np.where(is_after, starts, ends - kept)
            maps = matrices.affine(len(plan), 1, 0, corners[:, 1], 0, 1, corners[:, 0])
            for table in plan._tables:
                table.move(plan._rows, maps, *np.tile(size[:, None], len(plan)))
            tiles.append(_Tiles(plan, owners, corners, starts, ends))
        return Composition(functools.partial(self._paint, tiles), (int(size[0]), int(size[1])))

    def _resize(self, plan: Plan, scales: Floats, rng: BatchRNG) -> None:
        height, width = as_tuple(self.size)
        factors = scales * np.minimum(height / plan.heights, width / plan.widths)
        heights, widths = scaled_sizes(plan, factors)
        plan.resize(heights, widths, filter_for(self.interpolation, self.antialias, rng))

    def _crop(self, plan: Plan, corners: Ints, sides: Ints) -> None:
        tables = [
            (each, each.objects_of(plan._rows)[0]) for each in plan._tables if each.boxes_name
        ]
        before = [_areas(table.boxes[objects]) for table, objects in tables]
        plan.crop(corners[:, 0], corners[:, 1], sides[:, 0], sides[:, 1])
        for (table, objects), whole in zip(tables, before, strict=True):
            left = _areas(table.boxes[objects])
            table.remove(objects[(left <= 0) | (left < self.min_visibility * whole * (1 - 1e-9))])

    def _paint(self, tiles: list[_Tiles], canvases: Mapping[str, Stacks], workers: Workers) -> None:
        for plan, owners, *places in tiles:
            for layer in plan._layers:
                corners, starts, ends = geometry.scaled(places, plan._ratio(layer))
                if layer.table is not None:
                    size = geometry.scaled(as_tuple(self.size), plan._ratio(layer))
                    _place_masks(plan, layer, corners, size)
                    continue
                fill = self._fill_row(layer, canvases[layer.name][0][0])
                rows = owners.tolist(), corners.tolist(), starts.tolist(), ends.tolist()
                for stack, owner, *place in zip(arrays_by_row(plan, layer), *rows, strict=True):
                    for canvas, tile in zip(canvases[layer.name][owner], stack, strict=True):
                        _paste(canvas, tile, fill, *place)

    def _fill_row(self, layer: Layer, canvas: NDArray[Any]) -> NDArray[Any]:
        """Returns a row of the fill. NumPy copies rows much faster than it repeats a pixel."""
        color, mask_fill = fills_of(self.fill)
        row = np.empty(canvas.shape[1:], canvas.dtype)
        if layer.role == Role.IMAGE:
            row[:] = per_channel("fill", color, layer.channels)
        else:
            row[:] = geometry.fill_of(layer, slice(None), color, mask_fill)[0]
        return row


def _areas(boxes: Floats) -> Floats:
    areas: Floats = (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1)
    return areas


def _paste(
    canvas: NDArray[Any],
    tile: NDArray[Any],
    fill: NDArray[Any],
    corner: list[int],
    start: list[int],
    end: list[int],
) -> None:
    """Writes one quarter of a mosaic: the tile, and the fill around it."""
    (top, left), (height, width) = corner, tile.shape[:2]
    if (end[0] - start[0], end[1] - start[1]) != (height, width):
        canvas[start[0] : end[0], start[1] : end[1]] = fill[start[1] : end[1]]
    canvas[top : top + height, left : left + width] = tile


def _place_masks(plan: Plan, layer: Layer, corners: Ints, size: Sequence[int]) -> None:
    """Moves the objects' masks to their tiles. To save memory, they grow only when rendered."""
    assert layer.table is not None
    table, masks = plan._tables[layer.table], layer.pictures.items
    objects, rows = table.objects_of(plan._rows)
    for at, corner in zip(table.columns[layer.name][objects].tolist(), corners[rows], strict=True):
        grow = functools.partial(_grown, masks[at], corner, size, layer.fill)
        masks[at] = Deferred((*size, 1), grow)


def _grown(mask: NDArray[Any], corner: Ints, size: Sequence[int], fill: float) -> NDArray[Any]:
    top, left = corner
    grown = np.full((*size, 1), fill, mask.dtype)
    grown[top : top + mask.shape[0], left : left + mask.shape[1]] = mask
    return grown
