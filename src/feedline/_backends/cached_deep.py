"""A 16-bit or float image whose decoded pixels are taken from a store if it has them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from feedline._codecs.images import EncodedImages
from feedline._codecs.pillow import PillowImage
from feedline._runtime.picture_store import PictureStore


class CachedDeepImage:
    """Stands in for one of `images.others`, and caches its decoded pixels.

    Only the rest of the recipe shows whether its ops will run on floats or on 8 bits, so it is the
    decoded pixels that are kept, in whichever form is asked for.
    """

    truncated = False

    def __init__(
        self, images: EncodedImages, row: int, settings: bytes, store: PictureStore
    ) -> None:
        self._data, self._options = images.fetched.blobs[row], images.options
        self.deep, self.orientation = images.others[row].deep, images.others[row].orientation
        self._shape = int(images.heights[row]), int(images.widths[row]), images.channels
        self._settings, self._store = settings, store

    def deep_pixels(self) -> NDArray[Any] | None:
        pixels: NDArray[Any] | None = self._pixels(PillowImage.deep_pixels, ("uint16", "float32"))
        return pixels

    def pixels(self) -> Any:
        return self._pixels(PillowImage.pixels, ("uint8",))

    padded_pixels = pixels

    def _pixels(self, decode: Callable[[PillowImage], Any], dtypes: tuple[str, ...]) -> Any:
        digest = xxhash.xxh3_128_digest(self._data) + self._settings
        keys = {dtype: xxhash.xxh3_128_digest(digest + dtype.encode()) for dtype in dtypes}
        for dtype, key in keys.items():
            if self._store.read(key, pixels := np.empty(self._shape, dtype), 0, len(pixels)):
                return pixels
        made = decode(image := PillowImage(self._data, self._options))
        self.truncated = image.truncated
        if made is not None and made.shape == self._shape and made.dtype.name in keys:
            self._store.write(keys[made.dtype.name], np.ascontiguousarray(made))
        return made
