"""Finds the fields in a sample that is a Python object."""

import os
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from feedline._fields.image import Image
from feedline._fields.inference import infer_schema, is_image
from feedline._fields.kind import Kind
from feedline._fields.schema import Path, Schema, path_of, picked


@dataclass(frozen=True)
class Inferred:
    """Samples with the same fields as an example: a dictionary, a tuple or a single value.

    Attributes:
        names: the example's fields.
        origins: for an example without names, each field's position.
    """

    schema: Schema
    names: tuple[str, ...]
    origins: Mapping[str, Path]

    @classmethod
    def of(cls, example: Any, images: bool) -> "Inferred":
        """Infers the fields from an example.

        Args:
            images: whether the first field of a tuple, or the field "image", is an image.
        """
        sample = named(example, images)
        declared = {_image_name(sample): Image()} if images else {}
        has_names = isinstance(example, Mapping) or hasattr(example, "_asdict")
        origins: dict[str, Path] = {} if has_names else {n: (at,) for at, n in enumerate(sample)}
        return cls(infer_schema(sample, declared), tuple(sample), origins)

    def fields(self, item: Any) -> dict[str, Any]:
        """A sample's values by field name. Raises ValueError if it is unlike the example."""
        sample = named(item, bool(self.schema.pictures))
        if sample.keys() != set(self.names):
            raise ValueError(f"it has the fields {list(sample)}, not {list(self.names)}")
        for name, (outer, path) in self.schema._nested.items():
            sample[name] = picked(sample[outer], path)
        return sample


@dataclass(frozen=True)
class Declared:
    """Samples whose fields lie at the origins that their kinds name."""

    schema: Schema

    @property
    def origins(self) -> Mapping[str, Path]:
        """Where each field lies in a sample."""
        return {name: path_of(name, kind) for name, kind in self.schema.items()}

    def fields(self, item: Any) -> dict[str, Any]:
        """A sample's values by field name. Raises LookupError if one is missing."""
        return {name: _at_origin(item, name, kind) for name, kind in self.schema.items()}


def named(sample: Any, images: bool) -> dict[str, Any]:
    """A sample's values by field name."""
    if isinstance(sample, Mapping):
        return {str(name): value for name, value in sample.items()}
    if hasattr(sample, "_asdict"):
        return dict(sample._asdict())
    values = sample if isinstance(sample, tuple | list) else [sample]
    names = ["image" if images else "data", "label", *(f"field{i}" for i in range(2, len(values)))]
    return dict(zip(names, values, strict=False))


def has_image(sample: Any) -> bool:
    """Whether a sample is certain to have an image. Arrays count only under image transforms."""
    return is_image(named(sample, images=True).get("image"))


def has_streamed_image(sample: Any) -> bool:
    """Whether a stream's sample has an image. A field "image" and any uint8 array count too."""
    if "image" in named(sample, images=False) or has_image(sample):
        return True
    first = named(sample, images=True).get("image")
    is_file = isinstance(first, os.PathLike) or (isinstance(first, str) and os.path.isfile(first))  # noqa: PTH113
    return is_file or (
        str(getattr(first, "dtype", "")).endswith("uint8") and getattr(first, "ndim", 0) > 0
    )


def is_template(origin: Any) -> bool:
    """Whether a field's origin is a path template, such as "masks/{id}.png"."""
    return isinstance(origin, str) and "{" in origin


def template_keys(template: str) -> list[str]:
    """The names between a template's braces, each once."""
    keys = (key for _, key, _, _ in string.Formatter().parse(template) if key is not None)
    return list(dict.fromkeys(keys))


def filled(template: str, values: Mapping[str, Any] | Sequence[Any]) -> str:
    """The path that a template gives for a sample's values, taken by name or by position."""
    if isinstance(values, Mapping):
        return template.format(*values.values(), **{str(k): v for k, v in values.items()})
    return template.format(*values)


def _at_origin(item: Any, name: str, kind: Kind) -> Any:
    path = path_of(name, kind)
    try:
        if is_template(kind.origin):
            is_tuple = isinstance(item, tuple | list) and not hasattr(item, "_asdict")
            return filled(str(kind.origin), item if is_tuple else named(item, images=True))
        is_unnamed = type(item) in (tuple, list) and isinstance(path[0], str)
        # The fields of a tuple also have the names that a loader gives them.
        return picked(named(item, path[0] == "image") if is_unnamed else item, path)
    except LookupError:
        has = list(item) if isinstance(item, Mapping) else list(range(len(named(item, True))))
        origin = path if path[1:] else path[0]
        raise LookupError(f"it has no {origin!r} for the field {name!r}; it has {has}") from None


def _image_name(sample: Mapping[str, Any]) -> str:
    found = ["image"] if "image" in sample else [n for n, v in sample.items() if is_image(v)]
    if len(found) != 1:
        example = (found or list(sample) or ["pixels"])[0]
        raise ValueError(
            f'transforms need a field "image", and the samples have {list(sample)}; say which '
            f'are pictures, as in fl.Typed(source, image=fl.Image("{example}"))'
        )
    return found[0]
