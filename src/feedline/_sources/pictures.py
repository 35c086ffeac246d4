"""Images that come from the user's code: file names, encoded bytes or pixels."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageFile  # noqa: F401 (or a worker imports it, perhaps during a fork)

from feedline import _checks
from feedline._codecs import modes
from feedline._codecs.images import RawImages
from feedline._codecs.options import MAX_PIXELS, DecodeOptions, result_or_cause
from feedline._codecs.private_pillow import pillow
from feedline._errors import BadSamples
from feedline._runtime.files import is_remote
from feedline._runtime.ranges import FileNames, Ranges
from feedline._types import Bytes

Picture: TypeAlias = str | bytes | Bytes

_MOST_CHANNELS = 4


@dataclass(frozen=True)
class Pictures:
    """Pixels take on the mode that the recipe decodes to, as if they had been in a file."""

    items: Sequence[Picture]

    def resolve(self, options: DecodeOptions) -> Ranges | RawImages:
        """Raises BadSamples."""
        pixels = [item for item in self.items if isinstance(item, np.ndarray)]
        if len(pixels) < len(self.items):
            return self.as_ranges()
        outcomes = [result_or_cause(_in_mode, array, options) for array in pixels]
        if causes := {row: cause for row, cause in enumerate(outcomes) if isinstance(cause, str)}:
            raise BadSamples(causes)
        return RawImages.pack([array for array in outcomes if not isinstance(array, str)])

    def as_ranges(self) -> Ranges:
        names = FileNames(item if isinstance(item, str) else "" for item in self.items)
        in_memory = {
            row: item if isinstance(item, bytes) else _as_file(item)
            for row, item in enumerate(self.items)
            if not isinstance(item, str)
        }
        return replace(Ranges.of_files(names, np.arange(len(names))), in_memory=in_memory)


def as_picture(value: Any) -> Picture:
    """Copies buffers, so that their owner may reuse them."""
    if isinstance(value, str | os.PathLike):
        path = os.fsdecode(value)
        if "\0" in path:
            raise ValueError("a file name cannot hold a NUL character")
        return path if is_remote(path) else str(_checks.path("image", path))
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if is_pillow(value):
        if value.mode in ("I", "F") or value.mode.startswith("I;"):
            raise TypeError(f"an image must have 8 bits a channel, not Pillow's mode {value.mode}")
        if value.has_transparency_data and value.mode not in ("LA", "RGBA"):
            value = value.convert("LA" if value.mode in ("L", "La") else "RGBA")
        elif value.mode not in ("L", "LA", "RGB", "RGBA"):
            value = value.convert("RGB")
    array = np.array(np.asarray(value), order="C")
    if array.dtype == np.uint8 and array.ndim == 1:
        return array.tobytes()
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or not 1 <= pixels.shape[2] <= _MOST_CHANNELS:
        raise TypeError(
            "an image must be a file name, a file's bytes, a Pillow image or a uint8 array of "
            f"(height, width, at most 4 channels), not {array.dtype} of shape {array.shape}"
        )
    if not pixels.size:
        raise ValueError(f"an image cannot be empty, but its shape is {array.shape}")
    return pixels


def is_pillow(value: Any) -> bool:
    return isinstance(value, Image.Image)


def _in_mode(pixels: Bytes, options: DecodeOptions) -> Bytes:
    if pixels.shape[2] == options.channels:
        return pixels
    with pillow(MAX_PIXELS) as module:
        image = modes.convert(module, module.fromarray(_squeezed(pixels)), options)
    return np.asarray(image).reshape(*pixels.shape[:2], -1)


def _as_file(pixels: Bytes) -> bytes:
    """Lets pixels share a batch with encoded images."""
    file = io.BytesIO()
    with pillow(MAX_PIXELS) as module:
        module.fromarray(_squeezed(pixels)).save(file, "PNG", compress_level=0)
    return file.getvalue()


def to_pillow(pixels: Bytes) -> Image.Image:
    return Image.fromarray(_squeezed(pixels))


def _squeezed(pixels: Bytes) -> Bytes:
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels
