"""Checks the end of a FLAC file, so that a cut is found wherever the window lies."""

from feedline._codecs.audio.samples import false_length
from feedline._codecs.audio.stored import StoredSound

# More than nearly any frame.
_TAIL_BYTES = 1 << 16
_BLOCK_SIZE = slice(8, 10)
_LONGEST_HEADER = 16
# By their codes in a frame's header. For 6 and 7, the size less one follows in as many bytes.
_SIZES = {1: 192} | {c: 144 << c for c in range(2, 6)} | {c: 1 << c for c in range(8, 16)}
_SIZE_BYTES = {6: 1, 7: 2}
_RATE_BYTES = {12: 1, 13: 2, 14: 2}


def require_length(stored: StoredSound, start: int, claimed: int) -> None:
    """Compares the length in the header, which begins at `start`, with the last frame's place."""
    block = int.from_bytes(stored.read(start, _BLOCK_SIZE.stop)[_BLOCK_SIZE])
    tail, ends = stored.read(max(stored.size - _TAIL_BYTES, 0), _TAIL_BYTES), []
    at = len(tail)
    while (at := tail.rfind(b"\xff", 0, at)) >= 0:
        if tail[at + 1 : at + 2] in (b"\xf8", b"\xf9"):
            end = _end_of_frame(tail[at : at + _LONGEST_HEADER], block)
            if end == claimed:
                return
            ends += [end] if end else []
    if ends:
        raise false_length(claimed, ends[0], "samples")


def _end_of_frame(header: bytes, block: int) -> int | None:
    """The number of the sample after the frame's last, or None if this is no frame's header."""
    header = header.ljust(_LONGEST_HEADER, b"\0")
    size_code, rate_code = divmod(header[2], 16)
    # The number of the frame, or of its first sample, is coded as UTF-8 is.
    ones = 8 - (header[4] ^ 0xFF).bit_length()
    if not size_code or ones in (1, 8):
        return None
    number, at = header[4] & 0x7F >> ones, 4 + max(ones, 1)
    for byte in header[5:at]:
        number = number << 6 | byte & 0x3F
    extra = _SIZE_BYTES.get(size_code, 0)
    size = int.from_bytes(header[at : at + extra]) + 1 if extra else _SIZES[size_code]
    if _crc8(header[: at + extra + _RATE_BYTES.get(rate_code, 0) + 1]):
        return None
    return number * (1 if header[1] & 1 else block) + size


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc << 1 ^ (0x107 if crc & 0x80 else 0)
    return crc
