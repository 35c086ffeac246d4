"""Reads a COCO annotation file into arrays."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.index_cache import Index, to_json
from feedline._sources.annotated import coco_boxes
from feedline._sources.annotated.coco_sections import Fault, Section, as_id
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.text import parse_json

VERSION = "coco-2"


class Reading(NamedTuple):
    """The options of `Coco` that shape the index."""

    masks: bool
    keypoints: bool
    crowds: bool
    box_format: coco_boxes.BoxFormat | None
    rotation: coco_boxes.Rotation | None
    # For the drop-in modules: nothing is corrected or refused as ambiguous.
    as_written: bool


def read_annotations(path: str, reading: Reading) -> Index:
    """Reads a COCO file into an index. Raises DataError.

    Objects are grouped by image, and otherwise everything keeps the file's order.
    """
    with files.reading(path) as file:
        data = file.read()
    refuse_known_bad_file(data, path)
    try:
        return _index(parse_json(data, path), reading)
    except Fault as fault:
        raise DataError(str(fault), path) from None


def _index(document: Any, reading: Reading) -> Index:
    images = Section(document, "images", required=True)
    objects, categories = Section(document, "annotations"), Section(document, "categories")
    if not reading.crowds:
        kept = objects.integers("iscrowd", 0) == 0
        objects.entries = [entry for entry, keep in zip(objects.entries, kept, strict=True) if keep]
    owners = _owners(images, objects)
    order = owners.argsort(kind="stable")
    objects.entries = [objects.entries[position] for position in order.tolist()]

    sizes = np.stack([images.integers("height", 0), images.integers("width", 0)], axis=1)
    if reading.as_written:
        boxes = coco_boxes.as_corners(objects.numbers("bbox", (4,)))
    else:
        boxes = coco_boxes.read(objects, sizes[owners[order]], reading.box_format, reading.rotation)
        _refuse_shared_ids(categories)
    names = [name.replace("\\", "/") for name in images.values("file_name", str)]
    for position in [position for position, name in enumerate(names) if "\0" in name][:1]:
        raise images.fault(position, "file_name", "a file's name")
    index = {
        "names": to_json(names),
        "image_ids": images.ids(),
        "sizes": sizes,
        "counts": np.bincount(owners, minlength=len(names)),
        "boxes": boxes.astype(np.float32),
        "labels": objects.integers("category_id"),
        "iscrowd": objects.integers("iscrowd", 0) != 0,
        **categories_of(categories),
    }
    if (ids := objects.ids()).dtype == np.int64:
        index["annotation_ids"] = ids
    if reading.keypoints:
        index |= _keypoints(objects, categories)
    if reading.masks:
        outlined = any(entry.get("segmentation") for entry in objects.entries)
        if objects.entries and not outlined and not reading.as_written:
            raise Fault('no object has a "segmentation" to make a mask of; pass masks=False')
        outlines = [json.dumps(entry.get("segmentation")).encode() for entry in objects.entries]
        index["outlines"] = np.frombuffer(b"".join(outlines), np.uint8)
        index["outline_starts"] = np.cumsum([0, *map(len, outlines)])
    return index


def categories_of(categories: Section) -> Index:
    """The part of an index that holds the categories' ids and names."""
    names = [entry.get("name") or "" for entry in categories.entries]
    return {"category_ids": categories.integers("id"), "category_names": to_json(names)}


def _owners(images: Section, objects: Section) -> NDArray[np.int64]:
    """The position of each object's image."""
    rows: dict[str, int] = {}
    for row, id_ in enumerate(map(as_id, images.values("id", int, float, str))):
        if rows.setdefault(str(id_), row) != row:
            raise images.fault(row, "id", "unlike every other")
    owners = np.array(
        [rows.get(str(as_id(entry.get("image_id"))), -1) for entry in objects.entries], np.int64
    )
    for position in np.flatnonzero(owners < 0)[:1].tolist():
        raise objects.fault(position, "image_id", 'the id of one of the "images"')
    return owners


def _refuse_shared_ids(categories: Section) -> None:
    names: dict[int, Any] = {}
    for position, id_ in enumerate(categories.integers("id").tolist()):
        name = categories.entries[position].get("name")
        if names.setdefault(id_, name) != name:
            raise categories.fault(position, "id", f"unlike that of {names[id_]!r}")


def _keypoints(objects: Section, categories: Section) -> Index:
    named = {tuple(map(str, entry.get("keypoints") or ())) for entry in categories.entries} - {()}
    if len(named) != 1:
        raise Fault(
            'keypoints=True needs one list of "keypoints" names in "categories", '
            f"but there are {len(named)}"
        )
    (names,) = named
    length = 3 * len(names)
    points = objects.numbers("keypoints", (length,), [0] * length).reshape(-1, len(names), 3)
    return {"keypoints": points.astype(np.float32), "keypoint_names": to_json(list(names))}
