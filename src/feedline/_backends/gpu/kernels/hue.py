# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""The hue op, in each of its colour spaces."""

import triton.language as tl

from feedline._backends.gpu.kernels.color import write_colors
from feedline._backends.gpu.kernels.language import (
    TILE,
    area_of,
    argument,
    by_channel,
    clamp,
    first_tile,
    float_argument,
    inline,
    kernel,
    next_tile,
    own_job,
    positions,
    read_rgb,
    to_pixel,
    views,
)
from feedline._plan.ops import HueSpace

_BYTE_HSV, _BYTE_HLS = tl.constexpr(HueSpace.BYTE_HSV.value), tl.constexpr(HueSpace.BYTE_HLS.value)


@inline
def _divide(dividend, divisor):
    """Divides in float32 with correct rounding. Triton's `/` is approximate."""
    zeros = tl.full([TILE], 0, tl.float32)
    return tl.math.div_rn(zeros + dividend, zeros + divisor)


@inline
def _hexagon(red, green, blue):
    """A colour lies at (corner + (rising - falling) / (high - low)) sixths of a turn."""
    high, low = tl.maximum(red, tl.maximum(green, blue)), tl.minimum(red, tl.minimum(green, blue))
    corner = tl.where(red == high, 0, tl.where(green == high, 2, 4))
    rising = tl.where(red == high, green, tl.where(green == high, blue, red))
    falling = tl.where(red == high, blue, tl.where(green == high, red, green))
    wraps = ((corner == 0) & (rising < falling)).to(tl.int32)
    return high, low, corner, rising, falling, wraps


@inline
def _sixths(hexagon):
    high, low, corner, rising, falling, wraps = hexagon
    return corner + 6 * wraps + _divide(rising - falling, tl.maximum(high - low, 1))


@inline
def _in_sector(sector, high, middle, low):
    sector %= 6
    is_middle = sector % 3 == by_channel(1, 0, 2)
    return tl.where(is_middle, middle, tl.where(sector // 2 == by_channel(1, 2, 0), low, high))


@inline
def _from_sixths(sixths, high, low):
    sector = sixths.to(tl.int32)
    middle = low + (high - low) * tl.abs((sector & 1) - (sixths - sector))
    return _in_sector(sector, to_pixel(high + 0.5), to_pixel(middle + 0.5), to_pixel(low + 0.5))


@inline
def _in_byte_hsv(hexagon, turn):
    """Turns the hue with Pillow's precision in each operation, on which its truncations depend."""
    high, low, corner, rising, falling, wraps = hexagon
    chroma = tl.maximum(high - low, 1)
    sixths = corner.to(tl.float64) + _divide(high - falling, chroma)
    sixths = (sixths - _divide(high - rising, chroma)).to(tl.float32)
    turns = (sixths * tl.full([TILE], 1 / 6, tl.float64) + wraps).to(tl.float32)
    hue = ((turns.to(tl.float64) * 255).to(tl.int32) + turn.to(tl.int32)) & 255
    saturation = (_divide(high - low, tl.maximum(high, 1)).to(tl.float64) * 255).to(tl.int32)

    sector = (6 * hue + 1) * 257 >> 16
    past, drop = 6 * hue - 255 * sector, high * saturation
    share = tl.where(sector % 2 == 1, past, 255 - past)
    middle = high - _divide(drop * share + 32512, 65025).to(tl.int32)
    return _in_sector(sector, high, middle, high - ((drop + 128) * 257 >> 16))


@inline
def _shifted(value, amount, most):
    return clamp((value + 0.5).to(tl.int32) + amount.to(tl.int32), 0, most)


@inline
def _in_byte_hls(hexagon, turn, saturate, lighten):
    high, low = hexagon[0], hexagon[1]
    both = high + low
    hue = _shifted(_sixths(hexagon) * 30, turn, 180)
    lightness = _shifted((both - (both & 1 & ~(both >> 1))) * 0.5, lighten, 255)
    room = tl.maximum(tl.minimum(both, 510 - both), 1)
    saturation = _shifted(_divide(255 * (high - low), room), saturate, 255)
    reach = _divide(tl.minimum(lightness, 255 - lightness) * saturation, 255)
    return _from_sixths(_divide(hue, 30), lightness + reach, lightness - reach)


@inline
def _in_float_hsv(hexagon, degrees, saturate, lighten):
    high, low = hexagon[0], hexagon[1]
    turned = _sixths(hexagon) + (_divide(degrees, 60) - 6 * tl.floor(_divide(degrees, 360)))
    gain = tl.minimum(1 + tl.maximum(lighten, -1.0), _divide(255, tl.maximum(high, 1)))
    lowest = tl.maximum((high - (high - low) * tl.maximum(saturate, 0.0)) * gain, 0.0)
    return _from_sixths(tl.where(turned >= 6, turned - 6, turned), high * gain, lowest)


@kernel
def shift_hue(jobs, staged, memory):
    """Changes hue, saturation and lightness.

    Arguments: the HueSpace, and the amounts for hue, saturation and lightness.
    """
    job = own_job(jobs)
    out, image = views(job, memory)
    space, turn, saturate = argument(job, 0), float_argument(job, 1), float_argument(job, 2)
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        red, green, blue = read_rgb(image, y, x)
        hexagon = _hexagon(red, green, blue)
        if space == _BYTE_HSV:
            colors = _in_byte_hsv(hexagon, turn)
        elif space == _BYTE_HLS:
            colors = _in_byte_hls(hexagon, turn, saturate, float_argument(job, 3))
        else:
            colors = _in_float_hsv(hexagon, turn, saturate, float_argument(job, 3))
        write_colors(out, image, y, x, colors)
        start = next_tile(start)
