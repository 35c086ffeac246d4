"""Infers the schema of a source that declares none, from names and from torchvision's types."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._codecs.stored import is_hugging_face, is_pillow
from feedline._fields.image import Image
from feedline._fields.kind import Kind
from feedline._fields.mask import Mask
from feedline._fields.objects import Boxes, Keypoints, PerObject
from feedline._fields.schema import Path, Schema
from feedline._fields.values import Undeclared, Value

_BESIDE_BOXES: dict[str, Kind] = {
    **dict.fromkeys(["labels", "iscrowd", "annotation_ids", "extras"], PerObject()),
    "keypoints": Keypoints(),
    "masks": Mask(dtype="uint8", per_object=True),
}


def infer_schema(
    example: Mapping[str, Any],
    declared: Mapping[str, Kind],
    unpacked: Sequence[str] | None = None,
    others: Mapping[str, Kind] | None = None,
) -> Schema:
    """The schema for samples like `example`, whose values may be None where they are not known.

    Args:
        declared: the kinds that are certain. Without a picture, nothing follows a geometry.
        others: the kinds of fields that nothing else places. By default they are undeclared.
    """
    kinds = {name: (others or {}).get(name) or _unplaced(value) for name, value in example.items()}
    nested: dict[str, tuple[str, Path]] = {}
    if any(kind._is_picture for kind in declared.values()):
        kinds |= _placed(example, declared) | dict(declared)
        for name, value in example.items():
            for path, group in _groups(value, ()) if isinstance(kinds[name], Undeclared) else ():
                for key, kind in _placed(group, None).items():
                    inner = ".".join(map(str, (name, *path, key)))
                    kinds[inner], nested[inner] = kind, (name, (*path, key))
                    kinds[name] = Undeclared(collates=False)
    return Schema(kinds | dict(declared), tuple(unpacked or example), _nested=nested)


def is_image(value: Any) -> bool:
    """Whether a value is certain to be an image. An array may be any kind of data."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value).lower().endswith(IMAGE_EXTENSIONS)
    if isinstance(value, list | tuple):
        return bool(value) and all(is_image(v) and not isinstance(v, bytes) for v in value)
    is_file = isinstance(value, bytes | bytearray | memoryview) or is_hugging_face(value)
    return is_file or is_pillow(value)


def _unplaced(value: Any) -> Kind:
    is_plain = isinstance(value, int | float | str | np.generic) and not is_image(value)
    return Value() if is_plain else Undeclared()


def _placed(group: Mapping[Any, Any], declared: Mapping[str, Kind] | None) -> dict[Any, Kind]:
    """The members that follow the geometry. A nested group has no `declared`, and needs types."""
    kinds = {key: kind for key, value in group.items() if (kind := _by_type(value))}
    if declared is not None:
        if "boxes" in group:
            kinds.setdefault("boxes", Boxes())
        if "segmentation" in group:
            kinds["segmentation"] = Mask(dtype="uint8")
        kinds |= declared
    if any(isinstance(kind, Boxes) for kind in kinds.values()):
        for key, kind in kinds.items():
            if kind == Mask() and getattr(group[key], "ndim", 2) == 3:
                kinds[key] = _BESIDE_BOXES["masks"]
        kinds |= {name: kind for name, kind in _BESIDE_BOXES.items() if name in group}
    return kinds


def _by_type(value: Any) -> Kind | None:
    types = sys.modules.get("torchvision.tv_tensors")
    if types is None or not isinstance(value, types.TVTensor):
        return None
    if isinstance(value, types.BoundingBoxes):
        if (name := value.format.name.lower()) not in ("xyxy", "xywh", "cxcywh"):
            raise ValueError(
                f"turned boxes ({value.format.name}) are not supported; give their corners as "
                "fl.Keypoints"
            )
        return Boxes(format=name)
    if isinstance(value, types.Mask):
        is_stack = value.ndim == 3 and len(value) != 1
        return Mask(dtype="uint8", per_object=True) if is_stack else Mask()
    return Image() if isinstance(value, types.Image | types.Video) else Keypoints()


def _groups(value: Any, path: Path) -> Iterator[tuple[Path, Mapping[Any, Any]]]:
    """The dictionaries and lists within a value, at any depth, each as a mapping."""
    if isinstance(value, Mapping | list | tuple):
        group = value if isinstance(value, Mapping) else dict(enumerate(value))
        yield path, group
        for key, member in group.items():
            yield from _groups(member, (*path, key))
