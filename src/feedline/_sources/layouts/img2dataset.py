"""The output of img2dataset: numbered shards, each with a Parquet report of its downloads."""

import functools
import re
from typing import Any

import numpy as np

from feedline import _checks
from feedline._fields.image import Image
from feedline._fields.values import Text
from feedline._runtime import files
from feedline._sources.base import Source
from feedline._sources.combining.subset import Subset
from feedline._sources.layouts.matched_files import Files
from feedline._sources.layouts.tree import Export, Tree
from feedline._sources.sharded.parquet import Parquet
from feedline._sources.sharded.tfrecord import TFRecord
from feedline._sources.sharded.webdataset import WebDataset

REPORT = re.compile(r"(?:.*/)?(\d+)\.parquet")

_ENCODINGS = ("jpg", "png", "webp")


def img2dataset(tree: Tree) -> Export | None:
    """The export for tar shards, TFRecord shards or plain files beside the reports, or None.

    Where the reports themselves hold the images, `open_parquet` reads them.
    """
    numbers = [found[1] for found in map(REPORT.fullmatch, tree.top) if found]
    for extension, source in ((".tar", WebDataset), (".tfrecord", TFRecord)):
        if any(number + extension in tree for number in numbers):
            shards = [tree.at(name) for name in tree.top if name.endswith(extension)]
            return {"": functools.partial(source, shards)}
    if tree.images and set(numbers) & set(tree.folders):
        fields: dict[str, Any] = {
            "image": Image(f"{{shard}}/{{key}}.{tree.images[0].rpartition('.')[2]}")
        }
        if tree.ending(".txt"):
            fields["text"] = Text("{shard}/{key}.txt")
        return {"": functools.partial(Files, tree.root, **fields)}
    return None


def open_parquet(locations: list[str], **options: Any) -> Source:
    """Opens Parquet files. Of img2dataset's, it leaves out the rows of failed downloads."""
    if not all(map(REPORT.fullmatch, locations)):
        return Parquet(locations, **options)
    names = _read(locations[0], None)
    images = [name for name in _ENCODINGS if name in names]
    if not (images and {"key", "status"} <= set(names)):
        return Parquet(locations, **options)
    fields = {"image": images[0]} | ({"text": "caption"} if "caption" in names else {})
    options.setdefault("fields", fields)
    whole = Parquet(locations, **options)
    return Subset(whole, np.concatenate([_read(file, "status") == "success" for file in locations]))


def _read(location: str, column: str | None) -> Any:
    """One column of a Parquet file, or with None the names of all columns."""
    parquet = _checks.import_extra("pyarrow.parquet", "parquet")
    with files.reading(location) as file:
        opened = parquet.ParquetFile(getattr(file, "raw", file))
        return opened.schema_arrow.names if column is None else opened.read([column])[0].to_numpy()
