"""What a source calls its labels."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline._errors import DataError, warn
from feedline._runtime import files
from feedline._sources.impostors import refuse_impostor
from feedline._sources.text import read_lines

MOST_CLASSES = 1 << 20


def class_names(source: object) -> dict[int, str]:
    """The labels that have a name. COCO's categories may have numbers that no list can hold."""
    if isinstance(categories := getattr(source, "categories", None), dict):
        return categories
    names = map(str, getattr(source, "classes", ()))
    return {label: name for label, name in enumerate(names) if name}


def in_label_order(names: Mapping[int, str]) -> list[str]:
    """With "" for each gap. Empty if a label is negative or huge."""
    if not all(0 <= label < MOST_CLASSES for label in names):
        return []
    return [names.get(label, "") for label in range(max(names, default=-1) + 1)]


def warn_of_similar(names: Sequence[str]) -> None:
    """For classes that differ only in case, width or a final full stop."""
    first_spelling: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        # Single letters in both cases are the classes of character recognition.
        if len(plain) > 1 and (other := first_spelling.setdefault(plain, name)) != name:
            warn(
                f"the labels {other!r} and {name!r} are two classes; correct them, "
                "or pass classes= if that is meant"
            )
            return


def classes_beside(shards: Sequence[str], labels: Any) -> list[str]:
    """The lines of the classes.txt in the shards' folder, if it has one for every label."""
    folders = set(map(files.parent, shards))
    numbered = isinstance(labels, np.ndarray) and labels.dtype == np.int64 and labels.ndim == 1
    if len(folders) > 1 or not numbered:
        return []
    path = files.join(folders.pop(), "classes.txt")
    try:
        names = list(filter(None, map(str.strip, read_lines(path)))) if files.offers(path) else []
        refuse_impostor("".join(names[:1]).encode(errors="replace"), path)
    except DataError as error:
        warn(f"the labels get no names from {error}")
        return []
    return names if labels.max() < len(names) else []
