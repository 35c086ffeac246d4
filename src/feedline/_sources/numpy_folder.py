"""A folder of .npy files with a subfolder for each class."""

from typing import Any

from feedline._codecs import npy
from feedline._fields.kind import each_row
from feedline._fields.schema import Schema
from feedline._fields.values import Label, Value
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.folder_listing import Medium
from feedline._sources.image_files import ImageFiles
from feedline._sources.image_folder import ImageFolder
from feedline._sources.stored_values import stored_pictures
from feedline._sources.tables.as_images import AsImages
from feedline._types import Ints


class NumpyFiles(ImageFiles):
    """A source with one .npy file and one label for each sample."""

    schema = Schema({"data": Value(), "label": Label()})

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        stored = stored_pictures(Ranges.of_files(self._names, indices), workers)
        return {"data": each_row("data", npy.view, stored), "label": self._labels[indices]}

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        if not images:
            return self
        (first,) = self._example()["data"]
        return AsImages(self, first.shape, first.dtype)


class NumpyFolder(NumpyFiles, ImageFolder):
    """The arrays in `root/<class>/*.npy`, labelled as by ImageFolder. It unpacks as `data, label`.

    Arrays of uint8 can take the image transforms. Declare others with `fl.Typed`, as a Raster or a
    Mask. Pickled objects are never loaded.

    Args:
        root: a local folder, a zip archive or a URL.
        classes: the names in label order, or "numeric" or "text", as for ImageFolder.
        skip_other_classes: leave out folders that `classes` does not name.
    """

    _medium = Medium("array", (".npy",), "fl.NumpyFolder", "data=fl.Value({})")


def is_npy_name(name: str) -> bool:
    """Whether a file is named like a NumPy array."""
    return name.lower().endswith(".npy")
