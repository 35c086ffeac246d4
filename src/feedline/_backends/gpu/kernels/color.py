# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""The ops that change colours. They leave a second or fourth channel, alpha, as it is."""

import triton.language as tl

from feedline._backends.gpu.kernels.language import (
    TILE,
    VIEW_WIDTH,
    all_channels,
    area_of,
    argument,
    channels_of,
    clamp,
    first_tile,
    float_argument,
    height_of,
    inline,
    is_alpha,
    kernel,
    luma,
    next_tile,
    offset_argument,
    own_job,
    positions,
    read,
    read_rgb,
    running_total,
    to_pixel,
    total,
    view,
    views,
    width_of,
    write,
)
from feedline._plan.ops import Enhancement, Levels

_STRETCH = tl.constexpr(Levels.STRETCH.value)
_CONTRAST = tl.constexpr(Enhancement.CONTRAST.value)
_SATURATION = tl.constexpr(Enhancement.SATURATION.value)
_SHARPNESS = tl.constexpr(Enhancement.SHARPNESS.value)


@inline
def write_colors(out, image, y, x, colors):
    """Writes new colours, and copies alpha from the image."""
    channel = all_channels()
    alpha = read(image, channels_of(image) - 1, y, x)
    write(out, channel, y, x, tl.where(is_alpha(out, channel), alpha, colors))


@kernel
def color_matrix(jobs, staged, memory):
    """Replaces each colour by a weighted sum of the three.

    Arguments: for red, green and blue, three weights and an offset.
    """
    job = own_job(jobs)
    out, image = views(job, memory)
    row = 4 * tl.minimum(all_channels(), 2)
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        red, green, blue = read_rgb(image, y, x)
        sums = red * float_argument(job, row) + green * float_argument(job, row + 1)
        sums = sums + blue * float_argument(job, row + 2) + float_argument(job, row + 3)
        write_colors(out, image, y, x, to_pixel(sums))
        start = next_tile(start)


@inline
def _look_up(job, memory, source):
    out, image = views(job, memory)
    channel = all_channels()
    tables = source + offset_argument(job, 0) + channel % argument(job, 1) * 256
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        write_colors(out, image, y, x, tl.load(tables + read(image, channel, y, x)).to(tl.int32))
        start = next_tile(start)


@kernel
def look_up(jobs, staged, memory):
    """Replaces each value by its entry in a table.

    Arguments: the offset of staged tables, and their number.
    """
    _look_up(own_job(jobs), memory, staged)


@kernel
def apply_levels(jobs, staged, memory):
    """Replaces each value by its entry in the tables that measure_levels wrote."""
    _look_up(own_job(jobs), memory, memory)


@kernel
def measure_levels(jobs, staged, memory):
    """Makes one channel's table in each program. Arguments: the tables' offset, and the Levels."""
    job = own_job(jobs)
    image, channel = view(job + VIEW_WIDTH, memory), tl.program_id(1)
    area, level = area_of(image), tl.arange(0, 256)
    counts = tl.full([256], 0, tl.int32)
    start = 0
    while start < area:
        y, x = positions(image, start)
        counts += tl.histogram(tl.where(y < height_of(image), read(image, channel, y, x), 0), 256)
        start += TILE
    counts -= tl.where(level == 0, start - area, 0)  # the part of the last tile below the image

    up_to = running_total(counts)
    low, high = total((up_to == 0).to(tl.int32)), total((up_to < area).to(tl.int32))
    if argument(job, 1) == _STRETCH:
        scale = 255.0 / tl.maximum(high - low, 1).to(tl.float64)
        table = tl.where(high > low, (level * scale - low * scale).to(tl.int32), level)
    else:
        per_level = (area - total(tl.where(level == high, counts, 0))) // 255
        equalized = (per_level // 2 + up_to - counts) // tl.maximum(per_level, 1)
        table = tl.where(per_level > 0, equalized, level)
    place = memory + offset_argument(job, 0) + channel * 256 + level
    tl.store(place, clamp(table, 0, 255).to(tl.uint8))


@inline
def _grey(image, y, x):
    red, green, blue = read_rgb(image, y, x)
    return luma(red, green, blue)


@kernel
def measure_grey(jobs, staged, memory):
    """Writes one image's rounded mean grey in each program. Argument: the offset of that byte."""
    job = own_job(jobs)
    image = view(job + VIEW_WIDTH, memory)
    sums = tl.full([TILE], 0, tl.int32)
    start = 0
    while start < area_of(image):
        y, x = positions(image, start)
        sums += tl.where(y < height_of(image), _grey(image, y, x), 0)
        start += TILE
    area = area_of(image).to(tl.int64)
    mean = (2 * total(sums.to(tl.int64)) + area) // (2 * area)
    tl.store(memory + offset_argument(job, 0), mean.to(tl.uint8))


@inline
def _smoothed(image, y, x, pixels):
    """Smooths with a weight of 5 for the centre and 1 for each neighbour. The edge stays."""
    sums = 4 * pixels + 6
    for k in tl.static_range(9):
        sums += read(image, all_channels(), y + (k // 3 - 1), x + (k % 3 - 1))
    inner = (y > 0) & (y < height_of(image) - 1) & (x > 0) & (x < width_of(image) - 1)
    return tl.where(inner, sums // 13, pixels)


@kernel
def enhance(jobs, staged, memory):
    """Changes brightness, contrast, saturation or sharpness.

    Arguments: the mean grey's offset, the Enhancement, whether to truncate, and the factor.
    """
    job = own_job(jobs)
    out, image = views(job, memory)
    quality, rounding = argument(job, 1), tl.where(argument(job, 2) == 1, 0.0, 0.5)
    level = tl.load(memory + offset_argument(job, 0), quality == _CONTRAST, 0).to(tl.int32)
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        pixels = read(image, all_channels(), y, x)
        dull = tl.full([4, TILE], 0, tl.int32) + level
        if quality == _SATURATION:
            dull += _grey(image, y, x)
        if quality == _SHARPNESS:
            dull = _smoothed(image, y, x, pixels)
        blend = dull + float_argument(job, 3) * (pixels - dull) + rounding
        write_colors(out, image, y, x, to_pixel(blend))
        start = next_tile(start)
