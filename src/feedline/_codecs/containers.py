"""Tells from a media file's framing whether it was cut. FFmpeg reads such a file without a word."""

from collections.abc import Callable
from typing import TypeAlias

# Gives so many bytes from an offset on, and fewer only at the end.
Read: TypeAlias = Callable[[int, int], bytes]

_TRANSPORT_PACKETS = (188, 192, 204)
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_SIZE, _ASF_FLAGS, _ASF_IS_BROADCAST = slice(40, 48), 88, 1


def is_cut(container: str, read: Read, size: int) -> bool:
    """`container` is FFmpeg's name for the format. False where the framing cannot tell."""
    return container in _IS_CUT and _IS_CUT[container](read, size)


def _mp4_is_cut(read: Read, size: int) -> bool:
    """A fragmented file lists its packets as it goes, so its last box must be whole."""
    at, is_fragmented = 0, False
    while len(head := read(at, 16)) >= 8:
        box = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
        is_fragmented |= head[4:8] == b"moof"
        if box < 8 or at + box > size:
            return box >= 8 and is_fragmented and head[4:8] in (b"moof", b"mdat")
        if head[4:8] == b"moof" and at + box == size:
            return True
        at += box
    return False


def _matroska_is_cut(read: Read, size: int) -> bool:
    head = read(0, 256)
    if (at := head.find(_MATROSKA_SEGMENT) + 4) < 4 or at == len(head) or not head[at]:
        return False
    length = 9 - head[at].bit_length()
    unknown = (1 << 7 * length) - 1  # as in a live recording
    stated = int.from_bytes(head[at : at + length]) & unknown
    return stated != unknown and at + length + stated > size


def _avi_is_cut(read: Read, size: int) -> bool:
    return size < int.from_bytes(read(4, 4), "little") < 2**32 - 1


def _asf_is_cut(read: Read, size: int) -> bool:
    head = read(0, 4096)
    if (at := head.find(_ASF_FILE_PROPERTIES)) < 0 or len(head := head[at:]) <= _ASF_FLAGS:
        return False
    stated = int.from_bytes(head[_ASF_SIZE], "little")
    return not head[_ASF_FLAGS] & _ASF_IS_BROADCAST and stated > size


def _transport_stream_is_cut(read: Read, size: int) -> bool:
    ends = (read(max(size - packet, 0), 1) for packet in _TRANSPORT_PACKETS)
    is_whole = any(size % packet == 0 for packet in _TRANSPORT_PACKETS)
    return not is_whole and b"G" not in ends  # the sync byte


_IS_CUT = {
    "mov": _mp4_is_cut,
    "matroska": _matroska_is_cut,
    "avi": _avi_is_cut,
    "asf": _asf_is_cut,
    "mpegts": _transport_stream_is_cut,
}
