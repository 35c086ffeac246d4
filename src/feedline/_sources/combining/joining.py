"""Joins samples of several sources into one batch."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline._codecs.images import RawImages
from feedline._containers.ragged import shapes_of, spans, values_of
from feedline._containers.tensor_batch import TensorBatch
from feedline._plan.annotations import ANNOTATED_SIZE, RELATIVE_BOXES
from feedline._runtime.ranges import FileNames, Ranges
from feedline._runtime.stamps import Stamp
from feedline._sources.pictures import Pictures
from feedline._types import Bytes, Ints


def join_images(parts: Sequence[Any], order: Ints, raw: bool) -> Ranges | RawImages | Pictures:
    """Row i of the result is row `order[i]` of the parts laid end to end.

    `raw` says that all of the sources have pixels with the same channels, which are then kept.
    """
    if not any(isinstance(part, Ranges) for part in parts):
        items = [item for part in parts for item in _as_pictures(part).items]
        chosen: list[Any] = [items[row] for row in order.tolist()]
        return RawImages.pack(chosen) if raw else Pictures(chosen)
    ranges = [
        part if isinstance(part, Ranges) else _as_pictures(part).as_ranges() for part in parts
    ]
    return ranges[0] if len(ranges) == 1 else _join_ranges(ranges, order)


def join_field(name: str, parts: Sequence[Any], order: Ints, dtype: Any) -> Any:
    if dtype is not None:
        parts = [np.asarray(part, dtype) for part in parts]
    first = parts[0]
    if len(parts) == 1:
        return first
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)[order]
    if isinstance(first, list):
        rows = list(itertools.chain(*parts))
        return [rows[row] for row in order.tolist()]
    if isinstance(first, TensorBatch):
        values = np.concatenate([values_of(part) for part in parts])
        shapes = np.concatenate([shapes_of(part) for part in parts])
        sizes = shapes.prod(axis=1)
        chosen = spans((sizes.cumsum() - sizes)[order], sizes[order])
        return TensorBatch._from_packed(values[chosen], shapes[order], first.layout)
    if hasattr(first, "concatenate"):  # a container of feedline's, such as sparse rows
        return first.concatenate(parts).take(order)
    raise TypeError(f"the field {name!r} is a {type(first).__name__}, which cannot be joined")


def join_optional_fields(
    parts: Sequence[Mapping[str, Any]], rows: Sequence[Ints], order: Ints
) -> dict[str, Any]:
    """The notes on annotations that only some parts may have. Zeros mean the same as no note."""
    joined = {}
    for name in (RELATIVE_BOXES, ANNOTATED_SIZE):
        if given := [fields[name] for fields in parts if name in fields]:
            blank = np.zeros_like(given[0][:1])
            filled = [
                fields.get(name, blank.repeat(len(own), axis=0))
                for fields, own in zip(parts, rows, strict=True)
            ]
            joined[name] = join_field(name, filled, order, None)
    return joined


def _join_ranges(parts: Sequence[Ranges], order: Ints) -> Ranges:
    # A table of this batch's files alone: one of all files would hold every name a second time.
    names: list[str] = []
    stamps: list[Stamp | None] = []
    in_memory: dict[int, bytes] = {}
    files, rows_before = [], 0
    destination = order.argsort().tolist()
    for part in parts:
        distinct, numbers = np.unique(part.files, return_inverse=True)
        files.append(numbers + len(names))
        names += [part.names[file] for file in distinct.tolist()]
        stamps += map(part.names.stamp, distinct.tolist())
        in_memory |= {destination[rows_before + row]: data for row, data in part.in_memory.items()}
        rows_before += len(part.files)
    return Ranges(
        FileNames(names, stamps=stamps),
        np.concatenate(files)[order],
        np.concatenate([part.offsets for part in parts])[order],
        np.concatenate([part.lengths for part in parts])[order],
        in_memory,
    )


def _as_pictures(images: RawImages | Pictures) -> Pictures:
    if isinstance(images, Pictures):
        return images
    arrays: list[Bytes] = []
    for start, height, width in zip(images.offsets, images.heights, images.widths, strict=True):
        pixels = images.memory[start : start + height * width * images.channels]
        arrays.append(pixels.reshape(height, width, images.channels))
    return Pictures(arrays)
