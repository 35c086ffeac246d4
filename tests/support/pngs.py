"""Writes PNG files of every kind, with the filters and the compression that a test asks for."""

import struct
import zlib

import numpy as np

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
KINDS = [
    *((color, bits) for color in (GREY, PALETTE) for bits in (1, 2, 4, 8)),
    *((color, 8) for color in (RGB, GREY_ALPHA, RGBA)),
    *((color, 16) for color in (GREY, RGB, GREY_ALPHA, RGBA)),
]


def chunk(name, data=b""):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def samples_of(height, width, color, bits, seed=0):
    """Noise of many strengths, with flat and repeated stretches."""
    rng = np.random.default_rng(seed)
    shape = height, width, CHANNELS[color]
    values = rng.integers(0, 2**bits, shape) >> rng.integers(0, bits, (height, 1, 1))
    for _ in range(height // 3):
        y, x, period = rng.integers(height), rng.integers(width), rng.integers(1, 20)
        values[y, x:] = np.resize(values[y, x : x + period], values[y, x:].shape)
    return values.astype(np.uint16 if bits == 16 else np.uint8)


def filtered(samples, bits, filters):
    """The rows as they are compressed. `filters` has each row's number, and is repeated."""
    height, _, channels = samples.shape
    if bits < 8:
        rows = np.packbits(np.unpackbits(samples, axis=2)[..., -bits:].reshape(height, -1), axis=1)
    else:
        rows = samples.astype(f">u{bits // 8}").reshape(height, -1).view(np.uint8)
    step = max(channels * bits // 8, 1)
    padded = np.pad(rows.astype(int), ((1, 0), (step, 0)))
    left, up, corner = near = np.stack(
        [padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]]
    )
    paeth = np.abs(left + up - corner - near).argmin(axis=0).choose(near)
    numbers = np.resize(filters, (height, 1))
    predicted = numbers.choose([0, left, up, (left + up) // 2, paeth])
    return np.hstack([numbers, rows - predicted]).astype(np.uint8).tobytes()


def wrapped(stream, samples, color, bits, before=b"", after=b"", piece=2**30):
    """A file around a zlib stream. `before` and `after` are chunks on either side of it."""
    height, width, _ = samples.shape
    header = chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, bits, color))
    if color == PALETTE:
        header += chunk(b"PLTE", np.random.default_rng(bits).bytes(3 * min(2**bits, 200)))
    data = (chunk(b"IDAT", stream[at : at + piece]) for at in range(0, len(stream), piece))
    return b"".join([b"\x89PNG\r\n\x1a\n", header, before, *data, after, chunk(b"IEND")])


def png_of(samples, color, bits, seed=0, level=6, strategy=0, **framing):
    filters = np.random.default_rng(seed).integers(0, 5, len(samples))
    compressor = zlib.compressobj(level, memLevel=1 + seed % 9, strategy=strategy)
    stream = compressor.compress(filtered(samples, bits, filters)) + compressor.flush()
    return wrapped(stream, samples, color, bits, **framing)


def exif_chunk(orientation):
    return chunk(b"eXIf", b"MM\0*" + struct.pack(">IHHHIHxxI", 8, 1, 0x112, 3, 1, orientation, 0))
