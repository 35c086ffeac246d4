"""Lets a source's arrays go through the image transforms."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline._fields.image import MODES, Image
from feedline._fields.inference import infer_schema
from feedline._plan.ops import MAX_CHANNELS
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.wrapper import Wrapper
from feedline._types import Ints


class AsImages(Wrapper):
    """A source whose first field holds uint8 images, with that field as "image".

    Args:
        shape: that of one image. Where both ends could be the channels, the last is.
    """

    def __init__(self, source: Source, shape: tuple[int, ...], dtype: Any) -> None:
        super().__init__(source)
        self._stored_name, *others = source.schema
        ends = [side for side in shape[::-2] if side <= MAX_CHANNELS] if shape[2:] else [1]
        if dtype != np.uint8 or len(shape) not in (2, 3) or not all(shape) or not ends:
            raise ValueError(
                f"transforms need uint8 images of shape HW, HWC or CHW with at most {MAX_CHANNELS} "
                f"channels, but {source!r} has {dtype} samples of shape {tuple(shape)}; declare "
                f'other pictures, as in fl.Typed(source, image=fl.Raster("{self._stored_name}"))'
            )
        image = Image(mode=MODES[ends[0] - 1])
        names = dict.fromkeys(["image", *others])
        self.schema = infer_schema(names, {"image": image}, others=source.schema)

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        columns = self._inner.read(indices, workers)
        return {"image": columns.pop(self._stored_name), **columns}

    def _adapted(self, images: bool = False, ragged: bool = False) -> Source:
        return self

    def _origins(self) -> dict[str, tuple[str | int, ...]]:
        return {"image": (self._stored_name,)}

    def _identity(self) -> Iterator[Any]:
        return Source._identity(self)

    def _digest(self, index: int) -> str:
        return Source._digest(self, index)
