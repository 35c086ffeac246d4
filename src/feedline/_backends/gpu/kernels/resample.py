# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""The resample op, with both its passes and the store op in one launch.

Each output pixel makes the few pixels of the first pass that it needs. That repeats some sums, but
the image between the passes never reaches memory.
"""

import triton.language as tl

from feedline._backends.gpu.kernels.language import (
    TILE,
    VIEW_WIDTH,
    area_of,
    argument,
    clamp,
    first_tile,
    height_of,
    inline,
    kernel,
    next_tile,
    offset_argument,
    own_job,
    positions,
    typed,
    view,
    width_of,
)
from feedline._backends.gpu.kernels.output import write_scaled

# A job's arguments: StagedFilter of native/engine/staging.h, and then the scales and biases.
_TOP, _LEFT, _DOWN_FIRST, _DOWN, _ACROSS = map(tl.constexpr, (0, 1, 2, 3, 5))
FILTER_WIDTH = tl.constexpr(7)
_BITS = tl.constexpr(22)  # of a weight's fraction
_HALF = tl.constexpr(1 << 21)


@inline
def _pass(job, staged, out, image, y, x, down):
    """Each output's first weight and pixel, the steps to the next of each, and how many it has."""
    taps = tl.where(down, _DOWN, _ACROSS)
    count, stride = (
        tl.where(down, height_of(out), width_of(out)),
        tl.where(down, image[5], image[6]),
    )
    own = typed(staged, offset_argument(job, taps), tl.int32) + tl.where(down, y, x)
    return own + count, tl.load(own) * stride, count, stride, argument(job, taps + 1)


@inline
def _gather(origin, at, channels, plane):
    """A pixel's channels as the bytes of one word."""
    word = tl.load(origin + at).to(tl.int32)
    for channel in tl.static_range(1, 4):
        byte = tl.load(origin + channel * plane + at, channel < channels, 0)
        word |= byte.to(tl.int32) << 8 * channel
    return word


@inline
def _rounded(sums):
    return clamp(sums >> _BITS, 0, 255)


@kernel
def resample(jobs, staged, memory, batch):
    """Crops, resizes and flips into `batch`, which is the memory itself if another op follows."""
    job = own_job(jobs)
    out, image = view(job, batch), view(job + VIEW_WIDTH, memory)
    _origin, channels, _height, _width, plane, row, column = image
    corner = tl.load(job + VIEW_WIDTH)
    corner += offset_argument(job, _TOP) * row + offset_argument(job, _LEFT) * column
    # As the decoder leaves them.
    in_words = (plane == 1) & ((corner | row | column) & 3 == 0)
    down_first = argument(job, _DOWN_FIRST) == 1
    half = tl.full([TILE], _HALF, tl.int32)
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        inside = tl.minimum(y, height_of(out) - 1)
        weights1, at1, next_weight1, next_pixel1, taps1 = _pass(
            job, staged, out, image, inside, x, down_first
        )
        weights2, at2, next_weight2, next_pixel2, taps2 = _pass(
            job, staged, out, image, inside, x, ~down_first
        )
        red, green, blue, alpha = half, half, half, half
        j = 0
        while j < taps2:
            r, g, b, a = half, half, half, half
            k = 0
            while k < taps1:
                at = at1 + at2 + (j * next_pixel2 + k * next_pixel1)
                if in_words:
                    word = tl.load(typed(memory, corner, tl.int32) + (at >> 2))
                else:
                    word = _gather(memory + corner, at, channels, plane)
                weight = tl.load(weights1 + k * next_weight1)
                r += (word & 255) * weight
                g += (word >> 8 & 255) * weight
                b += (word >> 16 & 255) * weight
                a += (word >> 24 & 255) * weight
                k += 1
            weight = tl.load(weights2 + j * next_weight2)
            red += _rounded(r) * weight
            green += _rounded(g) * weight
            blue += _rounded(b) * weight
            alpha += _rounded(a) * weight
            j += 1
        write_scaled(out, 0, y, x, _rounded(red), job, FILTER_WIDTH)
        write_scaled(out, 1, y, x, _rounded(green), job, FILTER_WIDTH)
        write_scaled(out, 2, y, x, _rounded(blue), job, FILTER_WIDTH)
        write_scaled(out, 3, y, x, _rounded(alpha), job, FILTER_WIDTH)
        start = next_tile(start)
