"""Chooses the source for files, from the content of the first."""

import functools
import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.base import Source
from feedline._sources.formats import Format, format_of
from feedline._sources.image_list import ImageList
from feedline._sources.layouts.coco_exports import open_coco
from feedline._sources.layouts.detection_records import (
    DetectionRecords,
    first_record,
    is_for_detection,
)
from feedline._sources.layouts.img2dataset import open_parquet
from feedline._sources.layouts.label_studio import is_tasks, open_tasks
from feedline._sources.layouts.table_exports import is_metadata, open_table
from feedline._sources.layouts.table_meaning import declaration, has_objects, metadata_declaration
from feedline._sources.layouts.table_survey import Survey, survey
from feedline._sources.records.recordio import RecordIO
from feedline._sources.sharded.tfrecord import TFRecord
from feedline._sources.sharded.webdataset import WebDataset
from feedline._sources.spelling import literal
from feedline._sources.tables.cifar import CIFAR, is_cifar_name
from feedline._sources.tables.csv import CSV
from feedline._sources.tables.libsvm import LibSVM
from feedline._sources.tables.mnist import MNIST
from feedline._sources.tables.tensors import TensorDataset


def open_files(locations: list[str], **options: Any) -> Source:
    if all(map(is_cifar_name, locations)):
        return CIFAR(locations, **options)
    # Writers of shards leave some empty.
    first = next((at for at in locations if files.status(at).size), locations[0])
    if files.is_archived(first) and files.status(first).is_folder:
        raise DataError(f"an archive is opened on its own, as in fl.open({literal(first)})", first)
    format_ = format_of(first)
    if len(locations) == 1 and is_metadata(first):
        return open_table(first, functools.partial(metadata_declaration, first), **options)
    if format_ == "csv" and len(locations) == 1 and _may_name_images(options):
        if table := surveyed(first, options):
            return open_surveyed(table, options)
        if "root" in options:
            cause = "none of its columns names images in `root`; declare them with fl.Table"
            raise DataError(cause, first)
    if format_ in _OF_SEVERAL_FILES:
        return _OF_SEVERAL_FILES[format_](locations, **options)
    if len(locations) > 1:
        remedy = ", or use fl.NumpyFolder if each is a sample" * (format_ == "npy")
        raise DataError(
            f"files of this format are opened one at a time; name just one{remedy}", first
        )
    return _OF_ONE_FILE[format_](first, **options)


def _may_name_images(options: dict[str, Any]) -> bool:
    """With an option of fl.CSV, a table is one of numbers, whatever lies beside it."""
    return not options or not options.keys().isdisjoint(["root", "box_format"])


def surveyed(location: str, options: dict[str, Any]) -> Survey | None:
    root = options.get("root")
    if root is None and files.is_url(location):  # each look for a file would be a request
        return None
    return survey(location, None if root is None else files.locate("root", root))


def open_surveyed(table: Survey, options: dict[str, Any]) -> Source:
    return open_table(table.file, functools.partial(declaration, table), **options)


def _open_list(location: str, **options: Any) -> Source:
    """Finds the folder of the images, and tells a table of objects from a list of labels."""
    if table := surveyed(location, options):
        if "box_format" in options or ("label" not in options and has_objects(table)):
            return open_surveyed(table, options)
        if table.folder:
            options["root"] = files.join(table.root, table.folder)
    return ImageList(location, **options)


def _open_json(location: str, **options: Any) -> Source:
    if is_tasks(location):
        return open_tasks(location, **options)
    line = f'fl.Table({literal(location)}, image=fl.Image("file"), label=fl.Label("label"))'
    cause = f"it is JSON, but not COCO's annotations; if it has rows, name their keys, as in {line}"
    raise DataError(cause, location)


def _open_records(locations: list[str], **options: Any) -> Source:
    first = next(at for at in locations if files.status(at).size)
    if "fields" not in options and is_for_detection(first_record(first), first):
        return DetectionRecords(locations, **options)
    return TFRecord(locations, **options)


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


_OF_SEVERAL_FILES: dict[Format, Callable[..., Source]] = {
    "recordio": RecordIO,
    "parquet": open_parquet,
    "tar": WebDataset,
    "tfrecord": _open_records,
    "libsvm": LibSVM,
    "csv": CSV,
}
_OF_ONE_FILE: dict[Format, Callable[..., Source]] = {
    "npy": _open_npy,
    "idx": _open_idx,
    "coco": open_coco,
    "json": _open_json,
    "list": _open_list,
}
