"""Takes a batch apart into the tiles of a contact sheet."""

import collections
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from feedline._data.batch import Batch
from feedline._fields.image import Image
from feedline._fields.kind import Kind
from feedline._fields.mask import Mask
from feedline._fields.objects import Boxes, Keypoints
from feedline._preview.pixels import as_picture, on_host
from feedline._preview.tile import Tile
from feedline._sources.base import Source
from feedline._sources.class_names import class_names
from feedline.transforms._recipe import Phase

_SHOWN = ("image", "boxes", "labels", "masks", "keypoints", "segmentation")
_MOST_VALUES = 4


def tiles_of(
    batch: Batch, count: int, source: object, phase: Phase, channels_last: bool
) -> Iterator[Tile]:
    """Each view of the first `count` real rows. `phase` has the transforms that made them."""
    classes = class_names(source)
    roles = _roles(batch, getattr(source, "schema", None) or {})
    trunk = list(phase.trunk.leaves())
    indices = on_host(batch.indices).tolist()
    for row, index in enumerate(indices[: min(count, len(indices) - batch.pad)]):
        title, origin = _title(batch, row, classes), _origin(source, index)
        for view, chain in enumerate(phase.views or [None]):
            steps = trunk if chain is None else [*trunk, *chain.leaves()]
            fields = {
                role: (batch[name][view] if isinstance(batch[name], tuple) else batch[name])[row]
                for role, name in roles.items()
            }
            picture = as_picture(fields.pop("image"), channels_last, steps)
            annotations = {name: on_host(field) for name, field in fields.items()}
            if np.ndim(annotations.get("segmentation", 0)) == 3:
                annotations["segmentation"] = annotations["segmentation"][0]
            labels = annotations["labels"].tolist() if "labels" in annotations else []
            names = [_name(label, classes) for label in labels]
            caption = title or _tally(names) or ("no objects" if "labels" in annotations else "")
            view_name = phase.names[view] if phase.names else f"view {view}"
            note = origin if chain is None else f"{view_name}: {origin}"
            yield Tile(picture, caption, note, names, **annotations)


def _roles(batch: Batch, schema: Mapping[str, Kind]) -> dict[str, str]:
    """For each thing that a tile shows, the field that has it."""
    roles = {name: name for name in _SHOWN if name in batch}
    for name, kind in schema.items():
        if isinstance(kind, Mask):
            roles.setdefault("masks" if kind.per_object else "segmentation", name)
        elif isinstance(kind, Image | Boxes | Keypoints):
            roles.setdefault(type(kind).__name__.lower(), name)
    if "image" not in roles:
        raise ValueError(f"a preview needs images, and the batch has {', '.join(batch.fields)}")
    return roles


def _title(batch: Batch, row: int, classes: Mapping[int, str]) -> str:
    if "label" not in batch.fields:
        return str(batch.text[row]) if "text" in batch.fields else ""
    if isinstance(label := batch.label[row], str):
        return label
    values = on_host(label)
    if values.ndim == 0:
        return _name(values.item(), classes)
    values = values.ravel()
    if values.dtype.kind == "f" and np.all(values >= 0) and np.isclose(values.sum(), 1):
        # Shares of classes, as MixUp makes them. Smoothing gives every class a little.
        floor = values.min() if len(values) > 2 else 0
        top = [label for label in (-values).argsort()[:2].tolist() if values[label] > floor]
        return " + ".join(f"{_name(label, classes)} {values[label]:.0%}" for label in top)
    shown = [_name(value, classes) for value in values[:_MOST_VALUES].tolist()]
    return ", ".join(shown + ["..."] * (len(values) > _MOST_VALUES))


def _tally(names: list[str]) -> str:
    counts = collections.Counter(names).most_common()
    return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts)


def _name(label: Any, classes: Mapping[int, str]) -> str:
    if isinstance(label, int) and label in classes:
        return classes[label]
    return f"{label:.4g}" if isinstance(label, float) else str(label)


def _origin(source: object, index: int) -> str:
    if not isinstance(source, Source):
        return f"sample {index}"
    place = source._error(index, "")
    if place.record is not None:
        return f"record {place.record}"
    return PurePath(place.path).name if place.path else f"sample {index}"
