"""Transforms that lay a partner, with its objects, over each sample."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._backends.mixing import blend_into
from feedline._plan import geometry
from feedline._plan.layer import Layer, Role
from feedline._plan.objects import Objects
from feedline._plan.ops import Border
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG, derive_each
from feedline._runtime.workers import Workers
from feedline._types import Bools, Floats
from feedline.transforms._combining import Combining, Composition, Stacks, arrays_by_row
from feedline.transforms._fill import Fill, fills_of, parse_fill
from feedline.transforms._sizes import rounded, scaled_sizes

# COCO's marks for a keypoint.
_HIDDEN, _VISIBLE = 1, 2


@dataclass(frozen=True, kw_only=True)
class MixUpObjects(Combining):
    """Blends each sample with a partner, and keeps the objects of both, as YOLO does.

    A partner of another size is fitted into the sample's, with `fill` around it.

    Args:
        alpha: each sample's weight comes from Beta(alpha, alpha). By default it is near a half.
        p: the probability that it applies to a sample.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
    """

    alpha: float = 32.0
    p: float = 1.0
    fill: Fill = 114

    def __post_init__(self) -> None:
        _checks.real(self._named("alpha"), self.alpha, 1e-6, 1e6)
        _checks.real(self._named("p"), self.p, 0, 1)
        self._set_arguments(fill=parse_fill(self._named("fill"), self.fill))

    def _require(self, plan: Plan) -> None:
        super()._require(plan)
        for layer in plan._layers:
            if layer.role == Role.MASK and layer.table is None:
                raise ValueError(
                    f"MixUpObjects shows two samples in each pixel, and {layer.name} has room for "
                    "one class; use Mosaic or CopyPaste, or leave that field out"
                )
            geometry.fill_of(layer, plan._rows, *fills_of(self.fill))

    def _arrange(self, own: Plan, partners: Plan, rng: BatchRNG) -> Composition:
        partners.pad(_fit(partners, own), Border.CONSTANT, *fills_of(self.fill))
        generators = map(np.random.default_rng, rng.bits().tolist())
        weights = [float(generator.beta(self.alpha, self.alpha)) for generator in generators]

        def paint(canvases: Mapping[str, Stacks], workers: Workers) -> None:
            for row, picture, other in _pairs(canvases, partners):
                blend_into(picture, other, weights[row], workers)

        return Composition(paint)


@dataclass(frozen=True, kw_only=True)
class CopyPaste(Combining):
    """Pastes some of a partner's objects, cut out along their masks, over each sample.

    The masks and boxes of objects that they cover shrink, and covered keypoints go from visibility
    2 to 1. A partner of another size is fitted into the sample's.

    Args:
        p: the probability that it applies to a sample.
        share: the probability that each of the partner's objects is pasted.
        min_visibility: an object is removed if less than this share of its mask is left.
    """

    p: float = 1.0
    share: float = 0.5
    min_visibility: float = 0.1

    def __post_init__(self) -> None:
        for name in ("p", "share", "min_visibility"):
            _checks.real(self._named(name), getattr(self, name), 0, 1)

    def _require(self, plan: Plan) -> None:
        super()._require(plan)
        if not _outlines(plan):
            raise MissingField(
                "CopyPaste needs a mask for each object, as fl.Coco(masks=True) and "
                "fl.Mask(per_object=True) give"
            )
        if len(plan._tables) > 1:
            raise ValueError("CopyPaste takes one field of boxes, since only that has masks")
        if any(plan._ratio(layer) != 1 for layer in plan._layers):
            raise ValueError("CopyPaste needs pictures of one size, so no field can have scale=")

    def _arrange(self, own: Plan, partners: Plan, rng: BatchRNG) -> Composition:
        (table,) = partners._tables
        numbers = np.arange(len(table.owners)) - table.owners.searchsorted(table.owners)
        chosen = BatchRNG(derive_each(rng.bits()[table.owners], numbers)).chance(self.share)
        table.remove((~chosen).nonzero()[0])
        sides = _fit(partners, own)
        # The border is never pasted, and this mode suits any values.
        masks = _outlines(partners)
        partners._view(_layers=masks).pad(sides)
        whole = [layer for layer in partners._layers if layer not in masks]
        partners._view(_layers=whole, _tables=[]).pad(sides, Border.EDGE)
        return Composition(functools.partial(self._paint, own, partners))

    def _paint(
        self, own: Plan, partners: Plan, canvases: Mapping[str, Stacks], workers: Workers
    ) -> None:
        (table,), outlines = partners._tables, _outlines(partners)[0]
        covers: dict[int, Bools] = {}
        blank = []
        for number, row in enumerate(table.owners.tolist()):
            if (mask := _mask_of(table, outlines, number) != 0).any():
                covers[row] = covers[row] | mask if row in covers else mask
            else:
                blank.append(number)
        table.remove(np.array(blank, np.int64))
        windows = {row: _extent(cover) for row, cover in covers.items()}
        for row, picture, other in _pairs(canvases, partners):
            if window := windows.get(row):
                np.copyto(picture[window], other[window], where=covers[row][window][..., None])

        (table,), layers = own._tables, _outlines(own)
        hidden = [
            number
            for number, row in zip(*(x.tolist() for x in table.objects_of(own._rows)), strict=True)
            if row in covers and not self._cover(table, layers, number, covers[row], windows[row])
        ]
        table.remove(np.array(hidden, np.int64))

    def _cover(
        self, table: Objects, layers: list[Layer], number: int, cover: Bools, window: Any
    ) -> bool:
        """Takes what is covered from one object. Returns whether enough of it is left."""
        masks = [_mask_of(table, layer, number) for layer in layers]
        box = table.boxes[number] if table.boxes_name else None
        before = int(np.count_nonzero(masks[0]))
        for mask in masks:
            mask[window][cover[window]] = 0
        for name in table.points:
            _hide_points(table.columns[name][number], cover)
        if not before and box is not None:  # it has no outline, so its box stands in
            left, top, right, bottom = rounded(box).clip(0).tolist()
            covered = cover[top:bottom, left:right]
            before, after = covered.size, covered.size - np.count_nonzero(covered)
        elif 0 < (after := np.count_nonzero(masks[0])) < before and box is not None:
            down, across = _extent(masks[0])
            box[:] = across.start, down.start, across.stop, down.stop
        return bool(after == before or (after > 0 and after >= self.min_visibility * before))


def _fit(partners: Plan, own: Plan) -> list[Any]:
    """Resizes each partner to fit its row, and returns the border that it then lacks."""
    factors = np.minimum(own.heights / partners.heights, own.widths / partners.widths)
    partners.resize(*scaled_sizes(partners, factors))
    across, down = own.widths - partners.widths, own.heights - partners.heights
    return [across // 2, down // 2, across - across // 2, down - down // 2]


def _pairs(canvases: Mapping[str, Stacks], partners: Plan) -> list[tuple[int, Any, Any]]:
    """Each picture to paint on, with its row and the partner's picture."""
    return [
        (row, picture, other)
        for layer in partners._layers
        if layer.table is None
        for row, stack in enumerate(arrays_by_row(partners, layer))
        for picture, other in zip(canvases[layer.name][row], stack, strict=True)
    ]


def _outlines(plan: Plan) -> list[Layer]:
    return [layer for layer in plan._layers if layer.table is not None]


def _mask_of(table: Objects, layer: Layer, number: int) -> NDArray[Any]:
    mask: NDArray[Any] = layer.pictures.items[table.columns[layer.name][number]][..., 0]
    return mask


def _extent(mask: NDArray[Any]) -> tuple[slice, slice]:
    """The rows and the columns in which a mask has anything."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _hide_points(points: Floats, cover: Bools) -> None:
    if points.shape[-1] == 3:
        seen = (points[:, 2] == _VISIBLE).nonzero()[0]
        x, y = np.clip(points[seen, :2], 0, np.array(cover.shape[::-1]) - 1).astype(np.int64).T
        points[seen[cover[y, x]], 2] = _HIDDEN
