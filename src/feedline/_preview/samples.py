"""Takes a batch apart into the tiles of a contact sheet."""

import collections
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from feedline._data.batch import Batch
from feedline._fields.audio import Audio
from feedline._fields.collation import is_numeric
from feedline._fields.image import Image
from feedline._fields.kind import Kind
from feedline._fields.mask import Mask
from feedline._fields.objects import Boxes, Keypoints, PerObject
from feedline._fields.raster import Raster
from feedline._fields.values import Label, Text, Value
from feedline._fields.video import Video
from feedline._preview.pixels import as_picture, on_host, stretched
from feedline._preview.sounds import sound_picture
from feedline._preview.tile import Tile, painted
from feedline._sources.base import Source
from feedline._sources.class_names import class_names
from feedline._sources.column_names import role_of
from feedline.transforms import ConvertBoundingBoxFormat, LogMel
from feedline.transforms._base import Node
from feedline.transforms._chain import OnFields
from feedline.transforms._recipe import Phase

_SHOWN = ("image", "boxes", "labels", "masks", "keypoints", "segmentation")
_MOST_VALUES = 4


def tiles_of(
    batch: Batch, count: int, source: object, phase: Phase, layout: str
) -> Iterator[list[Tile]]:
    """The tiles of each of the first `count` real rows, which `phase` has made."""
    classes, schema = class_names(source), getattr(source, "schema", None) or {}
    sounds = [name for name, kind in schema.items() if isinstance(kind, Audio)]
    has_pictures = "image" in batch or any(kind._is_picture for kind in schema.values())
    roles = _roles(batch, schema) if has_pictures or not sounds else {}
    others = [n for n, kind in schema.items() if kind._is_picture and n not in roles.values()]
    trunk = list(phase.trunk.leaves())
    indices = on_host(batch.indices).tolist()
    for row, index in enumerate(indices[: min(count, len(indices) - batch.pad)]):
        title, origin = _title(batch, row, schema, classes), _origin(source, index)
        tiles = []
        for view, chain in enumerate(phase.views or [None]):
            steps = trunk if chain is None else [*trunk, *chain.leaves()]
            own = {name: _value(batch, name, view, row) for name in [*roles.values(), *others]}
            view_name = phase.names[view] if phase.names else f"view {view}"
            note = origin if chain is None else f"{view_name}: {origin}"
            for name in [roles["image"], *others] if roles else ():
                first, *later = _frames(schema.get(name), own[name], layout, steps)
                if name == roles["image"]:
                    shown = {role: own[field] for role, field in roles.items() if role != "image"}
                    tiles.append(_annotated(Tile(first, title, note), shown, steps, classes))
                else:
                    tiles.append(Tile(first, name, note))
                tiles += [Tile(frame, f"{name}, last frame", note) for frame in later]
            for name in sounds:
                picture = _sound(batch, name, view, row, steps)
                tiles.append(Tile(picture, name if roles or name != sounds[0] else title, note))
        yield tiles


def _value(batch: Batch, name: str, view: int, row: int) -> Any:
    return (batch[name][view] if isinstance(batch[name], tuple) else batch[name])[row]


def _sound(batch: Batch, name: str, view: int, row: int, steps: list[Node]) -> Any:
    length = _value(batch, own if (own := f"{name}_length") in batch else "length", view, row)
    chains = (step.chain for step in steps if isinstance(step, OnFields) and name in step.names)
    inner = [step for chain in chains for step in chain.leaves()]
    is_spectrogram = any(isinstance(step, LogMel) for step in steps + inner)
    return sound_picture(_value(batch, name, view, row), int(length), is_spectrogram)


def _frames(kind: Kind | None, value: Any, layout: str, steps: list[Node]) -> list[Any]:
    """A picture, or a clip's first and last."""
    pixels, is_mask, channels_last = on_host(value), isinstance(kind, Mask), layout.endswith("C")
    if layout == "NCTHW" and pixels.ndim == 4:
        pixels = pixels.swapaxes(0, 1)
    if isinstance(kind, Mask) and kind.per_object:
        numbers = np.arange(1, len(pixels) + 1)[:, None, None]
        pixels = np.max((pixels != 0) * numbers, axis=0, initial=0)
    frames = pixels[[0, -1]] if pixels.ndim == 4 - is_mask else [pixels]
    if is_mask:
        return list(map(painted, frames))
    if isinstance(kind, Raster):
        return [stretched(frame, channels_last) for frame in frames]
    return [as_picture(frame, channels_last, steps) for frame in frames]


