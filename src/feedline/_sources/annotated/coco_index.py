"""Reads a COCO annotation file into arrays."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.index_cache import Index, to_json
from feedline._sources.impostors import refuse_impostor

VERSION = "coco-1"


def read_annotations(path: str, masks: bool, keypoints: bool, crowds: bool) -> Index:
    """Objects are grouped by image, and otherwise everything keeps the file's order."""
    with files.reading(path) as file:
        data = file.read()
    refuse_impostor(data, path)
    try:
        return _index(json.loads(data), masks, keypoints, crowds)
    except json.JSONDecodeError as error:
        raise DataError(f"it is not valid JSON: {error.msg}", path, line=error.lineno) from None
    except (UnicodeDecodeError, RecursionError) as error:
        raise DataError(f"it is not valid JSON: {error}", path) from None
    except _Fault as fault:
        raise DataError(str(fault), path) from None


class _Fault(Exception):
    pass


class _Section:
    """One of the file's lists."""

    def __init__(self, document: Any, name: str, required: bool = False) -> None:
        entries = (
            document.get(name, None if required else []) if isinstance(document, dict) else None
        )
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise _Fault(f'it is not in COCO\'s format: "{name}" must be a list of objects')
        self.entries: list[dict[str, Any]] = entries
        self._name = name

    def values(self, key: str, *kinds: type) -> list[Any]:
        values = [entry.get(key) for entry in self.entries]
        for position, value in enumerate(values):
            if not isinstance(value, kinds):
                raise self.fault(position, key, f"of type {kinds[0].__name__}")
        return values

    def numbers(self, key: str, shape: tuple[int, ...], default: Any = None) -> NDArray[np.float64]:
        values = [entry.get(key) for entry in self.entries]
        values = [default if value is None or value == [] else value for value in values]
        if (array := _as_numbers(values, (len(values), *shape))) is not None:
            return array
        position = next(at for at, value in enumerate(values) if _as_numbers(value, shape) is None)
        raise self.fault(position, key, f"{shape[0]} numbers" if shape else "a number")

    def integers(self, key: str, default: int | None = None) -> NDArray[np.int64]:
        numbers = self.numbers(key, (), default)
        for position in np.flatnonzero((numbers % 1 != 0) | (abs(numbers) > 2**53))[:1].tolist():
            raise self.fault(position, key, "a whole number")
        return numbers.astype(np.int64)

    def ids(self) -> NDArray[Any]:
        """Integers, or else text. An entry without one has its position."""
        ids = [_as_id(entry.get("id", position)) for position, entry in enumerate(self.entries)]
        if all(isinstance(id_, int) and abs(id_) < 2**63 for id_ in ids):
            return np.array(ids, np.int64)
        return np.array([str(id_) for id_ in ids])

    def fault(self, position: int, key: str, rule: str) -> _Fault:
        entry = self.entries[position]
        found = f"is {json.dumps(entry[key])[:80]}" if key in entry else "is missing"
        which = f"with the id {entry['id']!r}" if "id" in entry else f"number {position}"
        return _Fault(f'in "{self._name}", the entry {which}: "{key}" must be {rule}, but {found}')


def _index(document: Any, masks: bool, keypoints: bool, crowds: bool) -> Index:
    images = _Section(document, "images", required=True)
    objects, categories = _Section(document, "annotations"), _Section(document, "categories")
    if not crowds:
        kept = objects.integers("iscrowd", 0) == 0
        objects.entries = [entry for entry, keep in zip(objects.entries, kept, strict=True) if keep]
    owners = _owners(images, objects)
    order = owners.argsort(kind="stable")
    objects.entries = [objects.entries[position] for position in order.tolist()]

    boxes = objects.numbers("bbox", (4,))
    boxes[:, 2:] += boxes[:, :2]
    names = [name.replace("\\", "/") for name in images.values("file_name", str)]
    for position in [position for position, name in enumerate(names) if "\0" in name][:1]:
        raise images.fault(position, "file_name", "a file's name")
    index = {
        "names": to_json(names),
        "image_ids": images.ids(),
        "sizes": np.stack([images.integers("height", 0), images.integers("width", 0)], axis=1),
        "counts": np.bincount(owners, minlength=len(names)),
        "boxes": boxes.astype(np.float32),
        "labels": objects.integers("category_id"),
        "iscrowd": objects.integers("iscrowd", 0) != 0,
        "category_ids": categories.integers("id"),
        "category_names": to_json([entry.get("name") or "" for entry in categories.entries]),
    }
    if (ids := objects.ids()).dtype == np.int64:
        index["annotation_ids"] = ids
    if keypoints:
        index |= _keypoints(objects, categories)
    if masks:
        outlines = [json.dumps(entry.get("segmentation")).encode() for entry in objects.entries]
        index["outlines"] = np.frombuffer(b"".join(outlines), np.uint8)
        index["outline_starts"] = np.cumsum([0, *map(len, outlines)])
    return index


def _owners(images: _Section, objects: _Section) -> NDArray[np.int64]:
    rows: dict[str, int] = {}
    for row, id_ in enumerate(map(_as_id, images.values("id", int, float, str))):
        if rows.setdefault(str(id_), row) != row:
            raise images.fault(row, "id", "unlike every other")
    owners = np.array(
        [rows.get(str(_as_id(entry.get("image_id"))), -1) for entry in objects.entries], np.int64
    )
    for position in np.flatnonzero(owners < 0)[:1].tolist():
        raise objects.fault(position, "image_id", 'the id of one of the "images"')
    return owners


def _keypoints(objects: _Section, categories: _Section) -> Index:
    named = {tuple(map(str, entry.get("keypoints") or ())) for entry in categories.entries} - {()}
    if len(named) != 1:
        raise _Fault(
            'keypoints=True needs one list of "keypoints" names in "categories", '
            f"but there are {len(named)}"
        )
    (names,) = named
    length = 3 * len(names)
    points = objects.numbers("keypoints", (length,), [0] * length).reshape(-1, len(names), 3)
    return {"keypoints": points.astype(np.float32), "keypoint_names": to_json(list(names))}


def _as_id(value: Any) -> Any:
    """Data frames write 7 as 7.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_numbers(values: Any, shape: tuple[int, ...]) -> NDArray[np.float64] | None:
    if shape[:1] == (0,):
        return np.empty(shape)
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return array if array.shape == shape and (abs(array) < 1e30).all() else None
