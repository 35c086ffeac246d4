"""Arrays in the idx format, in which MNIST and its relatives are published."""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._errors import BadSamples, DataError, Location
from feedline._fields.schema import Schema
from feedline._fields.values import Label, Value
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.labels import typed_labels
from feedline._sources.tables.as_images import AsImages
from feedline._sources.tables.plain_file import MEMORY_LIMIT, PlainFile
from feedline._sources.tables.unpacked import Copies
from feedline._types import Ints, PathLike

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_AXES = 31


class IdxFile:
    """The array in one idx file, which is held in memory unless it is large.

    A file has two zero bytes, the type, the rank, each axis's length and the values, all
    big-endian.
    """

    def __init__(self, file: PlainFile) -> None:
        self.file, location = file, file.origin
        start = file.read(0, 4 + 4 * _MOST_AXES)
        if (
            len(start) < 4
            or any(start[:2])
            or start[2] not in _TYPES
            or not 0 < start[3] <= _MOST_AXES
        ):
            found = f"it starts with {start[:8]!r}" if start else "it is empty"
            raise DataError(f"it is not an idx file: {found}", location)
        self._header = 4 + 4 * start[3]
        if len(start) < self._header:
            raise DataError(f"it is cut at byte {len(start)}, inside its header", location)
        self.shape: tuple[int, ...] = struct.unpack_from(f">{start[3]}I", start, 4)
        self._stored = np.dtype(_TYPES[start[2]])
        self.dtype = self._stored.newbyteorder("=")
        self._row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        self._require_size()
        self.array = self.whole() if file.content or file.size <= MEMORY_LIMIT else None

    def __reduce__(self) -> tuple[type["IdxFile"], tuple[Any, ...]]:
        return IdxFile, (self.file,)

    def whole(self) -> NDArray[Any]:
        """Reads the whole array."""
        content = self.file.content or self.file.read(0, self.file.size)
        return self._native(np.frombuffer(content, np.uint8, offset=self._header))

    def take(self, indices: Ints, workers: Workers) -> NDArray[Any]:
        """Reads some entries along the first axis. Raises BadSamples."""
        if self.array is not None:
            return self.array.take(indices, axis=0)
        names = FileNames([self.file.location], stamps=[self.file.plain_stamp])
        lengths = np.full(len(indices), self._row_bytes)
        offsets = self._header + indices * self._row_bytes
        fetched = Fetched(Ranges(names, np.zeros_like(indices), offsets, lengths), workers)
        if causes := fetched.failures():
            raise BadSamples(causes)
        return self._native(fetched.concatenated())

    def _native(self, content: NDArray[np.uint8]) -> NDArray[Any]:
        return (
            content.view(self._stored).astype(self.dtype, copy=False).reshape(-1, *self.shape[1:])
        )

    def _require_size(self) -> None:
        size, expected = self.file.size, self._header + self.shape[0] * self._row_bytes
        promise = f"its header promises {self.dtype} of shape {self.shape}"
        if not all(self.shape):
            raise DataError(f"it holds no values: {promise}", self.file.origin)
        if size < expected:
            cause = f"it is cut here, at byte {size:,} of {expected:,}: {promise}"
            record = (size - self._header) // self._row_bytes
            raise DataError(f"{cause}; download it again", self.file.origin, record)
        if size > expected:
            raise DataError(f"it goes on past byte {expected:,}, but {promise}", self.file.origin)


class MNIST(Source):
    """Images and labels in idx files of any type, plain or compressed.

    Without transforms, images keep the file's shape and type, such as uint8 (28, 28). With
    transforms, which need uint8, they get a channel axis like any other image.

    Args:
        images: the idx file of the images.
        labels: without them, a sample unpacks as `(image,)`.
        cache_dir: where large compressed files are unpacked. False keeps none.
    """

    schema = Schema({"image": Value(), "label": Label()})

    def __init__(
        self, images: PathLike, labels: PathLike | None = None, *, cache_dir: CacheDir = None
    ) -> None:
        copies = Copies(cache_folder(cache_dir))
        self._images = IdxFile(PlainFile(files.locate("images", images), copies))
        self._in_memory = self._images.array is not None
        self._labels = None
        if labels is None:
            self.schema = Schema({"image": Value()})
            return
        found = IdxFile(PlainFile(files.locate("labels", labels), copies))
        if len(found.shape) > len(self._images.shape):
            raise DataError(
                f"it has the shape {found.shape}, and the images {self._images.shape}; pass the "
                "images first and the labels second",
                found.file.origin,
            )
        if found.shape[0] != len(self):
            cause = f"it has {found.shape[0]:,} labels, but {self._images.file.origin} has"
            raise DataError(f"{cause} {len(self):,} images", found.file.origin)
        self._labels = read_only(
            typed_labels(found.whole() if found.array is None else found.array)
        )

    def __len__(self) -> int:
        return self._images.shape[0]

    def __repr__(self) -> str:
        return (
            f"<MNIST: {len(self):,} images of {self._images.dtype}{list(self._images.shape[1:])}>"
        )

    @property
    def labels(self) -> NDArray[Any] | None:
        return self._labels

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        fields = {"image": self._images.take(indices, workers)}
        if self._labels is not None:
            fields["label"] = self._labels[indices]
        return fields

    def locate(self, index: int) -> Location:
        return Location(self._images.file.origin, index)

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        return AsImages(self, self._images.shape[1:], self._images.dtype) if images else self
