"""Chooses the source for a path."""

import functools
import os
import posixpath
from collections.abc import Callable, Iterable
from typing import Any

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.base import Source
from feedline._sources.class_names import ORDERS, in_order, is_numeral
from feedline._sources.folder_listing import neighbours
from feedline._sources.image_files import composed
from feedline._sources.image_folder import ImageFolder, NoImages
from feedline._sources.image_list import ImageList
from feedline._sources.layouts.exports import find_export, has_class_folders
from feedline._sources.layouts.table_exports import rows_of_split
from feedline._sources.layouts.tree import Export, Tree, is_image, split_of_file, stem_of
from feedline._sources.layouts.yolo import Yolo
from feedline._sources.layouts.yolo_layout import is_description
from feedline._sources.lmdb.finding import is_lmdb
from feedline._sources.lmdb.source import LMDB
from feedline._sources.numpy_folder import NumpyFolder, is_npy_name
from feedline._sources.opening_files import open_files, open_surveyed, surveyed
from feedline._sources.opening_media import (
    first_names,
    medium_of,
    open_media_files,
    open_media_folder,
)
from feedline._sources.patterns import expand_all, is_data_file, locate_all
from feedline._sources.records.recordio import is_rec_name
from feedline._sources.sharded.parquet import Parquet, is_parquet_name
from feedline._sources.sharded.parquet_partitions import partitioned_names
from feedline._sources.sharded.tfrecord import TFRECORD_NAME
from feedline._sources.sharded.webdataset import is_tar_name
from feedline._sources.splits import chosen_split, is_split, refuse_split_files, sibling_splits
from feedline._sources.tables.cifar import CIFAR, is_cifar_name
from feedline._types import PathLike

_CONTAINER_NAMES: dict[str, Callable[[str], object]] = {
    ".rec": is_rec_name,
    "tar": is_tar_name,
    "TFRecord": TFRECORD_NAME.search,
    "Parquet": is_parquet_name,
}


def open(
    path: PathLike | Iterable[PathLike], *, split: str | None = None, **options: Any
) -> Source:
    """The source for a file, a folder, a zip archive, a pattern or a list, chosen from the content.

    What could be read in two ways raises DataError, with the line that settles it.

    Args:
        split: which part of a data set to open, such as "train"; "val" also finds "valid". Classes
            are numbered across all splits.
        options: passed to that source, such as `label=` for CSV.
    """
    given = locate_all("path", path)
    locations = expand_all("path", given)
    is_one_name = isinstance(path, str | bytes | os.PathLike) and locations == given
    if is_lmdb(locations[0]):
        return LMDB(locations, split=split, **options)
    if len(locations) == 1 and files.status(locations[0]).is_folder:
        return _open_folder(locations[0], split, options)
    if len(locations) == 1 and is_description(locations[0]):
        return Yolo(locations[0], split, **options)
    if not is_one_name and all(map(is_image, locations)):
        return _one_split(ImageList(locations, **options), split, locations[0])
    if media := open_media_files(locations, **options):
        return _one_split(media, split, locations[0])
    if split is not None and len(locations) == 1 and (table := surveyed(locations[0], options)):
        return rows_of_split(open_surveyed(table, options), split, locations[0])
    if split is not None and len(splits := _by_split(locations)) > 1:
        locations, split = splits[chosen_split(splits, split, given[0], "open")], None
    return _one_split(open_files(locations, **options), split, locations[0])


def _one_split(source: Source, split: str | None, location: str) -> Source:
    return source if split is None else rows_of_split(source, split, location)


def _open_folder(folder: str, split: str | None, options: dict[str, Any]) -> Source:
    if any(map(is_cifar_name, files.names_in(folder))):
        options["split"] = split
        return CIFAR(folder, **options)
    refusal = None
    if split is None and (has_class_folders(folder) or _names_folders(folder, options)):
        try:
            return _open_plain_folder(folder, **options)
        except DataError as error:
            refusal = error
    tree = Tree(folder)
    export = find_export(tree) or _split_folders(tree) or _split_files(tree)
    if export is None and len(tree.folders) == 1 and not any(map(is_data_file, tree.top)):
        # An archive usually holds one folder, and that holds the data.
        inner = tree.below(tree.folders[0])
        if files.is_archived(folder) or find_export(inner) or _split_folders(inner):
            return _open_folder(inner.root, split, options)
    if export is None and refusal:
        raise refusal
    if export is None or list(export) == [""]:
        source = export[""](**options) if export else _open_plain_folder(folder, **options)
        return _one_split(source, split, folder)
    return export[chosen_split(export, split, folder, "open")](**options)


def _names_folders(folder: str, options: dict[str, Any]) -> bool:
    """Whether `classes` says that the folders are classes, whatever lies beside them."""
    classes, names = options.get("classes"), {*neighbours(folder), stem_of(folder.rstrip("/"))}
    return isinstance(classes, list | tuple) and not names.isdisjoint(classes)


