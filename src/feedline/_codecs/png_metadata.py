"""Keeps a PNG's metadata from stopping its decode: only what may hold the orientation is read."""

import functools
import zlib
from collections.abc import Callable
from typing import Any

from feedline._codecs.patching import patch

_ORIENTATION_KEYWORDS = (b"Raw profile type exif\0", b"XML:com.adobe.xmp\0", b"exif\0")
_LONGEST_KEYWORD = 80
# A little compressed text can fill any memory. What lies beyond this is left unread.
_MOST_TEXT = 64 << 20


def may_have_orientation(data: bytes) -> bool:
    return b"eXIf" in data or any(keyword in data for keyword in _ORIENTATION_KEYWORDS)


def relax(plugin: Any) -> None:
    """Edits the private PngImagePlugin, which refuses a profile or text of more than 1 MiB."""
    patch(plugin, "_safe_zlib_decompress", _inflated)
    stream = plugin.PngStream
    patch(stream, "check_text_memory", lambda self, length: None)
    for name in ("chunk_iCCP", "chunk_tEXt", "chunk_zTXt", "chunk_iTXt"):
        patch(stream, name, functools.partialmethod(_read_chunk, getattr(stream, name, None)))


def _inflated(text: bytes) -> bytes:
    return zlib.decompressobj().decompress(text, _MOST_TEXT)


def _read_chunk(stream: Any, parse: Callable[..., bytes], start: int, length: int) -> bytes:
    keyword = stream.fp.read(_LONGEST_KEYWORD)
    stream.fp.seek(start)
    if keyword.startswith(_ORIENTATION_KEYWORDS):
        return parse(stream, start, length)
    chunk: bytes = stream.fp.read(length)
    return chunk
