"""Decodes or transforms one image at a time, on the calling thread."""

import functools
import os
import random
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from feedline import _checks
from feedline._backends.cpu import CpuBackend
from feedline._codecs.options import MAX_PIXELS, Mode
from feedline._codecs.stored import Pictures, is_pillow
from feedline._data.frameworks import FrameworkName
from feedline._data.views import as_views
from feedline._engine.batches import BatchContext, BatchRows
from feedline._engine.executor import Executor
from feedline._engine.output import Layout, OutputFormat
from feedline._errors import BadSamples, DataError, Location, MissingFileError
from feedline._fields.image import MODES, Image
from feedline._fields.schema import Schema
from feedline._loader.caching import without_cache
from feedline._runtime.workers import Workers
from feedline._types import Bytes, PathLike
from feedline.transforms._base import Decode, Step
from feedline.transforms._recipe import Recipe

Encoded: TypeAlias = PathLike | bytes | bytearray | memoryview


def decode(
    image: Encoded,
    *,
    mode: Mode = "RGB",
    exif: bool = True,
    max_pixels: int = MAX_PIXELS,
    truncated: bool = False,
    background: int | Sequence[int] | None = None,
) -> Bytes:
    """Decodes a file, or its bytes, into a uint8 array of (height, width, channels).

    Args:
        image: a path, or the bytes of a file.
        mode: "RGB", "L" or "RGBA", as Pillow's `convert` makes them.
        exif: whether to turn the image upright by its orientation tag.
        max_pixels: an image that claims more is refused before memory is taken for it.
        truncated: whether to accept an image whose data ends early.
        background: a grey level or (red, green, blue), from 0 to 255, onto which an image with
            alpha is blended. Without it alpha is dropped, and a picture that is only in alpha
            refused.
    """
    options = Decode(mode, exif, max_pixels, truncated=truncated, background=background)
    return decode_with(options, image)


def decode_with(options: Decode, image: Encoded) -> Bytes:
    """Decodes as `decode` does, with the options in one object."""
    if not _is_encoded(image):
        raise TypeError(f"image must be a path or a file's bytes, not a {type(image).__name__}")
    try:
        return _decoder(options).decode({"image": [image]}, Workers())
    except BadSamples as bad:
        raise _error(image, bad) from None


@functools.lru_cache(16)
def _decoder(options: Decode) -> Executor:
    return Executor(Schema({"image": Image()}), Recipe([options]))


def apply(
    transforms: Step,
    image: Any,
    seed: int | None = None,
    *,
    layout: Layout = "NCHW",
    dtype: Any = None,
    framework: FrameworkName = "numpy",
) -> Any:
    """Transforms one image, exactly as a loader with this seed does the first of its first epoch.

    The result has no batch axis. With `Views` it is a tuple.

    Args:
        transforms: a transform, or a list of them.
        image: a path, a file's bytes, an array or a Pillow image.
        seed: decides the random transforms. Without it, each call takes one from Python's `random`.
        layout: "NCHW" puts the channels first, and "NHWC" last.
        dtype: uint8, float32, float16 or bfloat16. By default, what the transforms make.
        framework: "numpy", "torch" or "jax".
    """
    seed = random.getrandbits(64) if seed is None else seed
    recipe, kind = Recipe(without_cache(transforms)), Image()
    picture = kind._value(image)
    # An array keeps its channels.
    if isinstance(picture, np.ndarray) and not is_pillow(image) and not recipe.decode.background:
        kind = Image(mode=MODES[picture.shape[2] - 1])
    output = OutputFormat.parse(layout, dtype)
    executor = Executor(Schema({"image": kind}), recipe, output, CpuBackend(framework))
    rows, seed = BatchRows(*np.zeros((2, 1), np.int64)), _checks.integer("seed", seed, 0, 2**64 - 1)
    context = BatchContext(rows, seed, 0, Workers(), lambda index: Location("the image"))
    try:
        batch = executor.run({"image": Pictures.of([picture])}, context)["image"]
    except BadSamples as bad:
        raise _error(image, bad) from None
    if isinstance(batch, tuple):
        return as_views(recipe.phase_of(0).names, (view[0] for view in batch))
    return batch[0]


def _is_encoded(image: Any) -> bool:
    if isinstance(image, np.ndarray):
        return image.ndim == 1 and image.dtype == np.uint8
    return isinstance(image, str | os.PathLike | bytes | bytearray | memoryview)


def _error(image: Any, bad: BadSamples) -> DataError:
    if not isinstance(image, str | os.PathLike):
        return DataError(f"the image cannot be used: {bad.causes[0]}")
    exists = _checks.path("image", image).exists()
    return (DataError if exists else MissingFileError)(bad.causes[0], image)
