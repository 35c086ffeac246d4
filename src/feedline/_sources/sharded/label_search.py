"""Decides whether images have no label, or have one under a name that we do not know."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from feedline._errors import DataError

# How many values of a member, column or feature are looked at.
EXAMPLES = 256

_NAMES_SHOWN = 12
_SAYS_LABEL = re.compile(r"(label|target|mask|annotation)s?|class(es|name)?|cls2?|categor(y|ies)")
# These are matched against the end of a name, whose words are joined by "_".
_DESCRIBES_THE_FILE = re.compile(
    r"(^|_)(width|height|w|h|rows|cols|channels|bands|resolution|aspect_ratio"
    r"|format|mime|mime_?type|content_type|colou?r_?space|ext|extension|exif"
    r"|md5|sha\d*|\w?hash|checksum|licen[cs]e|copyright|timestamp|date|date_captured|created_at"
    r"|urls?|uri|link|error_message|split|shard|captions?|prompt|description|text|txt)$"
)
_NAMES_THE_SAMPLE = re.compile(
    r"((image|img|file|photo|sample|example|row|source|tfds|unnamed)_?)*"
    r"(id|idx|index|key|uid|uuid|name|path|file|0|index_level_0)"
)
_PLACE = re.compile(r"\w+://.*|.*\.[A-Za-z]\w{2,3}")
# Four words or more that are not all numbers.
_CAPTION = re.compile(r"(?=.*[^\W\d]{2})(\S+\s+){3}.+", re.DOTALL)


def could_be_label(name: str, examples: Sequence[Any]) -> bool:
    """Sizes, captions, URLs, file names and a sample's own id could not. Anything else could."""
    words = _words(name)
    if any(map(_SAYS_LABEL.fullmatch, words)):
        return True
    if _DESCRIBES_THE_FILE.search("_".join(words)):
        return False
    values = [value for value in examples if value not in (None, "", b"", [], {})]
    if not values:
        return not examples
    if all(isinstance(value, dict) for value in values):
        keys = {key for value in values for key in value}
        return any(could_be_label(key, [value.get(key) for value in values]) for key in keys)
    if words[-1:] in (["size"], ["shape"]):  # "small" and "round" are classes, and so is shape 2
        is_word = any(isinstance(value, str) and value.isalpha() for value in values)
        return is_word or (words[-1] == "shape" and isinstance(values[0], int))
    if not all(isinstance(value, str | int) for value in values):
        return True
    if all(isinstance(value, str) and _PLACE.fullmatch(value) for value in values):
        return False
    if words[-1:] == ["depth"]:  # the number of channels, unless it varies
        return len(set(values)) > 1
    if words == ["status"]:  # of a download
        return "success" not in values
    if _NAMES_THE_SAMPLE.fullmatch("_".join(words)):
        return len(set(values)) < len(values)
    captions = {value for value in values if _CAPTION.fullmatch(str(value))}
    return 2 * len(captions) <= len(values)


def unused_labels(candidates: Mapping[str, Sequence[Any]], image: str, location: str) -> DataError:
    """The refusal of images that would get label 0.

    Args:
        candidates: what could be a label, with some of its values.
        image: where the images are stored, as `fields` takes it.
    """
    names = sorted(candidates, key=lambda name: not any(map(_SAYS_LABEL.fullmatch, _words(name))))
    usable = [name for name in names if candidates[name] and all(map(_fits, candidates[name]))]
    shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    line = fields_line(image=image, **({"label": usable[0]} if usable else {"target": names[0]}))
    return DataError(
        f"it has no label under a usual name, but {shown} could be one; pass {line} to read "
        f"that, or {fields_line(image=image)} for the images alone",
        location,
    )


def fields_line(**fields: str) -> str:
    """The argument as a user would write it."""
    return f"fields={json.dumps(fields, ensure_ascii=False)}"


def _fits(value: Any) -> bool:
    """Whether the field "label" takes it."""
    if isinstance(value, list):
        return all(isinstance(item, int | float) for item in value)
    return isinstance(value, int | float | str | None)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
