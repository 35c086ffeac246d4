"""One image at a time, on the calling thread."""

import os
import random
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from feedline import _checks
from feedline._backends.cpu import decode_one
from feedline._codecs.images import HeaderReader, RawImages
from feedline._codecs.options import MAX_PIXELS, DecodeOptions, Mode
from feedline._containers.frameworks import FrameworkName
from feedline._containers.views import as_views
from feedline._errors import BadSamples, DataError, MissingFileError
from feedline._loader.delivery import Delivery, Layout
from feedline._loader.functions import as_pixels
from feedline._loader.job import Job
from feedline._loader.renderer import Renderer
from feedline._plan.draws import Draws
from feedline._runtime.buffers import BufferPool
from feedline._runtime.ranges import FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples
from feedline._sources.pictures import Pictures, as_picture, is_pillow
from feedline._types import Bytes, PathLike
from feedline.transforms._base import Step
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

    The options are those of `transforms.Decode`.
    """
    options = DecodeOptions(mode, exif, max_pixels, truncated=truncated, background=background)
    headers = HeaderReader(options)
    try:
        return decode_one(Samples(_ranges(image), {}).open_images(headers, Workers()))
    except BadSamples as bad:
        raise _error(image, bad) from None


def apply(
    transforms: Step,
    image: Any,
    seed: int | None = None,
    *,
    layout: Layout = "NCHW",
    dtype: Any = None,
    framework: FrameworkName = "numpy",
) -> Any:
    """One image exactly as a loader with this seed makes the first of its first epoch.

    `image` is a path, a file's bytes, a uint8 HWC array or a Pillow image. The result has no batch
    axis; with `Views` it is a tuple. Without a seed, each call takes one from Python's `random`.
    """
    seed = random.getrandbits(64) if seed is None else seed
    recipe = Recipe(transforms)
    renderer = Renderer(recipe, Delivery(framework, layout, dtype, ragged=False), BufferPool())
    draws = Draws.for_positions(_checks.integer("seed", seed, 0, 2**64 - 1), 0, np.arange(1))
    images: Ranges | Pictures | RawImages
    if _is_encoded(image):
        images = _ranges(image)
    elif is_pillow(image) or recipe.decode.background is not None:
        images = Pictures([as_picture(image)])
    else:
        images = RawImages.pack([as_pixels(image)])
    job = Job(draws, 0, Workers(), lambda row: "the image")
    try:
        batch = renderer.run(Samples(images, {}), job)["image"]
    except BadSamples as bad:
        raise _error(image, bad) from None
    if isinstance(batch, tuple):
        return as_views(recipe.phase_of(0).names, (view[0] for view in batch))
    return batch[0]


def _is_encoded(image: Any) -> bool:
    if isinstance(image, np.ndarray):
        return image.ndim == 1 and image.dtype == np.uint8
    return isinstance(image, str | os.PathLike | bytes | bytearray | memoryview)


def _ranges(image: Encoded) -> Ranges:
    if not _is_encoded(image):
        raise TypeError(f"image must be a path or a file's bytes, not a {type(image).__name__}")
    if isinstance(image, str | os.PathLike):
        return Ranges.of_files(FileNames([str(_checks.path("image", image))]), np.arange(1))
    return Ranges.of_bytes([bytes(image)])


def _error(image: Any, bad: BadSamples) -> DataError:
    if not isinstance(image, str | os.PathLike):
        return DataError(f"the image cannot be used: {bad.causes[0]}")
    exists = _checks.path("image", image).exists()
    return (DataError if exists else MissingFileError)(bad.causes[0], image)
