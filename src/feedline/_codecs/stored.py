"""Pictures as a source gives them: file names, ranges of files, encoded bytes or arrays."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile  # noqa: F401 (or a worker imports it, perhaps during a fork)

from feedline import _checks
from feedline._data.ragged import spans
from feedline._runtime.files import is_remote
from feedline._runtime.ranges import FileNames, Ranges
from feedline._types import Bytes, Ints

# An array has the shape (height, width, channels).
Picture: TypeAlias = str | bytes | NDArray[Any]


@dataclass(frozen=True)
class Pictures:
    """The pictures of some samples, one after another.

    Attributes:
        ranges: where each picture's file is. Those of `arrays` are empty.
        arrays: the pictures that are in memory already, by their number.
        frames: for clips, each sample's number of pictures.
    """

    ranges: Ranges
    arrays: Mapping[int, NDArray[Any]]
    frames: Ints | None = None

    @classmethod
    def of(cls, samples: Sequence[Picture | list[Picture]]) -> "Pictures":
        """Gathers one picture for each sample, or a list of them for each."""
        frames = None
        items: Sequence[Any] = samples
        if any(isinstance(sample, list) for sample in samples):
            clips = [sample if isinstance(sample, list) else [sample] for sample in samples]
            frames = np.array(list(map(len, clips)), np.int64)
            items = [item for clip in clips for item in clip]
        names = FileNames(item if isinstance(item, str) else "" for item in items)
        arrays = {row: item for row, item in enumerate(items) if isinstance(item, np.ndarray)}
        in_memory = {row: item for row, item in enumerate(items) if isinstance(item, bytes)}
        ranges = Ranges.of_files(names, np.arange(len(names)))
        return cls(
            replace(ranges, in_memory=in_memory | dict.fromkeys(arrays, b"")), arrays, frames
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Pictures"]) -> "Pictures":
        arrays: dict[int, NDArray[Any]] = {}
        in_memory: dict[int, bytes | memoryview] = {}
        # A table of this batch's files alone: one of all files would hold every name a second time.
        named: list[tuple[str, Any]] = []
        files, before = [], 0
        for part in parts:
            ranges = part.ranges
            distinct, numbers = np.unique(ranges.files, return_inverse=True)
            files.append(numbers + len(named))
            named += [(ranges.names[file], ranges.names.stamp(file)) for file in distinct.tolist()]
            in_memory |= {before + row: data for row, data in ranges.in_memory.items()}
            arrays |= {before + row: array for row, array in part.arrays.items()}
            before += len(numbers)
        names, stamps = zip(*named, strict=True) if named else ((), ())
        joined = Ranges(
            FileNames(names, stamps=stamps),
            np.concatenate(files),
            np.concatenate([part.ranges.offsets for part in parts]),
            np.concatenate([part.ranges.lengths for part in parts]),
            in_memory,
        )
        if all(part.frames is None for part in parts):
            return cls(joined, arrays)
        return cls(joined, arrays, np.concatenate([part.counts for part in parts]))

    @property
    def counts(self) -> Ints:
        """Each sample's number of pictures."""
        return np.ones(len(self.ranges.files), np.int64) if self.frames is None else self.frames

    def take(self, rows: Ints) -> "Pictures":
        counts, ranges = self.counts, self.ranges
        chosen = spans((counts.cumsum() - counts)[rows], counts[rows])

        def moved(by_row: Mapping[int, Any]) -> dict[int, Any]:
            return {new: by_row[old] for new, old in enumerate(chosen.tolist()) if old in by_row}

        where = ranges.files[chosen], ranges.offsets[chosen], ranges.lengths[chosen]
        taken = Ranges(ranges.names, *where, moved(ranges.in_memory))
        return Pictures(taken, moved(self.arrays), None if self.frames is None else counts[rows])


def as_file(value: Any) -> str | bytes | None:
    """A picture's file name or bytes, or None for pixels. Buffers are copied."""
    if is_hugging_face(value):
        value = value["path"] if value["bytes"] is None else value["bytes"]
    if value is None:
        raise ValueError("it is missing")
    if isinstance(value, str | os.PathLike):
        path = os.fsdecode(value)
        if "\0" in path:
            raise ValueError("a file name cannot hold a NUL character")
        return path if is_remote(path) else str(_checks.path("image", path))
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if getattr(value, "ndim", None) == 1 and (array := np.asarray(value)).dtype == np.uint8:
        return array.tobytes()
    return None


def is_hugging_face(value: Any) -> bool:
    """Whether it is how Hugging Face's data sets store a picture that is not decoded."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def is_pillow(value: Any) -> bool:
    return isinstance(value, Image.Image)


def to_pillow(pixels: Bytes) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
