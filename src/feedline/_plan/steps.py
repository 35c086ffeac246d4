"""The primitive steps, as numbers. native/engine/arguments.h reads them in this order."""

from enum import IntEnum
from typing import NamedTuple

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


class Kernel(IntEnum):
    NEAREST = 0
    BOX = 1
    TRIANGLE = 2
    HAMMING = 3
    CUBIC = 4  # Keys, a = -0.5, as in Pillow
    SHARP_CUBIC = 5  # Keys, a = -0.75, as in PyTorch and OpenCV
    LANCZOS3 = 6
    OVERLAP = 7  # each source pixel weighs as much as the output pixel covers of it


class Edge(IntEnum):
    """What becomes of filter taps that fall outside the source window."""

    RENORMALIZE = 0
    REPEAT = 1


class Filter(NamedTuple):
    kernel: Kernel
    antialias: bool
    edge: Edge


class Border(IntEnum):
    """As in numpy.pad."""

    CONSTANT = 0
    EDGE = 1
    REFLECT = 2
    SYMMETRIC = 3
