"""The primitive steps, as numbers. native/engine/arguments.h reads them in this order."""

from enum import IntEnum
from typing import NamedTuple

from feedline._types import Ints

STEP_WIDTH = 20
MAX_CHANNELS = 4


class Op(IntEnum):
    # scale[4], bias[4]. Ends the program.
    STORE = 0
    # For rows, then for columns: origin and length of the source window, the size that it is
    # stretched to, start and count of what is kept of that, and whether it is reversed.
    # Then a Filter.
    RESAMPLE = 1
    # left, top, right, bottom, a Border, fill[4]
    PAD = 2
    # height, width, a Sampling, the first 8 entries of a matrix from output to input, fill[4]
    WARP = 3
    # The result's channels; then for red, green and blue, three weights and an offset
    COLOR_MATRIX = 4
    # An offset into the constants, and how many tables of 256 lie there: 1, or one for each colour
    LOOK_UP = 5
    # Levels
    LEVELS = 6
    # a Quality, the factor, and whether the result is truncated rather than rounded
    ENHANCE = 7
    # a HueSpace, and the amounts for hue, saturation and lightness
    HUE = 8
    # the radius across and down, sigma (0 for a box), a Border
    BLUR = 9
    # top, left, height, width, colour[4], whether uniform noise replaces the colour, seed
    FILL = 10
    # top, left, height, width, mean[4], deviation[4], seed. Normal noise, in pixels that are scaled
    # by the store step without being rounded or clipped. Only ERASE and STORE may follow.
    ERASE = 11


class Kernel(IntEnum):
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
    kernel: Kernel | Ints
    antialias: bool
    edge: Edge


class Border(IntEnum):
    """As in numpy.pad."""

    CONSTANT = 0
    EDGE = 1
    REFLECT = 2
    SYMMETRIC = 3


class WarpKernel(IntEnum):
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


class Quality(IntEnum):
    """What Pillow's ImageEnhance changes: `dull + factor * (image - dull)`."""

    BRIGHTNESS = 0  # dull is black
    CONTRAST = 1  # the mean grey, rounded
    SATURATION = 2  # each pixel's grey
    SHARPNESS = 3  # a 3 x 3 smoothing


class HueSpace(IntEnum):
    # Pillow's. Hue is added, in 256ths of a turn. The other amounts must be 0.
    BYTE_HSV = 0
    # OpenCV's. All three are added and clamped: hue to 0..180, the others to 0..255.
    BYTE_HLS = 1
    # Hue is added, in degrees. Saturation is multiplied, up to 1. Lightness must be 0.
    FLOAT_HSV = 2


class Mix(NamedTuple):
    """A step for a whole batch, once it is stored: each image takes in the one before it."""

    # The share that an image keeps of its own.
    weight: float
    # Top, left, bottom and right of a part that is replaced. Without one, the images are blended.
    box: tuple[int, int, int, int] | None = None
