"""Gives COCO's categories their labels, alike in every split."""

import collections
import contextlib
import json
import re
from collections.abc import Iterable, Mapping

from feedline import _checks
from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import Index, cached_index, from_json
from feedline._sources.annotated import coco_index
from feedline._sources.annotated.coco_sections import Fault, Section
from feedline._sources.image_files import ClassNumbers
from feedline._sources.splits import training_files

_LIST_OF_CATEGORIES = re.compile(rb'"categories"\s*:\s*(?=\[\s*\{)')
# A block is longer than any list of categories, and the overlap longer than the key before it.
_BLOCK, _OVERLAP = 16 << 20, 256


def named(index: Index) -> dict[int, str]:
    """The name of each category id in an index, in the order of the ids."""
    pairs = zip(index["category_ids"].tolist(), from_json(index["category_names"]), strict=True)
    return dict(sorted((id_, str(name)) for id_, name in pairs))


def number(
    categories: dict[int, str],
    remap: bool | int,
    classes: Iterable[str] | Mapping[str, int] | None = None,
) -> tuple[dict[int, str], dict[int, int]]:
    """Returns each label's name, and each id's label. An id that `classes` omits has no label."""
    first = 0 if isinstance(remap, bool) else _checks.integer("remap", remap, 0)
    if classes is None:
        labels = {id_: label for label, id_ in enumerate(categories, first)}
        return {labels[id_]: name for id_, name in categories.items()}, labels
    listed = list(classes) if isinstance(classes, list | tuple) else ClassNumbers(classes).names
    numbers = ClassNumbers(_made_unique(listed))
    # The `classes` of a source with the same remap begin with its unused labels.
    if listed[:first] == [""] * first:
        first = 0
    wanted, own = collections.Counter(listed), collections.Counter(categories.values())
    labels = {}
    for (id_, name), key in zip(categories.items(), _made_unique(categories.values()), strict=True):
        # Roboflow names a dummy category like a real one. Namesakes are matched in their order.
        label = numbers.get(key if wanted[name] > 1 else name)
        if name and label is not None and wanted[name] in (0, 1, own[name]):
            labels[id_] = first + label
    return {label: name for label, name in enumerate(listed, first) if name}, labels


def why_unnumbered(id_: int, categories: dict[int, str]) -> str:
    """The error message for a category id to which `number` has given no label."""
    if id_ not in categories:
        return f'"categories" lacks the id {id_}, which remap and classes need'
    return (
        f"it has objects of the category {categories[id_]!r} (id {id_}), which classes must name "
        "once; add it there"
    )


def compare_with_training(
    own: dict[int, str], path: str, images: str, remap: bool | int, cache_dir: CacheDir
) -> None:
    """Refuses a held-out file that gives a class another label than the training file beside it."""
    if (training := next(training_files(path), None)) is None:
        return
    theirs = listed_in(training, cache_dir)
    if remap is not False:
        theirs, _ = number(theirs, remap)
    labels = {name: label for label, name in theirs.items() if name}
    for label, name in own.items():
        if name in labels and theirs.get(label) != name:
            added = [other for other in own.values() if other not in labels]
            line = f"classes=fl.Coco({images!r}, {training!r}, remap={remap}).classes"
            raise DataError(
                f"{name!r} would be label {label} here, but is {labels[name]} in {training}; to "
                f"number them alike, pass {line}{f' + {added!r}' if added else ''}",
                path,
            )


def listed_in(path: str, cache_dir: CacheDir) -> dict[int, str]:
    """The name of each category id in a file, read without its objects."""
    key, stamp = ("coco-categories-1", path), files.status(path).stamp
    return named(cached_index(cache_folder(cache_dir), key, stamp, lambda: _find(path)))


def _made_unique(names: Iterable[str]) -> list[str]:
    """The names, with a count added to each repeated one."""
    seen, keys = collections.Counter[str](), []
    for name in names:
        keys.append(f"{name}\0{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return keys


def _find(path: str) -> Index:
    """A file's categories, without parsing its objects. A damaged file has none."""
    unsound = contextlib.suppress(OSError, ValueError, RecursionError, Fault)
    with unsound, files.open_file(path) as file:
        text = b""
        while block := file.read(_BLOCK):
            text = text[-_OVERLAP:] + block
            if found := _LIST_OF_CATEGORIES.search(text):
                rest = (text[found.end() :] + file.read(_BLOCK)).decode(errors="replace")
                entries, _ = json.JSONDecoder().raw_decode(rest)
                return coco_index.categories_of(Section({"categories": entries}, "categories"))
    return coco_index.categories_of(Section({}, "categories"))
