"""Turns COCO's polygons and run lengths into masks."""

import contextlib
import importlib
from typing import Any

import numpy as np

from feedline import _checks
from feedline._codecs.options import Undecodable
from feedline._types import Bytes, Floats, Ints

# How many image sizes a polygon may reach outside. Drawing takes memory for all of its length.
_FARTHEST = 16


def import_ahead() -> None:
    """Imports pycocotools, if it is there, before any worker thread needs it.

    On a worker, a fork could copy the import's lock. Run lengths are drawn without it.
    """
    with contextlib.suppress(ImportError):
        importlib.import_module("pycocotools.mask")


def draw(outline: Any, mask: Bytes) -> None:
    """Sets the object's pixels to 1 in a mask of zeros. An object without an outline has none."""
    height, width = mask.shape
    try:
        if isinstance(outline, list):
            outline = _polygons_to_runs(outline, height, width)
        if not outline:
            return
        counts = outline["counts"]
        runs = np.array(counts, np.int64) if isinstance(counts, list) else _decompress(counts)
        fits = list(map(int, outline["size"])) == [height, width]
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise Undecodable(f"its segmentation is neither polygons nor RLE: {error}") from None
    if not fits or runs.ndim != 1 or (runs < 0).any() or runs.sum(dtype=float) != mask.size:
        raise Undecodable(f"its RLE does not cover an image {width} wide and {height} high")

    # Runs go down the columns. Turning them into rows is slow, so empty columns are left out.
    first, end = runs[0] // height, width - runs[-1] // height * (len(runs) % 2)
    if first < end:
        columns = (np.arange(len(runs)) % 2).astype(np.uint8).repeat(runs).reshape(width, height)
        mask[:, first:end] = columns[first:end].T


def as_polygons(outline: list[Any]) -> list[Floats]:
    """The polygons of an outline, each as an array of shape (points, 2)."""
    parts = [np.array(polygon, np.float64) for polygon in outline]
    # One polygon may stand bare, as its numbers or as its points.
    if parts and {part.shape for part in parts} in ({()}, {(2,)}):
        parts = [np.array(parts)]
    if any(part.ndim > 1 and part.shape[-1] != 2 for part in parts):
        raise ValueError("a point must be x and y")
    return [part.reshape(-1, 2) for part in parts]


def _polygons_to_runs(polygons: list[Any], height: int, width: int) -> Any:
    """The polygons as run lengths, by pycocotools, whose rounding defines what COCO's masks are."""
    outlines = as_polygons(polygons)
    if not all((abs(points) <= _FARTHEST * max(height, width)).all() for points in outlines):
        raise ValueError("a point lies far outside the image")
    flat = [points.ravel().tolist() for points in outlines if len(points) >= 3]
    if not flat:
        return None
    if all(0 < max(numbers) < 1 for numbers in flat):
        raise ValueError("its points are fractions of the image; they must be in pixels")
    tools = _checks.import_extra("pycocotools.mask", "coco")
    return tools.merge(tools.frPyObjects(flat, height, width))


def _decompress(text: str | bytes) -> Ints:
    """The run lengths that COCO's compressed text holds.

    They are signed numbers in groups of 5 bits. From the fourth on, each adds to the last but one.
    """
    codes = (
        np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8).astype(np.int64)
        - 48
    )
    ends = np.flatnonzero(codes & 0x20 == 0) + 1
    starts = np.concatenate([[0], ends[:-1]])
    shifts = 5 * (np.arange(len(codes)) - starts.repeat(ends - starts))
    runs: Ints = np.add.reduceat((codes & 0x1F) << shifts, starts)
    runs -= (codes[ends - 1] & 0x10) << (shifts[ends - 1] + 1)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs
