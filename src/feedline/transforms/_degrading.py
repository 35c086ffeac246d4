"""Noise and compression. They run on Python threads, a picture at a time."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from feedline import _checks
from feedline._codecs.stored import to_pillow
from feedline.transforms._base import Entry, as_tuple
from feedline.transforms._sizes import whole_numbers


@dataclass(frozen=True)
class GaussianNoise(Entry):
    """Adds normal noise to each value.

    On uint8, `mean` and `sigma` are multiplied by 255, and the sum is rounded.

    Args:
        mean: the mean of the noise, for values from 0 to 1.
        sigma: the standard deviation of the noise, for values from 0 to 1.
        clip: whether to keep floats within 0 to 1, so turn it off after `Normalize`. uint8 must be
            clipped.
    """

    mean: float = 0.0
    sigma: float = 0.1
    clip: bool = True

    def __post_init__(self) -> None:
        _checks.real(self._named("mean"), self.mean, -1e6, 1e6)
        _checks.real(self._named("sigma"), self.sigma, 0, 1e6)
        _checks.boolean(self._named("clip"), self.clip)

    def __call__(self, image: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        is_bytes = image.dtype == np.uint8
        if is_bytes and not self.clip:
            raise ValueError("GaussianNoise(clip=False) needs floats; put it after ToTensor")
        white = 255 if is_bytes else 1
        noisy = rng.standard_normal(image.shape, np.float32)
        noisy *= white * self.sigma
        noisy += white * self.mean + is_bytes / 2
        noisy += image
        if self.clip:
            noisy.clip(0, white, out=noisy)
        return noisy.astype(np.uint8) if is_bytes else noisy


@dataclass(frozen=True)
class JPEG(Entry):
    """Compresses the image as a JPEG, and decodes it again.

    Args:
        quality: from 1 to 100, or a range from which each sample gets one.
    """

    quality: int | Sequence[int]

    def __post_init__(self) -> None:
        ends = whole_numbers(self._named("quality"), self.quality, 1, (1, 2))
        _checks.interval(self._named("quality"), (ends[0], ends[-1]), 1, 100)
        self._set_arguments(quality=(ends[0], ends[-1]))

    def __call__(self, image: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        if image.dtype != np.uint8 or image.shape[2:] not in ((1,), (3,)):
            raise ValueError("JPEG needs 8-bit grey or RGB; put it before ToTensor and Normalize")
        file, (least, most) = io.BytesIO(), as_tuple(self.quality)
        to_pillow(image).save(file, "JPEG", quality=int(rng.integers(least, most + 1)))
        with Image.open(file) as decoded:
            return np.asarray(decoded)
