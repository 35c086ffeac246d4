"""What the name of a column, or of a key in a file of annotations, says of its content."""

import re
from typing import Literal, TypeAlias

from feedline._sources.splits import words_in

Role: TypeAlias = Literal["label", "id", "path", "text", "note", "size", "split"]

_ROLES: dict[Role, str] = {
    "label": r"(\w+_)?(label|class|category|target|tag)(_?(id|idx|index|name|num|number))?"
    r"|labels|classes|categories|targets|tags",
    "id": r"|unnamed_\d+|((image|img|file|row|sample|photo)_?)?(id|idx|index)|row|n[or]?|key|uu?id",
    "path": r"(image|img|file|photo|picture)?_?(file)?_?(name|path)|image|img|file|fname",
    "text": r"(\w+_)?(caption|url|checksum)s?(_\d+)?|licen[cs]e|link|hash|md_5|sha_\d+",
    # Seldom a label, but it can be.
    "note": r"author|photographer|credit|description|prompt|comment|note|title|date|time(stamp)?",
    "size": r"((image|img|original)_?)?(width|height)|(file_?)?size|bytes",
    "split": r"(k_?)?fold|split|set|subset|data_?set|usage|partition|is_(train|val|valid|test)",
}


def role_of(name: str) -> Role | None:
    """What a column of this name holds, or None if it could be anything, even the label."""
    plain = "_".join(words_in(name))
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, plain)), None)
