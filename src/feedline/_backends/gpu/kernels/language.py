# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""What all kernels share.

A kernel takes a table of `jobs`, the `staged` bytes that came with it, and the `memory` in which
pixels lie. A job is one image's part in a launch: the view that it writes, the view that it reads,
and its arguments. Sizes are in the job and never in the kernel, so nothing is compiled twice.

A view is an offset; the channels, height and width; and a signed stride for each of those three.
So windows and EXIF turns move no pixel.
"""

import triton
import triton.language as tl

from feedline._backends.gpu.emulation import emulating

INTERPRETED = emulating() or triton.knobs.runtime.interpret

JOB_WIDTH = tl.constexpr(40)
VIEW_WIDTH = tl.constexpr(7)
TILE = tl.constexpr(1024 if INTERPRETED else 512)  # pixels that a program takes at once

# The interpreter has a fast path for this very function. tl.sum itself works there only if Triton
# was imported under TRITON_INTERPRET, which would also slow down the user's own kernels.
_add = tl.standard._sum_combine


def kernel(function):
    """Compiles a function with Triton, or has the interpreter run it."""
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.interpret = INTERPRETED
        return triton.jit(function)


def inline(function):
    """Marks a function that kernels call.

    The interpreter runs it as it is, which is much faster.
    """
    return function if INTERPRETED else kernel(function)


@inline
def total(values):
    return tl.reduce(values, 0, _add)


@inline
def running_total(values):
    return tl.associative_scan(values, 0, _add)


@inline
def clamp(values, least, most):
    return tl.minimum(tl.maximum(values, least), most)


@inline
def to_pixel(values):
    """Truncates and clips floats."""
    return clamp(values, 0.0, 255.0).to(tl.int32)


@inline
def typed(memory, offset, dtype: tl.constexpr):
    """Returns a pointer of another type, at an offset in bytes."""
    return (memory + offset).to(tl.pointer_type(dtype))


@inline
def own_job(jobs):
    """Returns the job of the running program."""
    return jobs + tl.program_id(0) * JOB_WIDTH


@inline
def field(job, column):
    """Reads one column of a job as int32."""
    return tl.load(job + column).to(tl.int32)


@inline
def offset_argument(job, index):
    """Reads a job's argument as int64."""
    return tl.load(job + 2 * VIEW_WIDTH + index)


@inline
def argument(job, index):
    """Reads a job's argument as int32."""
    return offset_argument(job, index).to(tl.int32)


@inline
def double_argument(job, index):
    return offset_argument(job, index).to(tl.float64, bitcast=True)


@inline
def float_argument(job, index):
    return double_argument(job, index).to(tl.float32)


@inline
def view(job, memory):
    """Reads the view that begins at `job`."""
    return (
        memory + tl.load(job),
        field(job, 1),
        field(job, 2),
        field(job, 3),
        field(job, 4),
        field(job, 5),
        field(job, 6),
    )


@inline
def views(job, memory):
    """Reads a job's two views: the one to write, and the one to read."""
    return view(job, memory), view(job + VIEW_WIDTH, memory)


@inline
def channels_of(image):
    return image[1]


@inline
def height_of(image):
    return image[2]


@inline
def width_of(image):
    return image[3]


@inline
def area_of(image):
    return image[2] * image[3]


@inline
def first_tile():
    """Returns this program's first pixel. The programs of a job take its tiles in turn."""
    return tl.program_id(1) * TILE


@inline
def next_tile(start):
    return start + tl.num_programs(1) * TILE


@inline
def positions(image, start):
    """Rows and columns of a tile. In the last tile, rows may lie below the image."""
    index = start + tl.arange(0, TILE)
    return index // width_of(image), index % width_of(image)


@inline
def all_channels():
    """A column, which makes a tile of (4, TILE) when it is combined with positions."""
    return tl.arange(0, 4)[:, None]


@inline
def read_as_stored(image, channel, y, x):
    """Reads values in their own type. A place outside the image reads its nearest pixel."""
    origin, channels, height, width, plane, row, column = image
    within = clamp(y, 0, height - 1) * row + clamp(x, 0, width - 1) * column
    return tl.load(origin + (tl.minimum(channel, channels - 1) * plane + within))


@inline
def read(image, channel, y, x):
    """Reads values as int32."""
    return read_as_stored(image, channel, y, x).to(tl.int32)


@inline
def write(image, channel, y, x, values):
    """Writes values, except to channels and rows that the image lacks."""
    origin, channels, height, _width, plane, row, column = image
    place = origin + (channel * plane + y * row + x * column)
    tl.store(place, values.to(origin.dtype.element_ty), (channel < channels) & (y < height))


@inline
def is_alpha(image, channel):
    return (channels_of(image) % 2 == 0) & (channel == channels_of(image) - 1)


@inline
def read_rgb(image, y, x):
    """Reads red, green and blue. A grey image gives the same for all three."""
    step = channels_of(image) // 3
    return read(image, 0, y, x), read(image, step, y, x), read(image, 2 * step, y, x)


@inline
def by_channel(first, second, third):
    channel = all_channels()
    return tl.where(channel == 0, first, tl.where(channel == 1, second, third))


@inline
def luma(red, green, blue):
    """Returns the grey of ITU-R 601, as Pillow rounds it."""
    return (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16
