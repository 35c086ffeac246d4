"""Fetches the pictures of a source's column without decoding them."""

from typing import Any

from numpy.typing import NDArray

from feedline._codecs.images import RawImages
from feedline._codecs.stored import Pictures
from feedline._errors import BadSamples
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.workers import Workers


def stored_pictures(
    column: Ranges | Pictures | RawImages, workers: Workers
) -> list[bytes | NDArray[Any]]:
    """Each picture's bytes, or its HWC array where it has no file. Raises BadSamples."""
    if isinstance(column, RawImages):
        return list(column.arrays())
    ranges, arrays = (column, {}) if isinstance(column, Ranges) else (column.ranges, column.arrays)
    fetched = Fetched(ranges, workers)
    if causes := fetched.failures():
        raise BadSamples(causes)
    return [
        arrays[row] if row in arrays else fetched.blobs[row] for row in range(len(ranges.files))
    ]
