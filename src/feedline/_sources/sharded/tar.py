"""Walks the headers of a tar archive: ustar, GNU or pax.

`tarfile` takes a damaged header for the end of the archive, and so loses the rest silently.
"""

import os
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

BLOCK = 512
_LONGEST_EXTENDED_HEADER = 1 << 20
_LONGEST_MEMBER = 1 << 62
_NAME, _SIZE, _CHECKSUM = slice(0, 100), slice(124, 136), slice(148, 156)
_TYPE, _LINK, _MAGIC, _PREFIX = slice(156, 157), slice(157, 257), slice(257, 263), slice(345, 500)
_FILES, _HARD_LINK = (b"0", b"\0", b"7"), b"1"
_WITHOUT_CONTENT = (b"1", b"2", b"3", b"4", b"5", b"6")
_PAX, _GNU_NAME, _GNU_LINK, _GNU_SPARSE = b"x", b"L", b"K", b"S"
_END = bytes(BLOCK)


class Member(NamedTuple):
    name: str
    header: int
    offset: int
    length: int
    # The earlier member whose content a hard link shares.
    link: str | None
    # The CRC-32 of its header.
    checksum: int


class BadArchive(Exception):
    """Carries the cause, in words for the user."""


def is_header(block: bytes) -> bool:
    if len(block) != BLOCK:
        return False
    try:
        stored = _number(block[_CHECKSUM])
    except ValueError:
        return False
    # Adler-32's low half is one more than the sum of the bytes, modulo 65,521: quicker than sum().
    total = (zlib.adler32(block) & 0xFFFF) - 1 - sum(block[_CHECKSUM]) + 8 * ord(" ")
    return (total - stored) % 65521 == 0


def members(file: Any, size: int | None) -> Iterator[Member]:
    """Files and hard links. At each, `file` stands at its content. Seeks only forward.

    Args:
        size: the archive's, unless it is compressed.
    """
    position, ended = 0, False
    extended: dict[bytes, bytes] = {}
    while block := file.read(BLOCK):
        header, position = position, position + BLOCK
        # More may follow, where archives were joined with cat.
        if block == _END[: len(block)]:
            ended = ended or len(block) == BLOCK
            continue
        ended = False
        if not is_header(block):
            raise _bad_header(block, header)
        kind = block[_TYPE]
        try:
            describes_next = kind in (_PAX, _GNU_NAME, _GNU_LINK)
            given = None if describes_next else extended.get(b"size")
            length = 0 if kind in _WITHOUT_CONTENT else int(given or _number(block[_SIZE]))
            if not 0 <= length <= (_LONGEST_EXTENDED_HEADER if describes_next else _LONGEST_MEMBER):
                raise ValueError
            _require(position + length, size)
            if describes_next:
                content = file.read(length)
                _require(position + length, file.tell())
                extended |= _extension(kind, content)
        except ValueError:
            raise _bad_header(block, header) from None
        if not describes_next:
            if kind == _GNU_SPARSE or any(key.startswith(b"GNU.sparse") for key in extended):
                raise BadArchive(f"the member at byte {header:,} is sparse; pack it without -S")
            if kind in _FILES or kind == _HARD_LINK:
                link = extended.get(b"linkpath", block[_LINK]) if kind == _HARD_LINK else None
                name = extended.get(b"path") or _name(block)
                target = _text(link) if link else None
                yield Member(_text(name), header, position, length, target, zlib.crc32(block))
            extended = {}
        position += length + -length % BLOCK
        _require(position, file.seek(position))
    if not ended:
        raise BadArchive(f"it is cut short: it ends near byte {position:,}, without an end mark")


def _require(needed: int, size: int | None) -> None:
    if size is not None and size < needed:
        raise BadArchive(f"it is cut short: it ends at byte {size:,}, before byte {needed:,}")


def _bad_header(block: bytes, offset: int) -> BadArchive:
    if offset == 0:
        return BadArchive(f"it is not a tar archive, plain or gzip: it starts with {block[:16]!r}")
    if len(block) < BLOCK:
        return BadArchive(f"it is cut short: it ends within the header at byte {offset:,}")
    return BadArchive(f"the header at byte {offset:,} is damaged")


def _number(field: bytes) -> int:
    if field[0] == 0x80:
        return int.from_bytes(field[1:], "big")
    return int(field.partition(b"\0")[0].strip() or b"0", 8)


def _name(block: bytes) -> bytes:
    prefix = block[_PREFIX].partition(b"\0")[0] if block[_MAGIC] == b"ustar\0" else b""
    return prefix + b"/" + block[_NAME] if prefix else block[_NAME]


def _text(field: bytes) -> str:
    return os.fsdecode(field.partition(b"\0")[0]).removeprefix("./")


def _extension(kind: bytes, content: bytes) -> dict[bytes, bytes]:
    if kind != _PAX:
        return {b"path" if kind == _GNU_NAME else b"linkpath": content}
    values, start = {}, 0
    while content[start : start + 1].strip(b"\0"):  # each is "<length> <key>=<value>\n"
        space = content.index(b" ", start)
        end = start + int(content[start:space])
        if not space < end <= len(content):
            raise ValueError
        key, _, values[key] = content[space + 1 : end - 1].partition(b"=")
        start = end
    return values
