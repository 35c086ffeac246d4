# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""The ops that paint over an image, and those that write into the batch.

The batch's bfloat16 values travel as int16, and are rounded here as they are on the CPU.
"""

import triton.language as tl

from feedline._backends.gpu.kernels.language import (
    VIEW_WIDTH,
    all_channels,
    area_of,
    argument,
    first_tile,
    float_argument,
    inline,
    kernel,
    next_tile,
    offset_argument,
    own_job,
    positions,
    read,
    read_as_stored,
    typed,
    view,
    views,
    write,
)


@inline
def _narrow(values, batch):
    """Rounds float32 to the nearest value of the batch's type."""
    if batch.dtype.element_ty == tl.uint8:
        result = (values + 0.5).to(tl.int32)
    elif batch.dtype.element_ty == tl.int16:
        bits = values.to(tl.uint32, bitcast=True)
        result = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    else:
        result = values
    return result


@inline
def _widen(values):
    if values.dtype == tl.int16:
        result = (values.to(tl.int32) << 16).to(tl.float32, bitcast=True)
    else:
        result = values.to(tl.float32)
    return result


@inline
def _scramble(bits):
    bits = (bits ^ bits >> 16) * 0x85EBCA6B
    bits = (bits ^ bits >> 13) * 0xC2B2AE35
    return bits ^ bits >> 16


@inline
def _random_bits(seed, channel, y, x):
    key = _scramble(seed.to(tl.uint32) ^ _scramble((4 * y + channel).to(tl.uint32)))
    return _scramble(key + x.to(tl.uint32))


@inline
def _in_area(job, y, x):
    """Whether pixels lie in the job's first arguments: top, left, height and width."""
    y, x = y - argument(job, 0), x - argument(job, 1)
    return (y >= 0) & (y < argument(job, 2)) & (x >= 0) & (x < argument(job, 3))


@kernel
def fill(jobs, staged, memory):
    """Paints a rectangle.

    Arguments: the area, the colour, whether noise replaces it, and the seed.
    """
    job = own_job(jobs)
    out, image = views(job, memory)
    channel = all_channels()
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        bits = _random_bits(argument(job, 9), channel, y - argument(job, 0), x - argument(job, 1))
        paint = tl.where(argument(job, 8) == 1, bits.to(tl.int32), argument(job, 4 + channel))
        write(out, channel, y, x, tl.where(_in_area(job, y, x), paint, read(image, channel, y, x)))
        start = next_tile(start)


@inline
def write_scaled(out, channel, y, x, pixels, job, first: tl.constexpr):
    """Writes pixels with the scales and biases from argument `first` on, which uint8 ignores."""
    batch = out[0]
    if batch.dtype.element_ty == tl.uint8:
        write(out, channel, y, x, pixels)
    else:
        scale, bias = float_argument(job, first + channel), float_argument(job, first + 4 + channel)
        write(out, channel, y, x, _narrow(pixels * scale + bias, batch))


@kernel
def store(jobs, staged, memory, batch):
    """Writes an image into the batch. Arguments: the scales and the biases."""
    job = own_job(jobs)
    out, image = view(job, batch), view(job + VIEW_WIDTH, memory)
    channel = all_channels()
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        write_scaled(out, channel, y, x, read(image, channel, y, x), job, 0)
        start = next_tile(start)


@kernel
def erase(jobs, staged, memory, batch):
    """Paints normal noise into the batch.

    Arguments: the offset of 4,096 normal quantiles, the seed, the means and the deviations.
    """
    job = own_job(jobs)
    out, channel = view(job, batch), all_channels()
    quantiles = typed(staged, offset_argument(job, 0), tl.float32)
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        bits = _random_bits(argument(job, 1), channel, y, x)
        noise = tl.load(quantiles + (bits >> 20).to(tl.int32))
        values = float_argument(job, 2 + channel) + float_argument(job, 6 + channel) * noise
        write(out, channel, y, x, _narrow(values, batch))
        start = next_tile(start)


@kernel
def mix(jobs, staged, memory, batch, unmixed):
    """Mixes each image of the batch with the one that its job reads.

    Arguments: the area that is replaced, whether the images are blended instead, and the weight.
    """
    job = own_job(jobs)
    out, own, previous = view(job, batch), view(job, unmixed), view(job + VIEW_WIDTH, unmixed)
    channel, weight = all_channels(), float_argument(job, 5)
    start = first_tile()
    while start < area_of(out):
        y, x = positions(out, start)
        first = _widen(read_as_stored(own, channel, y, x))
        second = _widen(read_as_stored(previous, channel, y, x))
        pasted = tl.where(_in_area(job, y, x), second, first)
        values = tl.where(argument(job, 4) == 1, first * weight + second * (1 - weight), pasted)
        write(out, channel, y, x, _narrow(values, batch))
        start = next_tile(start)
