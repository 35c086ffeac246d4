"""Recognises how a folder keeps its labels. A new layout is one more function in `_LAYOUTS`."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.folder_listing import neighbours
from feedline._sources.layouts.coco_exports import coco_exports
from feedline._sources.layouts.img2dataset import REPORT, img2dataset
from feedline._sources.layouts.label_studio import label_studio
from feedline._sources.layouts.mask_folders import mask_folders, names_content
from feedline._sources.layouts.table_exports import METADATA, metadata_exports, table_exports
from feedline._sources.layouts.tree import Export, Tree
from feedline._sources.layouts.voc import Voc
from feedline._sources.layouts.voc_layout import (
    CLASS_MAPS,
    VOC_FOLDERS,
    holds_voc,
    voc_root,
    voc_splits,
)
from feedline._sources.layouts.yolo import Yolo
from feedline._sources.layouts.yolo_layout import find_layout, holds_yolo, is_description
from feedline._sources.patterns import is_data_file
from feedline._sources.spelling import literal
from feedline._sources.splits import is_split

_NOTES = (".md", ".pdf", ".html", ".ipynb", ".py", ".sh", ".zip")
_MOST_EXPORTS = 64


def find_export(tree: Tree) -> Export | None:
    """The first layout that recognises the tree, or None. Raises DataError if it is ambiguous."""
    # Layouts look for a description or a colour table at the top, so that must be the real top.
    if not _has_own_files(tree):
        parts = [name for name in tree.folders if not _is_part_of_export(name)]
        if parts and len(tree.folders) == 1:
            return find_export(tree.below(parts[0]))
        if 1 < len(parts) <= _MOST_EXPORTS:
            _refuse_several(tree, parts)
    return next(filter(None, (layout(tree) for layout in _LAYOUTS)), None)


def _has_own_files(tree: Tree) -> bool:
    return any(is_data_file(name) and not name.lower().endswith(_NOTES) for name in tree.top)


def _is_part_of_export(folder: str) -> bool:
    return is_split(folder) or names_content(folder) or folder in VOC_FOLDERS


def _refuse_several(tree: Tree, folders: list[str]) -> None:
    """Raises DataError if several folders are exports, since their class numbers may differ."""
    exports = list(itertools.islice((n for n in folders if _is_export(tree.below(n))), 2))
    if len(exports) > 1:
        raise DataError(
            f"{' and '.join(exports)} are data sets of their own; open one, as in "
            f"fl.open({literal(tree.at(exports[0]))}), and join several with fl.Concat",
            tree.root,
        )


def _is_export(tree: Tree) -> bool:
    # Folders with just a label file beside each image are batches of one data set.
    if not tree.folders and len(tree.images + tree.ending(".txt", ".xml")) == len(tree.names):
        return False
    try:
        return find_export(tree) is not None
    except DataError:  # it is one, but needs a choice
        return True


def has_class_folders(folder: str) -> bool:
    """Whether a folder's top looks like class folders, so that it need not be listed twice."""
    others = [name for name in neighbours(folder) if not _is_part_of_export(name)]
    if len(others) < 2 or "JPEGImages" in neighbours(folder):
        return False
    names = files.names_in(folder)
    marks = (
        n in METADATA or REPORT.fullmatch(n) or is_description(files.join(folder, n)) for n in names
    )
    return not any(marks)


def _yolo(tree: Tree) -> Export | None:
    if not holds_yolo(tree):
        return None
    splits = find_layout(tree.root, tree).splits
    return {split: functools.partial(Yolo, tree.root, split) for split in splits}


def _voc(tree: Tree) -> Export | None:
    if not holds_voc(tree := voc_root(tree)):
        return None
    # CVAT's export of masks has no XML files.
    usual: dict[str, Any] = {}
    if CLASS_MAPS in tree.folders and not tree.ending(".xml"):
        usual["segmentation"] = True
    splits = itertools.chain(voc_splits(tree, with_maps=False), voc_splits(tree, with_maps=True))
    return {split: functools.partial(Voc, tree.root, split, **usual) for split in splits}


_LAYOUTS: tuple[Callable[[Tree], Export | None], ...] = (
    *(img2dataset, metadata_exports, label_studio, _yolo, coco_exports, _voc),
    *(mask_folders, table_exports),
)
