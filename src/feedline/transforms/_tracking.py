"""Takes a model's predictions back to the pictures as they were before the transforms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._data.batch import Batch
from feedline._data.frameworks import is_torch
from feedline._plan import matrices
from feedline._plan.objects import moved_boxes
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline._plan.trace import FIELD, Trace, has_trace
from feedline._types import Floats, Ints
from feedline.transforms._base import Transform


@dataclass(frozen=True)
class TrackGeometry(Transform):
    """Adds `batch.to_original`, with which predictions can be mapped to the original pictures.

    That is a float32 3 x 3 matrix for each row, from (x, y, 1) in the delivered picture to the
    upright original. It covers the whole recipe, wherever this transform stands.
    """

    acts_on = "fields"

    @property
    def _takes_place(self) -> bool:
        return False

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        if plan._chosen is not None:
            raise ValueError("TrackGeometry covers the whole recipe, so On cannot hold it")
        if not plan._layers:
            raise MissingField("TrackGeometry needs a picture, and the samples have none")
        if FIELD in plan.fields:
            raise ValueError(f"TrackGeometry would replace the field {FIELD!r}; rename that")
        if not has_trace(plan._tables):
            plan._tables.append(Trace(plan._count, plan._layers[0].name))


def boxes_to_original(
    boxes: Iterable[Any], batch: Batch, view: int | None = None
) -> list[NDArray[np.float32]]:
    """Maps each row's boxes to pixels of its original picture, and clips them to it.

    Args:
        boxes: for each row, (objects, 4) of x1, y1, x2, y2 in pixels of the delivered picture.
        batch: the batch, from a recipe with `TrackGeometry`.
        view: with `Views`, the number of the one that the boxes lie on.
    """
    results = []
    for own, map_, size in _rows(boxes, batch, view):
        if own.size and (own.ndim != 2 or own.shape[1] != 4):
            raise ValueError(f"a row's boxes must have the shape (objects, 4), not {own.shape}")
        corners = own.reshape(-1, 4).astype(np.float64)
        results.append(moved_boxes(corners, map_, size[::-1]).astype(np.float32))
    return results


def points_to_original(
    points: Iterable[Any], batch: Batch, view: int | None = None
) -> list[NDArray[np.float32]]:
    """Maps each row's points to pixels of its original picture.

    Args:
        points: for each row, an array whose last axis begins with x and y. Further values stay, and
            so does the order of the points.
        batch: the batch, from a recipe with `TrackGeometry`.
        view: with `Views`, the number of the one that the points lie on.
    """
    results = []
    for own, map_, _ in _rows(points, batch, view):
        moved = own.astype(np.float32)
        if moved.size:
            if not moved.ndim or moved.shape[-1] < 2:
                raise ValueError(f"points need x and y on their last axis, not {own.shape}")
            places = matrices.send(map_, own[..., :2].reshape(1, -1, 2))
            moved[..., :2] = places.reshape(*own.shape[:-1], 2)
        results.append(moved)
    return results


def masks_to_original(
    masks: Iterable[Any], batch: Batch, view: int | None = None, fill: float = 0
) -> list[NDArray[Any]]:
    """Maps each row's masks to the size of its original picture, by the nearest pixel.

    Args:
        masks: for each row, an array of (..., height, width) at the size of the delivered picture.
        batch: the batch, from a recipe with `TrackGeometry`.
        view: with `Views`, the number of the one that the masks lie on.
        fill: the value for the parts that the transforms cut off.
    """
    results = []
    for own, map_, (height, width) in _rows(masks, batch, view):
        if own.ndim < 2:
            raise ValueError(f"a row's mask needs a height and a width, not the shape {own.shape}")
        across, down = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
        u, v, depth = (a * across + (b * down + c) for a, b, c in np.linalg.inv(map_[0]))
        x, y = (np.floor(each / np.maximum(depth, 1e-30)) for each in (u, v))
        inside = (x >= 0) & (x < own.shape[-1]) & (y >= 0) & (y < own.shape[-2])
        moved = np.full((*own.shape[:-2], height, width), fill, own.dtype)
        moved[..., inside] = own[..., y[inside].astype(np.int64), x[inside].astype(np.int64)]
        results.append(moved)
    return results


def _rows(
    values: Iterable[Any], batch: Batch, view: int | None
) -> Iterator[tuple[NDArray[Any], Floats, Ints]]:
    """Each row's value, its map as (1, 3, 3), and its original's height and width."""
    if (maps := getattr(batch, FIELD, None)) is None:
        raise ValueError("the batch lacks its geometry; add T.TrackGeometry() to the recipe")
    if isinstance(maps, tuple) != (view is not None):
        raise ValueError("view= must be given for a recipe with Views, and only for that")
    maps = _on_host(maps if view is None else maps[view]).astype(np.float64)
    if len(arrays := list(map(_on_host, values))) != len(maps):
        raise ValueError(f"the batch has {len(maps)} rows, but there are values for {len(arrays)}")
    return zip(arrays, maps[:, None], _on_host(batch.original_size), strict=True)


def _on_host(value: Any) -> NDArray[Any]:
    if is_torch(value):
        value = value.detach().cpu()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value
    return np.asarray(value)
