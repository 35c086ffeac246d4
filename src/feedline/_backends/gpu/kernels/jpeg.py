# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Baseline JPEG in three launches: Huffman decoding, the inverse DCT, and colour.

Coefficients and samples lie block by block, in the order in which the blocks are coded.
"""

import torch
import triton.language as tl

from feedline._backends.gpu.kernels.language import (
    INTERPRETED,
    JOB_WIDTH,
    TILE,
    VIEW_WIDTH,
    area_of,
    argument,
    channels_of,
    clamp,
    field,
    first_tile,
    height_of,
    inline,
    kernel,
    luma,
    next_tile,
    offset_argument,
    own_job,
    positions,
    total,
    typed,
    view,
)

# A job's columns after its two views: StagedScan of native/engine/staging.h.
(
    WINDOW_TOP, WINDOW_LEFT,
    MCU_TOP, MCU_LEFT, MCU_ROWS, MCU_COLUMNS,
    HEIGHT, WIDTH, MCUS_ACROSS, LUMA_DOWN, LUMA_ACROSS, BLOCKS_PER_MCU,
    BLOCK_COUNT, COEFFICIENTS_AT, SAMPLES_AT,
    WORDS_AT, WORD_COUNT, QUANTIZATION_AT, BOOKS_AT,
) = map(tl.constexpr, range(2 * VIEW_WIDTH.value, 2 * VIEW_WIDTH.value + 19))  # fmt: skip

SEGMENT_WIDTH = tl.constexpr(7)
# One wavefront of AMD's, or two warps. The interpreter takes as long for many lanes as for few.
LANES = tl.constexpr(1024 if INTERPRETED else 64)
WARPS = 1 if torch.version.hip else 2
BLOCKS = tl.constexpr(128 if INTERPRETED else 32)


@inline
def _of_component(component, first, second, third):
    return tl.where(component == 0, first, tl.where(component == 1, second, third))


@inline
def _books(scan, kind: tl.constexpr):
    at = scan + BOOKS_AT + kind
    return tl.load(at), tl.load(at + 2), tl.load(at + 4)


@kernel
def decode_huffman(jobs, staged, memory, scans):
    """Each lane decodes one segment, a symbol to a round, into coefficients that start as zeros.

    There is one job, whose arguments are the segments' offset and number, and the offset of the
    zigzag's inverse. Any bits are safe: reads stop at the scan's last word, every table entry is
    valid, each round moves on in its block, and only blocks of the window are written.
    """
    segment_count, unzigzag = argument(jobs, 1), staged + offset_argument(jobs, 2)
    lane = tl.program_id(0) * LANES + tl.arange(0, LANES)
    segment = typed(staged, offset_argument(jobs, 0), tl.int32)
    segment += tl.minimum(lane, segment_count - 1) * SEGMENT_WIDTH
    scan = scans + tl.load(segment) * JOB_WIDTH
    bit, mcu = tl.load(segment + 1).to(tl.uint32), tl.load(segment + 2)
    mcus_left = tl.where(lane < segment_count, tl.load(segment + 3), 0)
    dc0, dc1, dc2 = tl.load(segment + 4), tl.load(segment + 5), tl.load(segment + 6)

    across, blocks = field(scan, MCUS_ACROSS), field(scan, BLOCKS_PER_MCU)
    luma_blocks = field(scan, LUMA_DOWN) * field(scan, LUMA_ACROSS)
    left, rows, columns = field(scan, MCU_LEFT), field(scan, MCU_ROWS), field(scan, MCU_COLUMNS)
    y, x = mcu // across - field(scan, MCU_TOP), mcu % across - left
    out = typed(memory, tl.load(scan + COEFFICIENTS_AT), tl.int16)
    dc_book0, dc_book1, dc_book2 = _books(scan, 0)
    ac_book0, ac_book1, ac_book2 = _books(scan, 1)

    # The third word is loaded ahead of its use, to hide the wait.
    words, last = typed(staged, tl.load(scan + WORDS_AT), tl.uint32), field(scan, WORD_COUNT) - 1
    word, used = (bit >> 5).to(tl.int32), bit & 31
    high = tl.load(words + tl.minimum(word, last))
    low = tl.load(words + tl.minimum(word + 1, last))
    ahead = tl.load(words + tl.minimum(word + 2, last))

    block = tl.full([LANES], 0, tl.int32)
    position = tl.full([LANES], 0, tl.int32)
    while total(mcus_left) > 0:
        for _ in range(16):  # between two polls of the other lanes
            bits = (high << used) | (low >> 1 >> (31 - used))
            component, is_dc = tl.maximum(block - luma_blocks + 1, 0), position == 0
            dc_book = _of_component(component, dc_book0, dc_book1, dc_book2)
            ac_book = _of_component(component, ac_book0, ac_book1, ac_book2)
            book = typed(staged, tl.where(is_dc, dc_book, ac_book), tl.int16)
            code = (bits >> 16).to(tl.int32)
            entry = tl.load(book + (code >> 7))
            entry = tl.load(book + ((code & 127) - entry), entry < 0, entry).to(tl.uint32)
            length, zeros, size = entry >> 8, (entry >> 4 & 15).to(tl.int32), entry & 15
            magnitude = (bits << length >> 1 >> (31 - size)).to(tl.int32)
            span = 1 << size.to(tl.int32)
            value = tl.where(2 * magnitude < span, magnitude - span + 1, magnitude)

            used += length + size
            spent = used >= 32
            used &= 31
            word += spent.to(tl.int32)
            high, low = tl.where(spent, low, high), tl.where(spent, ahead, low)
            ahead = tl.load(words + tl.minimum(word + 2, last), spent, ahead)

            difference = tl.where(is_dc, value, 0)
            dc0 += tl.where(component == 0, difference, 0)
            dc1 += tl.where(component == 1, difference, 0)
            dc2 += tl.where(component == 2, difference, 0)
            value = tl.where(is_dc, _of_component(component, dc0, dc1, dc2), value)

            position += zeros
            wanted = (mcus_left > 0) & (y >= 0) & (y < rows) & (x >= 0) & (x < columns)
            start = ((y * columns + x) * blocks + block) * 64
            place = out + (start + tl.load(unzigzag + (position & 63)))
            tl.store(place, value.to(tl.int16), wanted & (position < 64) & (value != 0))

            ends_block = (position >= 63) | (~is_dc & (size == 0) & (zeros != 15))
            position = tl.where(ends_block, 0, position + 1)
            block += ends_block.to(tl.int32)
            ends_mcu = block == blocks
            block = tl.where(ends_mcu, 0, block)
            mcus_left = tl.maximum(mcus_left - ends_mcu.to(tl.int32), 0)
            x += ends_mcu.to(tl.int32)
            ends_row = x + left == across
            x = tl.where(ends_row, -left, x)
            y += ends_row.to(tl.int32)


@inline
def _butterfly(even, odd, shift: tl.constexpr):
    even += 1 << (shift - 1)
    return clamp((even + odd) >> shift, -32768, 32767), clamp((even - odd) >> shift, -32768, 32767)


@inline
def _transform(v0, v1, v2, v3, v4, v5, v6, v7, shift: tl.constexpr):
    """One pass of native/jpeg/idct.h over eight (BLOCKS, 8) inputs. The outputs are a last axis."""
    added, subtracted = (v0 + v4) * 8192, (v0 - v4) * 8192
    outer, inner = v2 * 10703 + v6 * 4433, v2 * 4433 - v6 * 10704
    r0, r7 = _butterfly(added + outer, v1 * 11363 + v3 * 9633 + v5 * 6437 + v7 * 2260, shift)
    r1, r6 = _butterfly(subtracted + inner, v1 * 9633 - v3 * 2259 - v5 * 11362 - v7 * 6436, shift)
    r2, r5 = _butterfly(subtracted - inner, v1 * 6437 - v3 * 11362 + v5 * 2261 + v7 * 9633, shift)
    r3, r4 = _butterfly(added - outer, v1 * 2260 - v3 * 6436 + v5 * 9633 - v7 * 11363, shift)
    even = tl.join(tl.join(r0, r4), tl.join(r2, r6))
    odd = tl.join(tl.join(r1, r5), tl.join(r3, r7))
    return tl.reshape(tl.join(even, odd), [BLOCKS, 8, 8])


@inline
def _dequantized(coefficients, steps, row: tl.constexpr):
    """Dequantises one row of each block. The product wraps at 16 bits, as on the CPU."""
    return (tl.load(coefficients + 8 * row) * tl.load(steps + 8 * row)).to(tl.int32)


@kernel
def inverse_dct(jobs, staged, memory):
    """Dequantises each block's coefficients, and turns them into samples."""
    job = own_job(jobs)
    blocks = field(job, BLOCKS_PER_MCU)
    luma_blocks = field(job, LUMA_DOWN) * field(job, LUMA_ACROSS)
    count = field(job, BLOCK_COUNT)
    coefficients = typed(memory, tl.load(job + COEFFICIENTS_AT), tl.int16)
    quantization = typed(staged, tl.load(job + QUANTIZATION_AT), tl.int16)
    samples = memory + tl.load(job + SAMPLES_AT)
    eight = tl.arange(0, 8)
    start = tl.program_id(1) * BLOCKS
    while start < count:
        block = start + tl.arange(0, BLOCKS)
        component = tl.maximum(block % blocks - luma_blocks + 1, 0)
        at = coefficients + (tl.minimum(block, count - 1)[:, None] * 64 + eight)
        steps = quantization + (component[:, None] * 64 + eight)
        columns = _transform(
            _dequantized(at, steps, 0), _dequantized(at, steps, 1),
            _dequantized(at, steps, 2), _dequantized(at, steps, 3),
            _dequantized(at, steps, 4), _dequantized(at, steps, 5),
            _dequantized(at, steps, 6), _dequantized(at, steps, 7),
            11,
        )  # fmt: skip
        even, odd = tl.split(tl.reshape(tl.permute(columns, (0, 2, 1)), [BLOCKS, 8, 2, 2, 2]))
        c04, c26 = tl.split(even)
        c15, c37 = tl.split(odd)
        c0, c4 = tl.split(c04)
        c2, c6 = tl.split(c26)
        c1, c5 = tl.split(c15)
        c3, c7 = tl.split(c37)
        rows = tl.reshape(_transform(c0, c1, c2, c3, c4, c5, c6, c7, 18), [BLOCKS, 64])
        place = samples + (block[:, None] * 64 + tl.arange(0, 64))
        tl.store(place, (clamp(rows, -128, 127) + 128).to(tl.uint8), block[:, None] < count)
        start += tl.num_programs(1) * BLOCKS


