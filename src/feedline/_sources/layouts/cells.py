"""Reads what people write into a cell, or into a small file, as the value of a field."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline._codecs.options import MAX_PIXELS
from feedline._fields.kind import Kind
from feedline._fields.mask import Mask
from feedline._fields.objects import Boxes, Keypoints, PerObject
from feedline._fields.values import listed_in
from feedline._sources.annotated import coco_masks
from feedline._sources.list_file import is_number

OF_OBJECTS = (Boxes, Keypoints, PerObject)


def is_per_object(kind: Kind) -> bool:
    """Whether a field of this kind has an entry for each object."""
    return isinstance(kind, OF_OBJECTS) or (isinstance(kind, Mask) and kind.per_object)


def objects_in(kind: Kind, cell: Any) -> Any:
    """The entry for each object that a cell holds. An empty cell has none."""
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return []
    if isinstance(cell, str):
        cell = _structure(cell) if isinstance(kind, PerObject) else numbers_in(cell)
    if isinstance(kind, PerObject):
        return cell if isinstance(cell, list | np.ndarray) else [cell]
    if isinstance(kind, Boxes) and np.ndim(cell) == 1 and len(cell) % 4 == 0:
        return np.reshape(cell, (-1, 4))
    return cell


def numbers_in(text: str) -> Any:
    """Parses `1 2 3`, `1,2,3` or `[[1, 2], [3, 4]]`. Lines and inner brackets make rows."""
    rows = re.findall(r"[\[(]([^\[\]()]*)[\])]", text) or text.strip().splitlines()
    words = [re.findall(r"[^\s,;]+", row) for row in rows if row.strip()]
    outside = re.sub(r"[\[(][^\[\]()]*[\])]|[\s,\[\]()]", "", text) if "]" in text else ""
    if outside or not all(is_number(word) for row in words for word in row):
        raise ValueError(f"{text[:60]!r} is not a list of numbers")
    if re.match(r"\s*\[\s*\[\s*\[", text):
        return np.array(json.loads(text), np.float64)
    numbers = np.array(words, np.float64)
    return numbers[0] if len(words) == 1 and not re.match(r"\s*\[\s*[\[(]", text) else numbers


def _structure(text: str) -> list[Any]:
    """The entries of a list that is written as text: numbers if all are, and otherwise names."""
    parts = listed_in(text)
    words = [word for part in parts for word in part.split()]
    if not all(map(is_number, words)):
        return parts
    return [int(word) if word.lstrip("+-").isdecimal() else float(word) for word in words]


def is_coco_mask(cell: Any) -> bool:
    """Whether a cell holds run lengths in COCO's form."""
    return isinstance(cell, Mapping) and {"counts", "size"} <= cell.keys()


def coco_mask(cell: Mapping[str, Any]) -> Any:
    """Draws COCO's run lengths, which need no declaration, since their size and order are known."""
    height, width = map(int, cell["size"])
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"its run lengths state a size of {width} x {height}")
    coco_masks.draw(cell, mask := np.zeros((height, width), np.uint8))
    return mask
