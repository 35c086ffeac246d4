"""The primitive operations that a sample's program is made of, and their arguments."""

import itertools
from enum import IntEnum
from typing import Any, NamedTuple

from feedline._types import Floats, Ints

# The numbers in one op of a program: the op itself, and its arguments. It is kStepWidth in C++.
OP_WIDTH = 20
MAX_CHANNELS = 4


class Op(IntEnum):
    """The kinds of op. The numbers are shared with the native engine."""

    STORE = 0  # ends the program
    RESAMPLE = 1
    PAD = 2
    WARP = 3
    COLOR_MATRIX = 4
    LOOK_UP = 5
    LEVELS = 6
    ENHANCE = 7
    HUE = 8
    BLUR = 9
    FILL = 10
    # Normal noise, in pixels that the store op scales without rounding or clipping them. Only
    # ERASE and STORE may follow.
    ERASE = 11


# The ops that also run on floats.
GEOMETRIC_OPS = (Op.RESAMPLE, Op.PAD, Op.WARP)

# The origin and length of the source window, the size that it is stretched to, the start and
# count of what is kept of that, and whether it is reversed.
AXIS = ("origin", "source", "size", "start", "count", "reversed")
_AREA = "top left height width"

# Each op's arguments in order, as native/engine/arguments.h reads them. "a:4" has four numbers.
ARGUMENTS = {
    Op.STORE: "scale:4 bias:4",
    Op.RESAMPLE: " ".join(f"{a}_{name}" for a in "yx" for name in AXIS) + " kernel antialias edge",
    Op.PAD: "left top right bottom border fill:4",
    # The matrix leads from the output to the input, and lacks its last entry, which is 1.
    Op.WARP: "height width kernel soft_edge coarse truncates matrix:8 fill:4",
    # For red, green and blue: three weights and an offset. `channels` are the result's.
    Op.COLOR_MATRIX: "channels rows:12",
    # Where in the constants the tables of 256 lie: one, or one for each colour.
    Op.LOOK_UP: "offset tables",
    Op.LEVELS: "levels",
    Op.ENHANCE: "enhancement factor truncates",
    Op.HUE: "space hue saturation lightness",
    # The radii. With a sigma of 0 it is a box.
    Op.BLUR: "across down sigma border",
    Op.FILL: f"{_AREA} color:4 noisy seed",
    Op.ERASE: f"{_AREA} mean:4 deviation:4 seed",
}


def _columns(listed: str) -> dict[str, int | slice]:
    names, _, widths = zip(*(entry.partition(":") for entry in listed.split()), strict=True)
    starts = itertools.accumulate((int(width or 1) for width in widths), initial=1)
    return {
        name: slice(start, start + int(width)) if width else start
        for name, width, start in zip(names, widths, starts, strict=False)
    }


# Where each argument stands among an op's numbers.
COLUMNS = {op: _columns(listed) for op, listed in ARGUMENTS.items()}


def arguments_of(op: Op, numbers: Floats, names: str) -> list[Any]:
    """The named arguments of ops of one kind. The last axis of `numbers` becomes the first."""
    return [numbers.T[COLUMNS[op][name]] for name in names.split()]


def runs(programs: Floats) -> Any:
    """Tells which ops come before the store op, in programs of shape (rows, ops, OP_WIDTH)."""
    return (programs[:, :, 0] == Op.STORE).cumsum(axis=1) == 0


class Kernel(IntEnum):
    """The weighting functions of the resample op."""

    NEAREST = 0
    BOX = 1
    TRIANGLE = 2
    HAMMING = 3
    CUBIC = 4  # Keys, a = -0.5, as in Pillow
    SHARP_CUBIC = 5  # Keys, a = -0.75, as in PyTorch and OpenCV
    LANCZOS3 = 6
    OVERLAP = 7  # each source pixel weighs as much as the output pixel covers of it
    # The rules of OpenCV's resize. They never antialias, repeat the edge, and round only once.
    OPENCV_NEAREST = 8
    OPENCV_LINEAR = 9
    OPENCV_CUBIC = 10
    OPENCV_AREA = 11
    OPENCV_LANCZOS = 12
    OPENCV_GROWING_AREA = 13  # what it makes of OPENCV_AREA if either axis grows


class Edge(IntEnum):
    """What becomes of filter taps that fall outside the source window."""

    RENORMALIZE = 0
    REPEAT = 1


class Filter(NamedTuple):
    """How the resample op weighs its input."""

    kernel: Kernel | Ints
    antialias: bool
    edge: Edge


class Border(IntEnum):
    """What the pad and blur ops read outside the image, as in `numpy.pad`."""

    CONSTANT = 0
    EDGE = 1
    REFLECT = 2
    SYMMETRIC = 3


class WarpKernel(IntEnum):
    """The weighting functions of the warp op."""

    NEAREST = 0
    LINEAR = 1
    CUBIC = 2  # Keys, a = -0.75, as in OpenCV and PyTorch
    SHARPER_CUBIC = 3  # Keys, a = -1, as in Pillow's transforms
    LANCZOS4 = 4  # at the nearest 1/32 pixel


class Sampling(NamedTuple):
    """How a warp reads its input. The defaults are Pillow's; OpenCV has the opposite of each."""

    kernel: WarpKernel | Ints
    # Taps outside the image read the fill. Otherwise they read the edge, and a pixel whose centre
    # lands outside is the fill.
    soft_edge: bool = False
    # Positions are rounded to 1/32 pixel.
    coarse: bool = False
    truncates: bool = True


class Levels(IntEnum):
    """Tables made from each channel's histogram, as by Pillow's autocontrast and equalize."""

    STRETCH = 0
    EQUALIZE = 1


class Enhancement(IntEnum):
    """What Pillow's ImageEnhance changes: `dull + factor * (image - dull)`."""

    BRIGHTNESS = 0  # dull is black
    CONTRAST = 1  # the mean grey, rounded
    SATURATION = 2  # each pixel's grey
    SHARPNESS = 3  # a 3 x 3 smoothing


class HueSpace(IntEnum):
    """The colour spaces of the hue op, which decide what its three amounts mean."""

    # Pillow's. Hue is added, in 256ths of a turn. The other amounts must be 0.
    BYTE_HSV = 0
    # OpenCV's. All three are added and clamped: hue to 0..180, the others to 0..255.
    BYTE_HLS = 1
    # Hue is added, in degrees. Saturation is multiplied, and the value by 1 + lightness, up to 1.
    FLOAT_HSV = 2


class Blend(NamedTuple):
    """Mixes a whole batch, once it is stored: each image takes in the one before it."""

    # The share that an image keeps of its own.
    weight: float
    # Top, left, bottom and right of a part that is replaced. Without one, the images are blended.
    box: tuple[int, int, int, int] | None = None
