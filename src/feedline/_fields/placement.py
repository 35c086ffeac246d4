"""Refuses undeclared fields that a recipe would leave behind, with the line that declares them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING, fields, replace
from fractions import Fraction
from typing import Any

import numpy as np

from feedline._codecs.stored import is_hugging_face, is_pillow
from feedline._data.frameworks import is_torch
from feedline._errors import DataError
from feedline._fields.collation import as_array, is_numeric
from feedline._fields.image import Image
from feedline._fields.inference import is_image
from feedline._fields.kind import Kind
from feedline._fields.mask import Mask
from feedline._fields.objects import Boxes, Keypoints, PerObject
from feedline._fields.raster import Raster
from feedline._fields.schema import Path, Schema, picked
from feedline._fields.values import Stored, Undeclared, Value

_BOXES = re.compile(r"(?i)(^|[\W_])(b|bounding_?|bnd)?box(es|s)?($|[\W_])")
_POINTS = re.compile(r"(?i)(^|[\W_])(key_?points?|landmarks?|kpts?|joints)($|[\W_])")
_CLASSES = re.compile(r"(?i)mask|seg|label.|annot|trimap")
_MEASURES = re.compile(r"(?i)depth|disparity|height|dem$")
# An array of a few numbers may have the picture's proportions by chance.
_SMALLEST_SCALED = 16

Sample = Mapping[str, Any]
# The (height, width, channels) of a picture's file, or None if it is none.
Measure = Callable[[Any], tuple[int, ...] | None]


def require_placed(
    schema: Schema,
    examples: Sequence[tuple[Sample, tuple[int, int], int | None]],
    origins: Mapping[str, Path],
    measure: Measure | None,
    removes_objects: bool,
) -> None:
    """Raises DataError for a field that lies on the image, or has an entry for each box.

    Args:
        examples: some samples, each with its picture's size and its number of boxes.
        origins: where a field is in the user's samples, if that is not its name.
        measure: None if the recipe moves no pixel.
    """
    placed = {(outer, *path): schema[name] for name, (outer, path) in schema._nested.items()}
    leaves = dict.fromkeys(
        path
        for sample, *_ in examples
        for name in sample
        if isinstance(schema[name], Undeclared)
        for path in _leaves(sample[name], (name,), placed)
    )
    values = {path: [_at(sample, path) for sample, *_ in examples] for path in leaves}
    sizes, counts = [size for _, size, _ in examples], [count for *_, count in examples]
    lying = {
        path: kind
        for path, own in values.items()
        if measure and path not in placed and (kind := _on_image(path, own, sizes, measure))
    }
    for path in (path for path, kind in lying.items() if isinstance(kind, Boxes)):
        counts = list(map(_length, values[path])) if None in counts else counts
    per_box = [
        path
        for path, own in values.items()
        if path not in placed | lying and None not in counts and list(map(_length, own)) == counts
    ]
    if lying:
        fault = f"{_listed(list(lying))} on the image, and would stay behind when it is moved"
    elif per_box and removes_objects:
        fault = f"{_listed(per_box)} beside the boxes, and would keep the entries of removed ones"
    else:
        return
    found = placed | lying | dict.fromkeys(per_box, PerObject())
    remark = ", after checking the boxes' format" * any(type(k) is Boxes for k in lying.values())
    raise DataError(
        f"{fault}; declare what each field is{remark} (fl.Value leaves one as it is): "
        f"{_typed_line(schema, origins, found, list(leaves))}"
    )


def _leaves(value: Any, path: Path, placed: Mapping[Path, Kind]) -> Iterator[Path]:
    if type(value) is list and any(own[: len(path)] == path != own for own in placed):
        value = dict(enumerate(value))
    if type(value) is list and value and all(isinstance(item, Mapping) for item in value):
        yield from ((*path, key) for key in value[0] if isinstance(key, str))
    elif isinstance(value, Mapping) and not is_hugging_face(value):
        for key in (key for key in value if type(key) in (str, int)):
            yield from _leaves(value[key], (*path, key), placed)
    elif isinstance(value, tuple) and not is_numeric(value):
        keys: Any = getattr(value, "_fields", range(len(value)))
        for key, member in zip(keys, value, strict=True):
            yield from _leaves(member, (*path, key), placed)
    else:
        yield path


def _at(sample: Sample, path: Path) -> Any:
    try:
        return picked(sample, path)
    except LookupError:
        return None


def _length(value: Any) -> int | None:
    has_rows = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    return len(value) if has_rows else None


def _on_image(
    path: Path, values: list[Any], sizes: list[tuple[int, int]], measure: Measure
) -> Kind | None:
    name = str(path[-1])
    numbers = [value for value in values if _length(value) is not None and is_numeric(value)]
    if numbers and _BOXES.search(name):
        return Boxes(format="xyxy" if all(map(_could_be_corners, numbers)) else "xywh")
    if numbers and _POINTS.search(name):
        return Keypoints()
    kinds = (_as_picture(name, *pair, measure) for pair in zip(values, sizes, strict=True))
    return next(filter(None, kinds), None)


def _could_be_corners(value: Any) -> bool:
    try:
        boxes = as_array(value).reshape(-1, 4)
    except ValueError:
        return True
    return bool((boxes[:, 2:] >= boxes[:, :2]).all())


def _as_picture(name: str, value: Any, size: tuple[int, int], measure: Measure) -> Kind | None:
    """The likeliest kind for a value that has the picture's size, or a multiple of it."""
    first = value[0] if isinstance(value, list | tuple) and value else None
    if is_image(first) or getattr(first, "ndim", 0) > 1:
        kind = _as_picture(name, first, size, measure)
        return replace(kind, per_object=True) if isinstance(kind, Mask) else kind
    if is_pillow(value):
        shape, dtype = (value.height, value.width, len(value.getbands())), np.dtype("u1")
    elif is_image(value):
        shape, dtype = measure(value) or (), np.dtype("u1")  # type: ignore[assignment]
    else:
        try:
            shape, dtype = (array := as_array(value)).shape, array.dtype
        except (TypeError, ValueError):
            return None
    axes = [(at, ratio) for at in range(len(shape) - 1) if (ratio := _ratio(shape[at:], size))]
    if not axes or dtype.kind not in "biuf":
        return None
    at, ratio = axes[-1] if is_torch(value) else axes[0]
    bands, scale = int(np.prod(np.delete(shape, [at, at + 1]))), float(ratio)
    is_first = at > 0 and at + 2 == len(shape)
    if dtype.kind != "f" and not _MEASURES.search(name):
        if bands == 1 or (is_first and (_CLASSES.search(name) or bands != 3)):
            return Mask(per_object=is_first and (bands > 1 or name.endswith("s")), scale=scale)
        if dtype == np.uint8 and bands <= 4:
            return (Mask if _CLASSES.search(name) else Image)(scale=scale)
    return Raster(scale=scale, layout="CHW" if is_first and not is_torch(value) else None)


