"""Chooses the columns of a Parquet file's fields."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from feedline._errors import DataError
from feedline._sources.sharded import parquet_columns as columns
from feedline._sources.sharded.fields import field_name, parse_fields
from feedline._sources.sharded.label_search import could_be_label, fields_line, unused_labels

Fields: TypeAlias = dict[str, list[str]]
# Gives the first values of a column.
Examples: TypeAlias = Callable[[str], list[Any]]

_IMAGES = ("image", "img", "jpg", "jpeg", "png", "webp", "image_bytes")
_LABELS = ("label", "labels", "cls", "class", "target", "fine_label")
_TEXTS = ("text", "caption", "txt")
# What pandas calls an index after a trip through CSV, and after reset_index().
_FORMER_INDEXES = ("Unnamed: 0", "Unnamed: 0.1", "index", "level_0")


def named_fields(fields: Mapping[str, str], schema: Any, location: str) -> Fields:
    """The first of each field's alternatives that the file has."""
    chosen = {}
    for name, alternatives in parse_fields(fields).items():
        choices = [
            [text] if text in schema.names else [part.strip() for part in text.split(",")]
            for text in alternatives
        ]
        if not (found := [choice for choice in choices if set(choice) <= set(schema.names)]):
            raise DataError(
                f"it has no column {' or '.join(alternatives)} for the field {name!r}; "
                f"found: {', '.join(schema.names[:50])}",
                location,
            )
        stored = chosen[name] = found[0]
        if len(stored) > 1 and not columns.are_numbers(schema, stored):
            raise DataError(f"the columns of the field {name!r} are not all numbers", location)
        if name == "image" and not columns.holds_images(of := schema.field(stored[0]).type):
            raise DataError(f"the column {stored[0]!r} holds {of}, not image files", location)
    return chosen


def usual_fields(in_file: Any, schema: Any, examples: Examples, location: str) -> Fields:
    """Beside an image its label and text. A table has all its columns, and numbers as "data".

    Of the partitions, which `schema` has beside the columns `in_file`, only a label is used:
    others, such as a date, merely arrange the files.
    """
    types = {field.name: field.type for field in in_file if not field.name.startswith("__")}
    images = [name for name in _IMAGES if name in types and columns.holds_images(types[name])]
    images += [name for name, of in types.items() if of.num_fields and columns.holds_images(of)]
    texts = [name for name in _TEXTS if name in types]
    labels = _labels(list(types), schema)
    if images and not labels and not texts:
        labels = [name for name in schema.names if name.lower() in _LABELS]
    candidates = {"image": images, "label": labels, "text": texts}
    fields = {name: found[:1] for name, found in candidates.items() if found}
    if not images:
        fields = _with_other_columns(fields, list(types), schema, examples)
    if labels[1:]:
        line = fields_line(**{name: ",".join(stored) for name, stored in fields.items()})
        raise DataError(
            f"any of its columns {', '.join(labels)} could be the label; choose one, as in {line}",
            location,
        )
    if list(fields) == ["image"]:
        _require_no_label(images[0], schema, examples, location)
    return fields


def class_names(schema: Any, column: str) -> list[str]:
    """Those of a Hugging Face ClassLabel, or of a list of them."""
    feature = _features(schema).get(column)
    if isinstance(feature, list) and len(feature) == 1:
        feature = feature[0]
    try:
        return list(map(str, feature.get("feature", feature)["names"]))  # type: ignore[union-attr]
    except (AttributeError, TypeError, LookupError):
        return []


def _labels(in_file: list[str], schema: Any) -> list[str]:
    """The columns with an equal claim to be the label."""
    usual = [name for name in _LABELS if name in in_file]
    usual = usual or [name for name in _LABELS if name in schema.names]
    if "label" in usual:
        return ["label"]
    marked = [
        name
        for name, feature in _features(schema).items()
        if name in in_file and isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    ]
    if both := [name for name in usual if name in marked]:
        return both
    return marked + usual if len(marked) == 1 else usual


def _with_other_columns(
    fields: Fields, names: list[str], schema: Any, examples: Examples
) -> Fields:
    others = [name for name in names if [name] not in fields.values()]
    if others and "text" not in fields and columns.are_numbers(schema, others):
        features = [name for name in others if not _is_index(name, schema, examples)]
        return ({"data": features} if features else {"data": others}) | fields
    own = {"image_" if name == "image" else field_name(name): [name] for name in others}
    return own | dict(reversed(fields.items()))


def _is_index(name: str, schema: Any, examples: Examples) -> bool:
    """Whether the column is the index of a pandas frame. In sorted data it gives the label away."""
    if name in _metadata(schema, b"pandas").get("index_columns", ()):
        return True
    values = examples(name) if name in _FORMER_INDEXES else []
    return set(map(type, values)) == {int} and (" " in name or len(set(values)) == len(values))


def _require_no_label(image: str, schema: Any, examples: Examples, location: str) -> None:
    unused = {name: examples(name) for name in schema.names if name != image}
    candidates = {
        name: values
        for name, values in unused.items()
        if class_names(schema, name)
        or (could_be_label(name, values) and not _is_index(name, schema, examples))
    }
    if candidates:
        raise unused_labels(candidates, image, location)


def _features(schema: Any) -> dict[str, Any]:
    """What a Hugging Face data set says about its columns."""
    info = _metadata(schema, b"huggingface").get("info")
    features = info.get("features") if isinstance(info, dict) else None
    return features if isinstance(features, dict) else {}


def _metadata(schema: Any, writer: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(schema.metadata[writer]))
    except (TypeError, LookupError, ValueError):
        return {}
