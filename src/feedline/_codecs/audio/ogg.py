"""Checks the pages of an Ogg file. Both decoders pass over a damaged page without an error."""

import struct
import zlib

from feedline._codecs.audio.stored import StoredSound
from feedline._codecs.options import Undecodable

_MAGIC = b"OggS\0"
# Of a page's header: the flags, the stream's number, the checksum, and the count of segments.
_HEADER = struct.Struct("<5xB8xI4x4sB")
_CHECKSUM = slice(22, 26)
_ENDS_STREAM = 4
_MOST_SEGMENTS = 255
_LONGEST_PAGE = _HEADER.size + _MOST_SEGMENTS * 256
# Ogg's CRC is zlib's with the bits of each byte in the other order.
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def is_ogg(head: bytes) -> bool:
    return head.startswith(_MAGIC)


def is_one_stream(stored: StoredSound) -> bool:
    """False if several streams follow one another. Raises Undecodable for a cut page.

    A last page that is whole need not be marked as the last, since many recorders never do that.
    """
    start = max(stored.size - _LONGEST_PAGE, 0)
    if (at := stored.read(start, _LONGEST_PAGE).rfind(_MAGIC)) < 0:
        return True
    if not (last := _page(stored, start + at)):
        raise Undecodable("it ends within an Ogg page; it was cut")
    return bool(_HEADER.unpack_from(last)[1] == _HEADER.unpack(stored.read(0, _HEADER.size))[1])


def require_intact_pages(stored: StoredSound) -> None:
    """Reads the whole file. Something else, such as a tag, may follow the end of a stream."""
    at, flags = 0, 0
    while page := _page(stored, at):
        flags, _, checksum, _ = _HEADER.unpack_from(page)
        blanked = page[: _CHECKSUM.start] + bytes(4) + page[_CHECKSUM.stop :]
        mirrored = zlib.crc32(blanked.translate(_MIRRORED), 2**32 - 1) ^ (2**32 - 1)
        if mirrored.to_bytes(4).translate(_MIRRORED) != checksum:
            break
        at += len(page)
    if page or (at < stored.size and not flags & _ENDS_STREAM):
        raise Undecodable(f"its Ogg page at byte {at:,} is damaged")


def _page(stored: StoredSound, at: int) -> bytes:
    """Empty unless a whole page begins there."""
    head = stored.read(at, _HEADER.size + _MOST_SEGMENTS)
    if not is_ogg(head) or len(head) < _HEADER.size:
        return b""
    count = _HEADER.unpack_from(head)[-1]
    size = _HEADER.size + count + sum(head[_HEADER.size :][:count])
    return stored.read(at, size) if at + size <= stored.size else b""
