"""CIFAR-10 and CIFAR-100 in their binary version."""

import re
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._errors import DataError, Location
from feedline._runtime import files
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.image_files import LABELLED_IMAGES
from feedline._sources.patterns import expand_all
from feedline._sources.text import read_lines
from feedline._types import Ints, PathLike

_SHAPE = (3, 32, 32)
_PIXELS = 3 * 32 * 32
_NAMES = {"train": r"data_batch_\d+|train", "test": r"test_batch|test"}
_USE_BINARY = "use the binary version, cifar-10-binary.tar.gz or cifar-100-binary.tar.gz, unpacked"


class CIFAR(Source):
    """The images of CIFAR-10 or CIFAR-100, from the .bin files of the binary version.

    The Python version is made of pickles, which feedline never loads.

    Args:
        path: the unpacked folder, or some of its .bin files.
        split: "train" or "test". A folder that has both needs it.
        coarse: gives CIFAR-100's 20 superclasses as the labels.

    Attributes:
        classes: the name of each label, if the data set's list of them lies beside the files.
    """

    schema = LABELLED_IMAGES
    _in_memory = True

    def __init__(
        self,
        path: PathLike | Iterable[PathLike],
        split: Literal["train", "test"] | None = None,
        *,
        coarse: bool = False,
    ) -> None:
        self._files = _files_of(
            expand_all("path", path), _checks.choice("split", split, (None, *_NAMES))
        )
        parts = list(map(_records, self._files))
        for location, part in zip(self._files, parts, strict=True):
            if part.shape[1] != parts[0].shape[1]:
                raise DataError("CIFAR-10 and CIFAR-100 cannot be read as one", location)
        records = np.concatenate(parts)
        self._starts = np.cumsum([0, *map(len, parts)])
        has_two = records.shape[1] == _PIXELS + 2
        if _checks.boolean("coarse", coarse) and not has_two:
            raise DataError("it is CIFAR-10, which has no coarse labels", self._files[0])
        self._labels = read_only(records[:, int(has_two and not coarse)].astype(np.int64))
        self._images = records[:, -_PIXELS:].reshape(-1, *_SHAPE).transpose(0, 2, 3, 1).copy()
        names = f"{'coarse' if coarse else 'fine'}_label_names" if has_two else "batches.meta"
        listed = files.join(files.parent(self._files[0]), f"{names}.txt")
        self.classes = " ".join(read_lines(listed)).split() if files.offers(listed) else []

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        return f"<CIFAR: {len(self):,} images>"

    @property
    def labels(self) -> Any:
        return self._labels

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {"image": self._images[indices], "label": self._labels[indices]}

    def locate(self, index: int) -> Location:
        number = int(self._starts.searchsorted(index, side="right")) - 1
        return Location(self._files[number], index - int(self._starts[number]))


def is_cifar_name(name: str) -> bool:
    """Whether a file has a name that only CIFAR's binary version uses."""
    return bool(re.search(r"(^|/)((data_batch_\d+|test_batch)\.bin|fine_label_names\.txt)$", name))


def _files_of(locations: list[str], split: str | None) -> list[str]:
    folder = locations[0]
    if locations[1:] or not files.status(folder).is_folder:
        if split is not None:
            raise ValueError("split chooses among a folder's files, and path names files")
        return locations
    names = sorted(files.names_in(folder, depth=2))
    found = {
        own: [name for name in names if re.search(rf"(^|/)({pattern})\.bin$", name)]
        for own, pattern in _NAMES.items()
    }
    if split is None and all(found.values()):
        raise DataError('it holds both splits; pass split="train" or split="test"', folder)
    if not (chosen := found[split] if split else found["train"] or found["test"]):
        raise DataError(f"it has none of CIFAR's {split or '.bin'} files; {_USE_BINARY}", folder)
    if len(homes := sorted({name.rpartition("/")[0] for name in chosen})) > 1:
        raise DataError(f"it holds {' and '.join(homes)}; name one of them", folder)
    return [files.join(folder, name) for name in chosen]


def _records(location: str) -> NDArray[np.uint8]:
    """A row of bytes for each image in a file: its one or two labels, and its colour planes."""
    with files.reading(location) as file:
        data = np.frombuffer(file.read(), np.uint8)
    for limits in ([10], [20, 100]):
        width = len(limits) + _PIXELS
        records = data[: len(data) - len(data) % width].reshape(-1, width)
        if records.size == len(data) > 0 and (records[:, : len(limits)] < limits).all():
            return records
    raise DataError(
        f"its {len(data):,} bytes are not whole records of labels and {_PIXELS:,} pixels; "
        + _USE_BINARY,
        location,
    )
