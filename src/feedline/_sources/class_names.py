"""Finds, orders and checks the names of a source's classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError, warn
from feedline._runtime import files
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.text import read_lines

MOST_CLASSES = 1 << 20
# What `classes=` takes in place of a list: the names that the data has, in one of these orders.
ORDERS = ("numeric", "text")

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
MISSING = frozenset(["", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL"])
_FILE_ENDS = (*IMAGE_EXTENSIONS, ".xml", ".json", ".txt", ".csv", ".npy", ".npz", ".mat", ".nii")
_PATH = re.compile(r"://|[/\\].*\.[A-Za-z]\w{1,3}$")
_LIST = re.compile(r"""^[\[({]\s*(['"\d].*|.*,.*)?[\])}]$|\w ?[|;] ?\w|^[^\s,]+(,[^\s,]+)+$""")
# As pandas.cut writes it, or with a dash.
_RANGE = re.compile(r"\([^,]+, ?[^,]+\]|\[[^,]+, ?[^,]+\)|[\[(]?[\d.,]+ ?- ?[\d.,]+[\])]?")
_CAPTION_WORDS = 7
_PLURAL = ("labels", "tags", "classes", "categories", "genres", "attributes", "targets")


def class_names(source: object) -> dict[int, str]:
    """The name of each label that has one.

    It is a mapping, since COCO's categories may have numbers that no list can hold.
    """
    if isinstance(categories := getattr(source, "categories", None), dict):
        return categories
    names = map(str, getattr(source, "classes", ()))
    return {label: name for label, name in enumerate(names) if name}


def in_label_order(names: Mapping[int, str]) -> list[str]:
    """The names as a list, with "" for each gap. It is empty if a label is negative or huge."""
    if not all(0 <= label < MOST_CLASSES for label in names):
        return []
    return [names.get(label, "") for label in range(max(names, default=-1) + 1)]


def order_in(classes: object) -> str | None:
    """The argument `classes` if it names one of ORDERS, and otherwise None."""
    return classes if isinstance(classes, str) and classes in ORDERS else None


def in_order(names: Iterable[str], order: str) -> list[str]:
    """The names, sorted in one of ORDERS. For "numeric", all must be numbers."""
    return sorted(sorted(names), key=Decimal) if order == "numeric" else sorted(names)


def is_numeral(name: str) -> bool:
    """Whether the name is a plain decimal number, such as 7 or -0.5."""
    return _NUMBER.fullmatch(name) is not None


def doubt_about(names: Collection[str], column: str = "") -> tuple[str, str] | None:
    """One of the distinct cells of a label column that may be no class name, and the reason."""
    spellings: dict[str, str] = {}
    of_paths = re.search(r"(?i)path|file|mask|folder|dir$", column) is not None
    for name in names:
        if name.strip() in MISSING:
            return name, "stands for a missing label" if name.strip() else "is empty"
        if name.lower().endswith(_FILE_ENDS) or _PATH.search(name) or (of_paths and "/" in name):
            return name, "is a path"
        if _is_a_list(name):
            return name, "holds several labels"
        plain = unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")
        # Single letters in both cases are the classes of character recognition.
        if len(plain) > 1 and (other := spellings.setdefault(plain, name)) != name:
            return name, f"may be another spelling of {other!r}"
    if names and sum(len(name.split()) for name in names) >= _CAPTION_WORDS * len(names):
        return max(names, key=len), "is a caption"
    for separator in (", ", " ", "+", "/", "&"):
        if joined := _joined(names, separator, column.lower()):
            return joined, "holds several labels"
    return None


def _is_a_list(name: str) -> bool:
    if _RANGE.fullmatch(name):
        return False
    parts = name.split()
    numbers = sum(map(is_numeral, parts))
    is_numbers = numbers == len(parts) > 1 or (numbers > 2 and 2 * numbers > len(parts))
    return is_numbers or _LIST.search(name) is not None


def _joined(names: Collection[str], separator: str, column: str) -> str | None:
    """A name that seems to be several labels joined by `separator`, or None.

    Single names hold these separators too, as "tabby cat" does, so the other cells must tell.
    """
    parts = {name: frozenset(map(str.strip, name.split(separator))) for name in names}
    several = [name for name in names if len(parts[name]) > 1 and not _RANGE.fullmatch(name)]
    alone = set(names).difference(several)
    enough = any if column in _PLURAL else all
    for name in several:
        if column == "tags" or enough(part in alone for part in parts[name]):
            return name
    uses = Counter(part for own in parts.values() for part in own)
    if separator == ", ":  # ImageNet's lists of synonyms share hardly any
        shared = [name for name in several if any(uses[part] > 1 for part in parts[name])]
    else:  # one cell is another with a label added
        cells = {parts[name] for name in several}
        shared = [name for name in several if any(parts[name] - {p} in cells for p in parts[name])]
    return shared[0] if 4 * len(shared) > len(several) else None


def classes_beside(shards: Sequence[str], labels: Any) -> list[str]:
    """The lines of the classes.txt in the shards' folder, if it has one for every label."""
    folders = set(map(files.parent, shards))
    numbered = isinstance(labels, np.ndarray) and labels.dtype == np.int64 and labels.ndim == 1
    if len(folders) > 1 or not numbered:
        return []
    path = files.join(folders.pop(), "classes.txt")
    try:
        names = list(filter(None, map(str.strip, read_lines(path)))) if files.offers(path) else []
        refuse_known_bad_file("".join(names[:1]).encode(errors="replace"), path)
    except DataError as error:
        warn(f"the labels get no names from {error}")
        return []
    return names if labels.max() < len(names) else []
