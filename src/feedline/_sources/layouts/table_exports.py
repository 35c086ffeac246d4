"""Opens the tables that lie beside images: one for each split, or one with a column of splits."""

import functools
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.annotation_files import is_label
from feedline._sources.base import Source
from feedline._sources.column_names import role_of
from feedline._sources.combining.subset import Subset
from feedline._sources.layouts.rows import first_label
from feedline._sources.layouts.table import Table, classes_in
from feedline._sources.layouts.table_meaning import Arguments, declaration, metadata_declaration
from feedline._sources.layouts.table_survey import Survey, survey
from feedline._sources.layouts.tree import Export, Tree, split_of_file, stem_of
from feedline._sources.spelling import literal
from feedline._sources.splits import chosen_split, is_split

METADATA = ("metadata.jsonl", "metadata.csv")

_NO_TABLE = re.compile(r"(?i)readme|licen[cs]e|submission")
_MOST_TABLES = 32


def is_metadata(file: str) -> bool:
    """Whether it is named and laid out as Hugging Face's folders of images have it."""
    is_named = posixpath.basename(file) in METADATA
    return is_named and b"file_name" in files.read_start(file, 1 << 16)


def metadata_exports(tree: Tree) -> Export | None:
    """The export for folders with Hugging Face's metadata.jsonl or metadata.csv, or None."""
    named = [name for name in tree.ending(*METADATA) if is_metadata(tree.at(name))]
    return _export(tree, {n: functools.partial(metadata_declaration, tree.at(n)) for n in named})


def table_exports(tree: Tree) -> Export | None:
    """The export for tables that name the images of a tree and label them, or None."""
    names = [name for name in tree.ending(".csv", ".tsv", ".txt") if name.count("/") < 2]
    stems = set(map(stem_of, tree.images)) if names else set()  # captions have these
    names = [n for n in names if not _NO_TABLE.search(n) and stem_of(n) not in stems][:_MOST_TABLES]
    surveys = {name: found for name in names if tree.images and (found := survey(tree.at(name)))}
    labelled = {split_of_file(name) for name, each in surveys.items() if _says_more(each)}
    if not labelled:
        return None
    # A test split's table may have only ids.
    surveys = {
        n: s for n, s in surveys.items() if _says_more(s) or split_of_file(n) not in labelled
    }
    return _export(tree, {n: functools.partial(declaration, each) for n, each in surveys.items()})


def _says_more(table: Survey) -> bool:
    """Whether it has more than ids, sizes, captions and the like, which a folder may ignore."""
    others = [name for name in table.names if name != table.key]
    if table.has_header:
        return any(role_of(name) in ("label", None) and name != "text" for name in others)
    return is_label(" ".join(table.cells[name][0] for name in others).split(), most_words=3)


def _export(tree: Tree, tables: dict[str, Callable[..., Arguments]]) -> Export | None:
    """Gives each table to its split. `tables` has the function that declares each one's fields."""
    splits: dict[str, list[str]] = {}
    for name in tables:
        splits.setdefault(split_of_file(name), []).append(name)
    for names in splits.values():
        if len(names) > 1:
            lines = " or ".join(f"fl.open({literal(tree.at(name))})" for name in names[:4])
            raise DataError(f"it has several tables of its images; open one: {lines}", tree.root)
    every = [(tree.at(name), declare) for name, declare in tables.items()]
    return {
        split: functools.partial(open_table, tree.at(name), tables[name], every)
        for split, (name,) in splits.items()
    } or None


def open_table(
    file: str,
    declare: Callable[..., Arguments],
    every: Sequence[tuple[str, Callable[..., Arguments]]] = (),
    **options: Any,
) -> Table:
    """Opens a table with the fields that `declare` finds.

    Args:
        every: the tables of all splits, across which the classes are numbered.
    """
    choices = {name: options.pop(name) for name in ("label", "box_format") if name in options}
    arguments = declare(**choices) | options
    if len(every) > 1 and "classes" not in arguments:
        lists = [_classes(other, theirs(**choices)) for other, theirs in every]
        if any(lists) and _labelled(arguments):
            is_alike = len({tuple(names) for names in lists if names}) == 1
            union = sorted({name for names in lists for name in names})
            arguments["classes"] = max(lists) if is_alike else union
    return Table(file, **arguments)


def rows_of_split(source: Source, split: str, file: str) -> Source:
    """The rows of a table that a column such as `split` or `usage` gives to one split."""
    names = source.columns if isinstance(source, Table) else []
    for name in (name for name in names if role_of(name) == "split"):
        assert isinstance(source, Table)
        cells = source.column(name)
        if splits := [cell for cell in dict.fromkeys(cells.tolist()) if is_split(str(cell))]:
            return Subset(source, cells == chosen_split(splits, split, file, "open"))
    raise DataError("it has no splits; leave split out, and divide it with fl.split", file)


def _labelled(arguments: Arguments) -> str | None:
    """The name of the field that has the classes, or None."""
    return first_label(arguments) or ("labels" if "labels" in arguments else None)


def _classes(file: str, arguments: Arguments) -> list[str]:
    if (name := _labelled(arguments)) is None:
        return []
    options = {key: arguments[key] for key in ("group_by", "header") if key in arguments}
    return classes_in(file, name, arguments[name], **options)
