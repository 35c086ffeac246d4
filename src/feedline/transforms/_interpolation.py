"""Parses `interpolation`, and chooses the resampling filter for it."""

from collections.abc import Collection, Sequence
from enum import Enum
from typing import TypeAlias, TypeVar

import numpy as np

from feedline import _checks
from feedline._plan.ops import Edge, Filter, Kernel, Sampling, WarpKernel
from feedline._plan.rng import BatchRNG
from feedline._types import Ints
from feedline.transforms._base import Entry, is_list
from feedline.transforms._fill import parse_fill


class InterpolationMode(Enum):
    """The resampling filters: torchvision's, and those of OpenCV.

    AREA is another name for BOX, and both nearest modes are Pillow's. The OPENCV modes are the
    filters of `cv2.resize`, on which `antialias` has no effect.
    """

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    LANCZOS = "lanczos"
    AREA = "area"
    BOX = "box"
    HAMMING = "hamming"
    OPENCV_NEAREST = "opencv-nearest"
    OPENCV_LINEAR = "opencv-linear"
    OPENCV_CUBIC = "opencv-cubic"
    OPENCV_AREA = "opencv-area"
    OPENCV_LANCZOS = "opencv-lanczos"


# One of ours or of torchvision's, its name, or Pillow's number for it.
OneInterpolation: TypeAlias = InterpolationMode | Enum | str | int
# From a list, each sample gets one at random.
Interpolation: TypeAlias = OneInterpolation | Sequence[OneInterpolation]

_Kernel = TypeVar("_Kernel")

PILLOW_NUMBERS = dict(enumerate(["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]))

# With antialiasing, as in Pillow; and without, as in PyTorch and OpenCV.
_KERNELS = {
    InterpolationMode.NEAREST: (Kernel.NEAREST, Kernel.NEAREST),
    InterpolationMode.NEAREST_EXACT: (Kernel.NEAREST, Kernel.NEAREST),
    InterpolationMode.BILINEAR: (Kernel.TRIANGLE, Kernel.TRIANGLE),
    InterpolationMode.BICUBIC: (Kernel.CUBIC, Kernel.SHARP_CUBIC),
    InterpolationMode.LANCZOS: (Kernel.LANCZOS3, Kernel.LANCZOS3),
    InterpolationMode.AREA: (Kernel.BOX, Kernel.OVERLAP),
    InterpolationMode.BOX: (Kernel.BOX, Kernel.OVERLAP),
    InterpolationMode.HAMMING: (Kernel.HAMMING, Kernel.HAMMING),
} | {
    mode: (Kernel[mode.name], Kernel[mode.name])
    for mode in InterpolationMode
    if mode.name.startswith("OPENCV")
}
_FILTERS = {
    mode: (Filter(smooth, True, Edge.RENORMALIZE), Filter(plain, False, Edge.REPEAT))
    for mode, (smooth, plain) in _KERNELS.items()
}

_WARP_KERNELS = {
    InterpolationMode.NEAREST: WarpKernel.NEAREST,
    InterpolationMode.NEAREST_EXACT: WarpKernel.NEAREST,
    InterpolationMode.BILINEAR: WarpKernel.LINEAR,
    InterpolationMode.BICUBIC: WarpKernel.SHARPER_CUBIC,
}


def parse_interpolation(
    name: str, value: Interpolation, allowed: Collection[InterpolationMode] = _KERNELS
) -> Interpolation:
    """Checks an `interpolation`, and returns a mode or a tuple of modes."""
    if not is_list(value):
        return _parse_one(name, value, allowed)
    if not value:
        raise ValueError(f"{name} is an empty list")
    return tuple(_parse_one(name, item, allowed) for item in value)


def _parse_one(
    name: str, value: object, allowed: Collection[InterpolationMode]
) -> InterpolationMode:
    spelling = value.value if isinstance(value, Enum) else value
    if type(spelling) is int:
        spelling = PILLOW_NUMBERS.get(spelling, spelling)
    if isinstance(spelling, str):
        spelling = spelling.lower()
    return InterpolationMode(_checks.choice(name, spelling, [mode.value for mode in allowed]))


def check_filter(transform: Entry) -> None:
    """Checks a transform's `interpolation` and `antialias`."""
    interpolation, antialias = (vars(transform)[name] for name in ("interpolation", "antialias"))
    transform._set_arguments(
        interpolation=parse_interpolation(transform._named("interpolation"), interpolation),
        # To torchvision, None means that Pillow images are antialiased.
        antialias=antialias is None or _checks.boolean(transform._named("antialias"), antialias),
    )


def check_sampling(transform: Entry) -> None:
    """Checks the `interpolation` and `fill` of a transform that warps."""
    interpolation, fill = (vars(transform)[name] for name in ("interpolation", "fill"))
    name = transform._named("interpolation")
    transform._set_arguments(
        interpolation=parse_interpolation(name, interpolation, _WARP_KERNELS),
        fill=parse_fill(transform._named("fill"), fill),
    )


def filter_for(interpolation: Interpolation, antialias: bool | None, rng: BatchRNG) -> Filter:
    """Returns the filter for a parsed `interpolation`. Only a list uses random numbers."""
    if isinstance(interpolation, InterpolationMode):
        return _FILTERS[interpolation][not antialias]
    filters = [_FILTERS[mode][not antialias] for mode in _modes(interpolation)]
    return filters[0]._replace(kernel=_one_of([each.kernel for each in filters], rng))


def sampling_for(interpolation: Interpolation, rng: BatchRNG) -> Sampling:
    """Returns how a warp reads its input, for a parsed `interpolation`."""
    return Sampling(_one_of([_WARP_KERNELS[mode] for mode in _modes(interpolation)], rng))


def _modes(parsed: Interpolation) -> list[InterpolationMode]:
    return [InterpolationMode(mode) for mode in (parsed if is_list(parsed) else [parsed])]


def _one_of(kernels: list[_Kernel], rng: BatchRNG) -> _Kernel | Ints:
    return kernels[0] if len(kernels) == 1 else np.array(kernels)[rng.below(len(kernels))]
