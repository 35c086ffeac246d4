"""Chooses the source for a path."""

import io
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.annotated.coco import Coco
from feedline._sources.base import Source
from feedline._sources.formats import Format, format_of
from feedline._sources.image_folder import ImageFolder, NoImages
from feedline._sources.image_list import ImageList
from feedline._sources.numpy_folder import NumpyFolder, is_npy_name
from feedline._sources.patterns import expand_all, is_data_file, locate_all
from feedline._sources.records.recordio import RecordIO, is_rec_name
from feedline._sources.sharded.parquet import Parquet, is_parquet_name
from feedline._sources.sharded.parquet_partitions import partitioned_names
from feedline._sources.sharded.tfrecord import TFRECORD_NAME, TFRecord
from feedline._sources.sharded.webdataset import WebDataset, is_tar_name
from feedline._sources.splits import refuse_split_files
from feedline._sources.tables.cifar import CIFAR, is_cifar_name
from feedline._sources.tables.csv import CSV
from feedline._sources.tables.libsvm import LibSVM
from feedline._sources.tables.mnist import MNIST
from feedline._sources.tables.tensors import TensorDataset
from feedline._types import PathLike

_CONTAINER_NAMES: dict[str, Callable[[str], object]] = {
    ".rec": is_rec_name,
    "tar": is_tar_name,
    "TFRecord": TFRECORD_NAME.search,
    "Parquet": is_parquet_name,
}


def open(path: PathLike | Iterable[PathLike], **options: Any) -> Source:
    """The source for a file, a folder, a pattern or a list of files, chosen from the content.

    Args:
        options: passed to that source, such as `label=` for CSV.
    """
    given = locate_all("path", path)
    locations = expand_all("path", given)
    is_one_name = isinstance(path, str | bytes | os.PathLike) and locations == given
    if len(locations) == 1 and files.status(locations[0]).is_folder:
        if any(map(is_cifar_name, files.names_in(locations[0]))):
            return CIFAR(locations[0], **options)
        if not (inside := _data_files(locations[0])):
            return _open_tree(locations[0], **options)
        locations = inside
    elif not is_one_name and all(map(_is_image, locations)):
        return ImageList(locations, **options)
    elif all(map(is_cifar_name, locations)):
        return CIFAR(locations, **options)
    # Writers of shards leave some empty.
    first = next((at for at in locations if files.status(at).size), locations[0])
    format_ = format_of(first)
    if format_ in _OF_SEVERAL_FILES:
        return _OF_SEVERAL_FILES[format_](locations, **options)
    if len(locations) > 1:
        remedy = ", or use fl.NumpyFolder if each is a sample" * (format_ == "npy")
        raise DataError(
            f"files of this format are opened one at a time; name just one{remedy}", first
        )
    return _OF_ONE_FILE[format_](first, **options)


def _data_files(folder: str) -> list[str]:
    """Nothing for a folder of images or of partitions."""
    names = [name for name in files.names_in(folder) if is_data_file(name) and not _is_image(name)]
    if not names:
        return []
    containers = {kind: list(filter(fits, names)) for kind, fits in _CONTAINER_NAMES.items()}
    containers["image"] = list(filter(_is_image, files.names_in(folder, depth=3)))
    kinds = [kind for kind, found in containers.items() if found]
    if kinds == ["image"]:
        return []
    if len(kinds) > 1:
        raise DataError(f"it holds {' and '.join(kinds)} files; name the source to use", folder)
    if not kinds:
        if _has_partitions(folder):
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
            if any(map(is_npy_name, names)) and not any(map(_is_image, names)):
                return NumpyFolder(folder, **options)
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


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_EXTENSIONS)


def _open_npy(location: str, **options: Any) -> Source:
    try:
        if files.is_remote(location):
            with files.reading(location) as file:
                array = np.load(io.BytesIO(file.read()), allow_pickle=False)
        else:
            array = np.load(location, mmap_mode="r", allow_pickle=False)
    except DataError:
        raise
    except ValueError as error:
        raise DataError(f"it is not a whole .npy file of numbers: {error}", location) from error
    return TensorDataset(array, **options)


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
        above = files.parent(folder[:-1])
        split = re.sub(r".*[_/]|\.json$", "", files.without_query(location))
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
