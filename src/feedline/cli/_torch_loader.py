"""torch's DataLoader on the same files with the same recipe."""

import contextlib
import importlib
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from PIL import Image

from feedline import transforms as T
from feedline._interface.engine import WHOLE, Ranges
from feedline._interface.formats import to_pillow
from feedline._interface.support import Ints
from feedline.cli import _recipes
from feedline.cli._data import Data
from feedline.cli._sweep import Part, Sweep

_DTYPES = ("uint8", "float16", "bfloat16", "float32")


class NotComparable(Exception):
    """Carries the reason, in words for the user."""


class _Stored(NamedTuple):
    path: str
    offset: int
    length: int


class _Images:
    """A map-style data set. Its index is feedline's, and the rest is as in torchvision's own."""

    def __init__(self, items: list[Any], transform: Callable[[Any], Any]) -> None:
        self._items = items
        self._transform = transform

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        item = self._items[index]
        if isinstance(item, _Stored):
            with Path(item.path).open("rb") as file:
                file.seek(item.offset)
                item = Image.open(io.BytesIO(file.read(item.length))).convert("RGB")
        return self._transform(item), index


@contextlib.contextmanager
def built(
    data: Data, indices: Ints, transforms: str, batch_size: int, workers: int
) -> Iterator[Callable[[], Iterable[int]]]:
    """Gives a function that runs an epoch and yields each batch's size. Raises NotComparable."""
    if not data.has_images:
        raise NotComparable("torch has no reader for tables")
    if "boxes" in data.source.schema:
        raise NotComparable("only images with plain labels are compared")
    try:
        v2 = importlib.import_module("torchvision.transforms.v2")
    except ImportError:
        raise NotComparable("it needs: pip install torch torchvision") from None
    transform = _translated(transforms, v2)
    parts = Sweep(data.source, "Listing for torch").map(_items, indices)
    loaders = [
        sys.modules["torch"].utils.data.DataLoader(
            _Images([item for part in parts for item in part], transform),
            batch_size,
            shuffle=True,
            num_workers=workers,
            persistent_workers=True,
        )
    ]

    def epoch() -> Iterator[int]:
        try:
            yield from (len(images) for images, _ in loaders[0])
        except (RuntimeError, OSError, ValueError, TypeError) as error:
            raise NotComparable(f"it failed with {str(error).strip().splitlines()[-1]}") from None

    try:
        yield epoch
    finally:
        loaders.clear()  # which ends its workers


def _translated(transforms: str, v2: Any) -> Any:
    def to_floats() -> Any:
        return v2.Compose([v2.PILToTensor(), v2.ToDtype(sys.modules["torch"].float32, scale=True)])

    def normalize(mean: Any, std: Any, inplace: bool = False) -> Any:
        mean, std = np.atleast_1d(mean).tolist(), np.atleast_1d(std).tolist()
        return v2.Compose([to_floats(), v2.Normalize(mean, std, inplace=True)])

    names = {name: getattr(v2, name) for name in T.__all__ if hasattr(v2, name)}
    names |= {"IMAGENET_MEAN": T.IMAGENET_MEAN, "IMAGENET_STD": T.IMAGENET_STD}
    names |= {name: getattr(sys.modules["torch"], name) for name in _DTYPES}
    names |= {"Normalize": normalize, "ToTensor": to_floats}
    try:
        steps = _recipes.read(transforms, names)
    except typer.BadParameter:
        raise NotComparable("torchvision does not take these transforms") from None
    # The transforms may have been written as one list.
    steps = [v2.Compose(step) if isinstance(step, list) else step for step in steps]
    return v2.Compose([*steps, v2.PILToTensor()])


def _items(part: Part) -> list[Any]:
    ranges = part.stored["image"]
    if not isinstance(ranges, Ranges):
        return [to_pillow(np.asarray(pixels)) for pixels in part.stored_images()]
    if ranges.names.remote is not None or len(ranges.in_memory) == len(part.indices):
        raise NotComparable("torch has no reader for remote, compressed or Parquet files")
    places = zip(ranges.files, ranges.offsets.tolist(), ranges.lengths.tolist(), strict=True)
    return [
        _Stored(ranges.names[file], offset, -1 if length == WHOLE else length)
        for row, (file, offset, length) in enumerate(places)
        if row not in ranges.in_memory
    ]