def _split_folders(tree: Tree) -> Export | None:
    """A folder for each split. If they hold class folders, those of all splits are the classes."""
    splits = sibling_splits(tree.folders)
    if not splits or (len(splits) < len(tree.folders) and not all(map(is_split, splits))):
        return None
    inner = [tree.below(split) for split in splits]
    # Archives of one folder each unpack to train/train.
    inner = [t.below(s) if t.folders == [s] else t for t, s in zip(inner, splits, strict=True)]
    classes = {name.partition("/")[0] for each in inner for name in _samples(each) if "/" in name}

    def opened(own: Tree, **options: Any) -> Source:
        order = options.get("classes")
        is_open = order is None or (isinstance(order, str) and order in ORDERS)
        if len(classes) > 1 and is_open and any("/" in name for name in _samples(own)):
            names = sorted(set(map(composed, classes)))
            by_value = in_order(names, "numeric") if all(map(is_numeral, names)) else None
            if order == "numeric" and by_value:
                options["classes"] = by_value
            elif order == "text" or (order is None and by_value in (None, names)):
                options["classes"] = names
        return _open_plain_folder(own.root, **options)

    return {s: functools.partial(opened, own) for s, own in zip(splits, inner, strict=True)}


def _samples(tree: Tree) -> list[str]:
    """Its images, or its videos and sounds if those are more."""
    others = [name for name in tree.names if medium_of(name) in ("video", "audio")]
    return max(tree.images, others, key=len)


def _split_files(tree: Tree) -> Export | None:
    """Files named for their splits, such as data/train-0.parquet and data/test-0.parquet."""
    names = [name for name in tree.names if is_data_file(posixpath.basename(name))]
    shards = [name for name in names if any(fits(name) for fits in _CONTAINER_NAMES.values())]
    names = shards or [name for name in names if "/" not in name and split_of_file(name)]
    splits = _by_split(names)
    kinds = {(posixpath.dirname(name), posixpath.splitext(name)[1]) for name in names}
    is_alike = len({folder for folder, _ in kinds} if shards else kinds) == 1
    if len(splits) < 2 or "" in splits or tree.images or not is_alike:
        return None
    return {s: functools.partial(open_files, list(map(tree.at, of))) for s, of in splits.items()}


def _by_split(names: list[str]) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for name in names:
        splits.setdefault(split_of_file(posixpath.basename(name)), []).append(name)
    return splits


def _open_plain_folder(folder: str, **options: Any) -> Source:
    names, tests = first_names(folder), (*_CONTAINER_NAMES.values(), is_npy_name)
    if not any(any(map(fits, names)) for fits in tests) and (
        media := open_media_folder(folder, names, **options)
    ):
        return media
    if inside := _data_files(folder):
        return open_files(inside, **options)
    return _open_tree(folder, **options)


def _data_files(folder: str) -> list[str]:
    """Nothing for a folder of images or of partitions."""
    names = [name for name in files.names_in(folder) if is_data_file(name) and not is_image(name)]
    if not names:
        return []
    containers = {kind: list(filter(fits, names)) for kind, fits in _CONTAINER_NAMES.items()}
    containers["image"] = list(filter(is_image, below := files.names_in(folder, depth=3)))
    kinds = [kind for kind, found in containers.items() if found]
    if kinds == ["image"]:
        return []
    if len(kinds) > 1:
        raise DataError(f"it holds {' and '.join(kinds)} files; name the source to use", folder)
    if not kinds:
        if _has_partitions(folder) or any(map(medium_of, set(below) - set(names))):
            return []
        _refuse_nested_containers(folder)
        if len({name.partition(".")[2] for name in names}) > 1:
            raise DataError(f"it holds different files ({', '.join(names[:5])}); name one", folder)
    names = containers[kinds[0]] if kinds else names
    refuse_split_files(folder, names)
    return [files.join(folder, name) for name in names]


def _open_tree(folder: str, **options: Any) -> Source:
    """Images are tried first, so that a large folder of them is listed only once."""
    try:
        return ImageFolder(folder, **options)
    except (NoImages, TypeError):  # the options may be another source's
        if not _has_partitions(folder):
            _refuse_nested_containers(folder)
            names = files.names_in(folder, depth=3)
            if any(map(is_npy_name, names)) and not any(map(is_image, names)):
                return NumpyFolder(folder, **options)
            if media := open_media_folder(folder, names, **options):
                return media
            raise
    return Parquet(folder, **options)


def _has_partitions(folder: str) -> bool:
    return any(map(is_parquet_name, partitioned_names(folder)))


def _refuse_nested_containers(folder: str) -> None:
    """Which of the folders belong together is for the user to say."""
    for name in files.names_in(folder, depth=3):
        if "/" in name and any(fits(name) for fits in _CONTAINER_NAMES.values()):
            cause = f"its data lies further down, such as {name}; name that folder, or a pattern"
            raise DataError(cause, folder) from None
