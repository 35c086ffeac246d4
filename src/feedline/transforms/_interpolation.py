"""The names of resampling filters."""

from enum import Enum
from typing import TypeAlias

from feedline import _checks
from feedline._plan.steps import Edge, Filter, Kernel


class InterpolationMode(Enum):
    """torchvision's modes, and AREA as another name for BOX. Both nearest modes are Pillow's."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    LANCZOS = "lanczos"
    AREA = "area"
    BOX = "box"
    HAMMING = "hamming"


# One of ours or of torchvision's, its name, or Pillow's number for it.
Interpolation: TypeAlias = InterpolationMode | Enum | str | int

_PILLOW_NUMBERS = dict(enumerate(["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]))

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
}


def parse_interpolation(name: str, value: Interpolation) -> InterpolationMode:
    spelling = value.value if isinstance(value, Enum) else value
    if type(spelling) is int:
        spelling = _PILLOW_NUMBERS.get(spelling, spelling)
    if isinstance(spelling, str):
        spelling = spelling.lower()
    return InterpolationMode(_checks.choice(name, spelling, [m.value for m in InterpolationMode]))


def parse_antialias(name: str, value: bool | None) -> bool:
    # To torchvision, None means that Pillow images are antialiased.
    return value is None or _checks.boolean(name, value)


def filter_for(interpolation: Interpolation, antialias: bool | None) -> Filter:
    """Takes the parsed forms."""
    antialiased, plain = _KERNELS[InterpolationMode(interpolation)]
    if antialias:
        return Filter(antialiased, True, Edge.RENORMALIZE)
    return Filter(plain, False, Edge.REPEAT)