@inline
def _sample(planes, mcu_y, mcu_x, block, y, x):
    samples, top, left, columns, blocks = planes
    first = ((mcu_y - top) * columns + mcu_x - left) * blocks
    return tl.load(samples + ((first + block) * 64 + (y & 7) * 8 + (x & 7))).to(tl.int32)


@inline
def _chroma_column(planes, block, y, far_y, x):
    near = _sample(planes, y >> 3, x >> 3, block, y, x)
    return 3 * near + _sample(planes, far_y >> 3, x >> 3, block, far_y, x)


@inline
def _chroma(planes, block, y, far_y, x, far_x, rounding):
    near = _chroma_column(planes, block, y, far_y, x)
    return ((3 * near + _chroma_column(planes, block, y, far_y, far_x) + rounding) >> 4) - 128


@inline
def _neighbours(at, size, halved):
    """The nearest chroma sample, and the one on the pixel's other side: the same, unless halved."""
    near = at >> halved
    return near, clamp(near + halved * (2 * (at & 1) - 1), 0, (size - 1) >> halved)


@kernel
def convert_color(jobs, staged, memory):
    """Upsamples chroma as libjpeg does, and writes each pixel as one word: grey, or RGBA."""
    job = own_job(jobs)
    out, words = view(job, memory), typed(memory, tl.load(job), tl.int32)
    blocks = field(job, BLOCKS_PER_MCU)
    half_y, half_x = field(job, LUMA_DOWN) - 1, field(job, LUMA_ACROSS) - 1
    samples = memory + tl.load(job + SAMPLES_AT)
    planes = samples, field(job, MCU_TOP), field(job, MCU_LEFT), field(job, MCU_COLUMNS), blocks
    start = first_tile()
    while start < area_of(out):
        out_y, out_x = positions(out, start)
        y = tl.minimum(out_y, height_of(out) - 1) + field(job, WINDOW_TOP)
        x = out_x + field(job, WINDOW_LEFT)
        block = ((y >> 3 & half_y) << half_x) + (x >> 3 & half_x)
        red = _sample(planes, y >> (3 + half_y), x >> (3 + half_x), block, y, x)
        green, blue = red, red
        if blocks > 1:
            if blocks == 3:
                cb = _sample(planes, y >> 3, x >> 3, 1, y, x) - 128
                cr = _sample(planes, y >> 3, x >> 3, 2, y, x) - 128
            else:
                near_y, far_y = _neighbours(y, field(job, HEIGHT), half_y)
                near_x, far_x = _neighbours(x, field(job, WIDTH), half_x)
                across = tl.where(half_y == 1, 8 - (x & 1), 4 + 4 * (x & 1))
                rounding = tl.where(half_x == 1, across, 4 + 4 * (y & 1))
                cb = _chroma(planes, blocks - 2, near_y, far_y, near_x, far_x, rounding)
                cr = _chroma(planes, blocks - 1, near_y, far_y, near_x, far_x, rounding)
            red = clamp(red + ((91881 * cr + 32768) >> 16), 0, 255)
            green = clamp(green + ((32768 - 22554 * cb - 46802 * cr) >> 16), 0, 255)
            blue = clamp(blue + ((116130 * cb + 32768) >> 16), 0, 255)
        first = tl.where(channels_of(out) == 1, luma(red, green, blue), red)
        word = first | green << 8 | blue << 16 | -1 << 24
        tl.store(words + (start + tl.arange(0, TILE)), word, out_y < height_of(out))
        start = next_tile(start)