def _annotated(
    tile: Tile, fields: dict[str, Any], steps: list[Node], classes: Mapping[int, str]
) -> Tile:
    drawn: dict[str, Any] = {role: on_host(field) for role, field in fields.items()}
    if np.ndim(drawn.get("segmentation", 0)) == 3:
        drawn["segmentation"] = drawn["segmentation"][0]
    if "boxes" in drawn:
        drawn["boxes"] = _corners(drawn["boxes"], steps, tile.picture.size)
    if np.ndim(drawn.get("keypoints", 0)) == 2:  # those of the whole picture
        drawn["keypoints"] = drawn["keypoints"][None]
    names = (
        [_name(label, classes) for label in drawn["labels"].tolist()] if "labels" in drawn else []
    )
    caption = tile.caption or _tally(names) or ("no objects" if "labels" in drawn else "")
    if "labels" in drawn and drawn["labels"].dtype.kind not in "biuf":
        drawn["labels"] = np.unique(names, return_inverse=True)[1]
    return replace(tile, caption=caption, names=names, **drawn)


def _corners(boxes: Any, steps: list[Node], size: tuple[int, int]) -> Any:
    """Undoes the format in which the recipe delivers them."""
    last = next((s for s in reversed(steps) if isinstance(s, ConvertBoundingBoxFormat)), None)
    if last is None:
        return boxes
    starts, ends = np.split(boxes.reshape(-1, 4) * (size * 2 if last.relative else 1), 2, axis=1)
    if last.format != "xyxy":
        starts = starts - ends / 2 * (last.format == "cxcywh")
        ends = starts + ends
    return np.hstack([starts, ends])


def _roles(batch: Batch, schema: Mapping[str, Kind]) -> dict[str, str]:
    """For each thing that the first tile shows, the field that has it."""
    roles = {
        name: name for name in _SHOWN if name in batch and not isinstance(schema.get(name), Label)
    }
    pictures = [name for name, kind in schema.items() if kind._is_picture]
    for name in sorted(pictures, key=lambda name: not isinstance(schema[name], Image | Video))[:1]:
        roles.setdefault("image", name)
    if "image" not in roles:
        raise ValueError(f"a preview needs images, and the batch has {', '.join(batch.fields)}")
    for name, kind in schema.items():
        if isinstance(kind, Mask) and name != roles["image"]:
            roles.setdefault("masks" if kind.per_object else "segmentation", name)
        elif isinstance(kind, Boxes | Keypoints):
            roles.setdefault(type(kind).__name__.lower(), name)
        elif isinstance(kind, PerObject) and role_of(name) == "label":
            roles.setdefault("labels", name)
    return roles


def _title(batch: Batch, row: int, schema: Mapping[str, Kind], classes: Mapping[int, str]) -> str:
    """The label or else the text, and then the other fields that the user has declared."""
    kinds = {name: kind for name, kind in schema.items() if type(kind) in (Label, Text, Value)}
    main = next((name for name in ("label", "text") if name in batch.fields), None)
    parts = []
    for name in dict.fromkeys([main, *kinds] if main else kinds):
        kind, value = kinds.get(name), batch[name][row]
        own = (
            dict(enumerate(kind.classes))
            if isinstance(kind, Label) and isinstance(kind.classes, tuple)
            else {}
        )
        text = _in_words(value, kind, own or (classes if name == "label" else {}))
        parts.append(text if name == main or isinstance(kind, Text) else f"{name} {text}")
    return "; ".join(parts)


def _in_words(value: Any, kind: Kind | None, classes: Mapping[int, str]) -> str:
    if not is_numeric(value):
        return str(value)
    values = on_host(value)
    if isinstance(kind, Label) and kind.multi:
        return ", ".join(_name(label, classes) for label in values.nonzero()[0].tolist()) or "none"
    if values.ndim == 0:
        return _name(values.item(), classes)
    values = values.ravel()
    is_fraction = values.dtype.kind == "f" and not isinstance(kind, Value)
    if is_fraction and np.all(values >= 0) and np.isclose(values.sum(), 1):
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
    if place.line is not None and place.record is not None:  # a table's row, and its picture
        return PurePath(str(place.record)).name
    if place.record is not None:
        return f"record {place.record}"
    return PurePath(place.path).name if place.path else f"sample {index}"