def _ratio(shape: tuple[int, ...], size: tuple[int, int]) -> Fraction | None:
    ratio = Fraction(shape[0], size[0])
    if ratio != Fraction(shape[1], size[1]) or 1 not in ratio.as_integer_ratio():
        return None
    is_telling = min(shape[:2]) >= _SMALLEST_SCALED and 1 / 16 <= ratio <= 16
    return ratio if ratio == 1 or is_telling else None


def _listed(paths: list[Path]) -> str:
    names = " and ".join(repr(".".join(map(str, path))) for path in paths)
    return f"the fields {names} lie" if paths[1:] else f"the field {names} lies"


def _typed_line(
    schema: Schema, origins: Mapping[str, Path], found: Mapping[Path, Kind], leaves: list[Path]
) -> str:
    arguments: dict[str, str] = {}
    for name in (name for name in schema if name not in schema._nested):
        is_split = any(path[0] == name for path in found)
        for path in [p for p in leaves if p[0] == name] if is_split else [(name,)]:
            kind = found.get(path, schema[name])
            label = re.sub(r"\W|^(?=\d)", "_", str(path[-1]))
            if path in found and label in ("label", "field2") and kind._is_picture:
                label = "mask" if isinstance(kind, Mask) else "target"
            label += "_" * (label in arguments)
            origin = (*origins.get(name, (name,)), *path[1:])
            arguments[label] = spelled(kind, None if origin == (label,) else origin)
    return f"fl.Typed(source, {', '.join(f'{name}={kind}' for name, kind in arguments.items())})"


def spelled(kind: Kind, origin: Path | None = None) -> str:
    """A kind as a program would write it."""
    if isinstance(kind, Stored | Undeclared):
        kind = Value()
    given = [] if origin is None else [repr(origin if origin[1:] else origin[0])]
    given += [
        f"{each.name}={value!r}"
        for each in fields(kind)
        if each.repr and each.name != "origin" and each.default is not MISSING
        if (value := getattr(kind, each.name)) != each.default or each.name == "format"
    ]
    return f"fl.{type(kind).__name__}({', '.join(given)})".replace("'", '"')
