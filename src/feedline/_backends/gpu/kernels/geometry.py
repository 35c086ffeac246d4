# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""The ops that move pixels, resampling aside: pad, warp and blur."""

import triton.language as tl

from feedline._backends.gpu.kernels.language import (
    TILE,
    VIEW_WIDTH,
    all_channels,
    area_of,
    argument,
    clamp,
    double_argument,
    first_tile,
    height_of,
    inline,
    kernel,
    next_tile,
    offset_argument,
    own_job,
    positions,
    read,
    read_as_stored,
    to_pixel,
    typed,
    view,
    views,
    width_of,
    write,
)
from feedline._plan.ops import Border, WarpKernel

_CONSTANT, _EDGE = tl.constexpr(Border.CONSTANT.value), tl.constexpr(Border.EDGE.value)
_SYMMETRIC = tl.constexpr(Border.SYMMETRIC.value)
_NEAREST, _LINEAR = tl.constexpr(WarpKernel.NEAREST.value), tl.constexpr(WarpKernel.LINEAR.value)
_CUBIC, _LANCZOS = tl.constexpr(WarpKernel.CUBIC.value), tl.constexpr(WarpKernel.LANCZOS4.value)


@inline
def _stand_in(at, size, border):
    """The pixel that a border repeats at a position. `read` itself repeats the edge."""
    repeats_edge = (border == _SYMMETRIC).to(tl.int32)
    period = tl.maximum(2 * (size - 1 + repeats_edge), 1)
    phase = (at % period + period) % period
    mirrored = tl.where(phase < size, phase, period - phase - repeats_edge)
    return tl.where(border <= _EDGE, at, mirrored)


@inline
def _holds(image, y, x):
    return (y >= 0) & (y < height_of(image)) & (x >= 0) & (x < width_of(image))


@kernel
def pad(jobs, staged, memory):
    """Adds a border.

    Arguments: left, top, the border, and the fill.
    """
    job = own_job(jobs)
    out, image = views(job, memory)
    channel, border = all_channels(), argument(job, 2)
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        from_y, from_x = y - argument(job, 1), x - argument(job, 0)
        kept = _holds(image, from_y, from_x) | (border != _CONSTANT)
        from_y = _stand_in(from_y, height_of(image), border)
        pixels = read(image, channel, from_y, _stand_in(from_x, width_of(image), border))
        write(out, channel, y, x, tl.where(kept, pixels, argument(job, 3 + channel)))
        start = next_tile(start)


@inline
def _mapped(job, index, u, v):
    return double_argument(job, index) * u + double_argument(job, index + 1) * v


@inline
def _phase(fraction):
    return clamp((fraction * 32 + 0.5).to(tl.int32), 0, 32)


@inline
def _split(position, taps, coarse):
    """The pixel under a position, its first tap, and how far it lies past the tap before it."""
    # As on the CPU, 8 is added so that truncation rounds down wherever the result matters.
    position = tl.where(tl.abs(position) < 2**29, position, -(2**29))
    shifted = position + tl.where(taps == 1, 8.0, 7.5)
    whole = shifted.to(tl.int32)
    fraction = (shifted - whole).to(tl.float32)
    fraction = tl.where(coarse, _phase(fraction) * 0.03125, fraction)
    return (position + 8).to(tl.int32) - 8, whole - 8 - (taps - 1) // 2, fraction


@inline
def _weight(kind, lanczos, k, fraction):
    """Returns the weight of tap k."""
    a = tl.where(kind == _CUBIC, -0.75, -1.0)
    near, far = tl.where(k < 2, fraction, 1 - fraction), tl.where(k < 2, 1 - fraction, fraction)
    inner = ((a + 2) * near - (a + 3)) * near * near + 1
    cubic = tl.where(k % 3 == 0, a * near * far * far, inner)
    weight = tl.where(kind == _LINEAR, tl.where(k == 0, 1 - fraction, fraction), cubic)
    weight = tl.where(kind == _NEAREST, 1.0, weight)
    return tl.load(lanczos + (_phase(fraction) * 8 + k), kind == _LANCZOS, weight)


@kernel
def warp(jobs, staged, memory):
    """Applies an affine or a perspective map.

    Arguments: a Sampling, the fill, the offset of the Lanczos weights, and the matrix.
    """
    job = own_job(jobs)
    out, image = views(job, memory)
    kind, coarse = argument(job, 0), argument(job, 2) == 1
    soft_edge = (argument(job, 1) == 1) | (kind == _NEAREST)
    rounding = tl.where(argument(job, 3) == 1, 1 / 4096, 0.5)
    channel = all_channels()
    fill = argument(job, 4 + channel)
    lanczos = typed(staged, offset_argument(job, 8), tl.float32)
    taps = tl.where(kind == _LANCZOS, 8, tl.where(kind >= _CUBIC, 4, kind + 1))
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        u, v = x.to(tl.float64) + 0.5, y.to(tl.float64) + 0.5
        divisor = _mapped(job, 15, u, v) + 1
        at_x = (_mapped(job, 9, u, v) + double_argument(job, 11)) / divisor
        at_y = (_mapped(job, 12, u, v) + double_argument(job, 14)) / divisor
        centre_x, left, across = _split(at_x, taps, coarse)
        centre_y, top, down = _split(at_y, taps, coarse)
        sums = tl.full([4, TILE], 0, tl.float32) + rounding
        row = 0
        while row < taps:
            line = tl.full([4, TILE], 0, tl.float32)
            k = 0
            while k < taps:
                pixels = read(image, channel, top + row, left + k)
                pixels = tl.where(_holds(image, top + row, left + k) | ~soft_edge, pixels, fill)
                line += pixels * _weight(kind, lanczos, k, across)
                k += 1
            sums += line * _weight(kind, lanczos, row, down)
            row += 1
        kept = _holds(image, centre_y, centre_x) | soft_edge
        write(out, channel, y, x, tl.where(kept, to_pixel(sums), fill))
        start = next_tile(start)


@kernel
def blur_down(jobs, staged, memory):
    """Blurs vertically, into floats. Arguments: the weights' offset, the radius, and the border."""
    job = own_job(jobs)
    out, image = view(job, typed(memory, 0, tl.float32)), view(job + VIEW_WIDTH, memory)
    weights, border = typed(staged, offset_argument(job, 0), tl.float32), argument(job, 2)
    channel = all_channels()
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        sums = tl.full([4, TILE], 0, tl.float32)
        k = 0
        while k <= argument(job, 1):
            above = read(image, channel, _stand_in(y - k, height_of(out), border), x)
            below = read(image, channel, _stand_in(y + k, height_of(out), border), x)
            sums += (above + below) * tl.load(weights + k)
            k += 1
        write(out, channel, y, x, sums)
        start = next_tile(start)


@kernel
def blur_across(jobs, staged, memory):
    """Blurs horizontally what blur_down wrote. It takes the same arguments."""
    job = own_job(jobs)
    out, image = view(job, memory), view(job + VIEW_WIDTH, typed(memory, 0, tl.float32))
    weights, border = typed(staged, offset_argument(job, 0), tl.float32), argument(job, 2)
    channel = all_channels()
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        sums = tl.full([4, TILE], 0.5, tl.float32)
        k = 0
        while k <= argument(job, 1):
            before = read_as_stored(image, channel, y, _stand_in(x - k, width_of(out), border))
            after = read_as_stored(image, channel, y, _stand_in(x + k, width_of(out), border))
            sums += (before + after) * tl.load(weights + k)
            k += 1
        write(out, channel, y, x, to_pixel(sums))
        start = next_tile(start)
