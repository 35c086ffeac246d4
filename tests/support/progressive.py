"""Writes progressive JPEG files with any series of scans. Pillow writes only one series."""

import struct
from typing import NamedTuple

import numpy as np

ALL = (0, 1, 2)
# A scan is its components, its first and last coefficient, whether it refines, and its lowest bit.
SCRIPTS = {
    "bands": [((0,), 0, 0, False, 0), ((1, 2), 0, 0, False, 0)]
    + [((c,), *band, False, 0) for band in [(9, 62), (1, 8), (63, 63)] for c in ALL],
    "bit by bit": [(ALL, 0, 0, False, 2)]
    + [((c,), 1, 63, bit < 5, bit) for bit in range(5, -1, -1) for c in ALL]
    + [(ALL, 0, 0, True, 1), (ALL, 0, 0, True, 0)],
    "one by one": [((c,), k, k, False, 0) for c in (2, 0, 1) for k in range(64)],
    "other bands to refine": [((0, 2), 0, 0, False, 1), ((1,), 0, 0, False, 1)]
    + [((c,), 1, 63, False, 1) for c in ALL]
    + [((c,), *band, True, 0) for c in ALL for band in [(0, 0), (21, 63), (1, 20)]],
}
# The symbols of each table, and how many have each code length. Some codes are long.
_DC_TABLE = bytes([0, 1, 2] + [0] * 8 + [9] + [0] * 4), bytes(range(12))
_AC_TABLE = (
    bytes([0] * 6 + [40, 0, 60] + [0] * 6 + [28]),
    bytes(zeros << 4 | size for size in range(8) for zeros in range(16)),
)


class Blocks(NamedTuple):
    height: int
    width: int
    sampling: tuple[int, int]  # luma blocks across and down an MCU
    planes: list  # for each component, rows by columns by coefficients in coded order


def blocks_of(height, width, sampling, seed):
    """Random coefficients, in blocks that are empty, sparse or full."""
    rng = np.random.default_rng(seed)
    rows, columns = -(-height // (8 * sampling[1])), -(-width // (8 * sampling[0]))
    planes = []
    for across, down in (sampling, (1, 1), (1, 1)):
        shape = rows * down, columns * across
        kept = rng.random((*shape, 64)) < rng.choice([0, 0, 0.05, 0.4, 1], (*shape, 1))
        planes.append(kept * rng.laplace(0, 12, kept.shape).clip(-100, 100).astype(int))
        planes[-1][..., 0] = rng.integers(-300, 300, shape)
    return Blocks(height, width, sampling, planes)


def write(blocks, script, restart_interval=0):
    across, down = blocks.sampling
    components = bytes([1, across << 4 | down, 0, 2, 0x11, 0, 3, 0x11, 0])
    file = b"\xff\xd8" + _segment(0xDB, bytes([0] + [1] * 64))
    file += _segment(0xC2, struct.pack(">BHHB", 8, blocks.height, blocks.width, 3) + components)
    file += _segment(0xC4, b"".join([b"\x00", *_DC_TABLE, b"\x10", *_AC_TABLE]))
    file += _segment(0xDD, struct.pack(">H", restart_interval))
    for members, first, last, refines, bit in script:
        selectors = [byte for member in members for byte in (member + 1, 0)]
        bits = (bit + 1) * refines << 4 | bit
        file += _segment(0xDA, bytes([len(members), *selectors, first, last, bits]))
        units = _units(blocks, members)
        step = restart_interval or len(units)
        for number, start in enumerate(range(0, len(units), step)):
            interval = [block for unit in units[start : start + step] for block in unit]
            file += bytes([0xFF, 0xD0 + (number - 1) % 8]) if number else b""
            if first:
                file += _stuffed(_ac([b[first : last + 1] for _, b in interval], refines, bit))
            else:
                file += _stuffed(_dc(interval, refines, bit))
    return file + b"\xff\xd9"


def _segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def _units(blocks, members):
    """Lists of (component, block): the MCUs, or each block of a lone component."""
    if members == (0,):
        visible = blocks.planes[0][: -(-blocks.height // 8), : -(-blocks.width // 8)]
        return [[(0, block)] for block in visible.reshape(-1, 64).tolist()]
    return [
        [
            (member, blocks.planes[member][y * down + i, x * across + j].tolist())
            for member in members
            for across, down in [(1, 1) if member else blocks.sampling]
            for i, j in np.ndindex(down, across)
        ]
        for y, x in np.ndindex(blocks.planes[1].shape[:2])
    ]


def _codes(counts, symbols):
    codes, code = [], 0
    for length, count in enumerate(counts, 1):
        codes += [f"{code + i:0{length}b}" for i in range(count)]
        code = (code + count) * 2
    return dict(zip(symbols, codes, strict=True))


_DC_CODES, _AC_CODES = _codes(*_DC_TABLE), _codes(*_AC_TABLE)


def _magnitude(value):
    size = abs(value).bit_length()
    return f"{value if value > 0 else value + (1 << size) - 1:0{size}b}" if size else ""


def _dc(interval, refines, bit):
    out, previous = "", [0, 0, 0]
    for member, block in interval:
        value = block[0] >> bit
        magnitude, previous[member] = _magnitude(value - previous[member]), value
        out += str(value & 1) if refines else _DC_CODES[len(magnitude)] + magnitude
    return out


def _ac(bands, refines, bit):
    out, ended, corrections = "", 0, ""

    def end_run():
        extra = f"{ended:b}"[1:]
        return _AC_CODES[len(extra) << 4] + extra + corrections if ended else ""

    for band in bands:
        values = [int(value / (1 << bit)) for value in band]
        new = [value != 0 and (not refines or abs(value) == 1) for value in values]
        stop = max((k + 1 for k, is_new in enumerate(new) if is_new), default=0)
        if stop:
            out, ended, corrections = out + end_run(), 0, ""
        zeros = 0
        for value, is_new in zip(values[:stop], new, strict=False):
            if value and not is_new:
                corrections += str(value & 1)
            elif is_new or zeros == 15:
                magnitude = _magnitude(value)
                out += _AC_CODES[zeros << 4 | len(magnitude)] + magnitude + corrections
                zeros, corrections = 0, ""
            else:
                zeros += 1
        if stop < len(values):
            ended += 1
            corrections += "".join(str(value & 1) for value in values[stop:] if value)
    return out + end_run()


def _stuffed(bits):
    bits += "1" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\x00")
