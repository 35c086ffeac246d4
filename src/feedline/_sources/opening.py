"""Chooses the source for a path."""

import io
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.annotated.coco import Coco
from feedline._sources.base import Source
from feedline._sources.formats import Format, format_of
from feedline._sources.image_files import IMAGE_EXTENSIONS
from feedline._sources.image_folder import ImageFolder
from feedline._sources.image_list import ImageList
from feedline._sources.patterns import expand, locate_all
from feedline._sources.records.recordio import RecordIO
from feedline._sources.sharded.parquet import PARQUET_SUFFIXES, Parquet
from feedline._sources.sharded.tfrecord import TFRECORD_NAME, TFRecord
from feedline._sources.sharded.webdataset import TAR_SUFFIXES, WebDataset
from feedline._sources.tables.csv import CSV
from feedline._sources.tables.libsvm import LibSVM
from feedline._sources.tables.mnist import MNIST
from feedline._sources.tables.tensors import TensorDataset
from feedline._types import PathLike


def open(path: PathLike | Iterable[PathLike], **options: Any) -> Source:
    """The source for a file, a folder, a pattern or a list of files, chosen from the content.

    Args:
        options: passed to that source, such as `label=` for CSV.
    """
    locations = [found for given in locate_all("path", path) for found in expand(given)]
    if len(locations) == 1 and files.status(locations[0]).is_folder:
        if not (inside := _data_files(locations[0])):
            return ImageFolder(locations[0], **options)
        locations = inside
    if len(locations) > 1 and all(map(_is_image, locations)):
        return ImageList(locations, **options)
    # Writers of shards leave some empty.
    first = next((at for at in locations if files.status(at).size), locations[0])
    format_ = format_of(first)
    if format_ in _OF_SEVERAL_FILES:
        return _OF_SEVERAL_FILES[format_](locations, **options)
    if len(locations) > 1:
        raise DataError("files of this format are opened one at a time; name just one", first)
    return _OF_ONE_FILE[format_](first, **options)


def _data_files(folder: str) -> list[str]:
    """Nothing for a folder of images."""
    names = [name for name in files.names_in(folder) if name[0] != "_" and not _is_image(name)]
    if not names:
        return []
    containers = {
        ".rec": [name for name in names if name.endswith(".rec")],
        "tar": [name for name in names if name.endswith(TAR_SUFFIXES)],
        "TFRecord": [name for name in names if TFRECORD_NAME.search(name)],
        "Parquet": [name for name in names if name.endswith(PARQUET_SUFFIXES)],
        "image": list(filter(_is_image, files.names_in(folder, depth=3))),
    }
    kinds = [kind for kind, found in containers.items() if found]
    if kinds == ["image"]:
        return []
    if len(kinds) > 1:
        raise DataError(f"it holds {' and '.join(kinds)} files; name the source to use", folder)
    if not kinds and len({name.partition(".")[2] for name in names}) > 1:
        raise DataError(f"it holds different files ({', '.join(names[:5])}); name one", folder)
    return [files.join(folder, name) for name in (containers[kinds[0]] if kinds else names)]


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_EXTENSIONS)


def _open_npy(location: str) -> Source:
    try:
        if not files.is_remote(location):
            return TensorDataset(np.load(location, mmap_mode="r", allow_pickle=False))
        with files.reading(location) as file:
            return TensorDataset(np.load(io.BytesIO(file.read()), allow_pickle=False))
    except DataError:
        raise
    except ValueError as error:
        raise DataError(f"it is not a whole .npy file of numbers: {error}", location) from error


def _open_idx(location: str, **options: Any) -> Source:
    """Finds the labels by MNIST's way of naming them."""
    labels = re.sub(r"images([-.])idx3(?=[^/]*$)", r"labels\1idx1", location)
    if "labels" not in options and labels != location and files.exists(labels):
        options["labels"] = labels
    return MNIST(location, **options)


def _open_coco(location: str, images: PathLike | None = None, **options: Any) -> Source:
    """Finds `val2017` from `annotations/instances_val2017.json`, or images beside the file."""
    if images is None:
        folder = files.parent(location)
        above, split = files.parent(folder[:-1]), re.sub(r".*[_/]|\.json$", "", location)
        usual = [above + split, f"{above}images/{split}", folder + split, f"{folder}images", folder]
        holding = (
            at for at in usual if files.exists(at) and any(map(_is_image, files.names_in(at)))
        )
        if (images := next(holding, None)) is None:
            raise DataError("its images are in none of the usual places; pass images=", location)
    return Coco(images, location, **options)


_OF_SEVERAL_FILES: dict[Format, Callable[..., Source]] = {
    "recordio": RecordIO,
    "parquet": Parquet,
    "tar": WebDataset,
    "tfrecord": TFRecord,
    "libsvm": LibSVM,
    "csv": CSV,
}
_OF_ONE_FILE: dict[Format, Callable[..., Source]] = {
    "npy": _open_npy,
    "idx": _open_idx,
    "coco": _open_coco,
    "list": ImageList,
}
