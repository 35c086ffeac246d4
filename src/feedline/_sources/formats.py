"""Tells a file's format from its first bytes."""

import bz2
import contextlib
import lzma
import re
import zlib
from typing import Literal, TypeAlias

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.annotation_files import COCO_KEY
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.records.recordio_format import MAGIC
from feedline._sources.sharded import tar, tfrecord
from feedline._sources.text import as_text

Format: TypeAlias = Literal[
    "recordio", "parquet", "tar", "tfrecord", "npy", "idx", "coco", "json", "libsvm", "list", "csv"
]

_START_BYTES = 64 << 10
# bzip2 gives nothing before the end of its first block.
_PACKED_START_BYTES = 1 << 20
_LINES = 20
_MAGICS: dict[Format, bytes] = {
    "recordio": re.escape(MAGIC.to_bytes(4, "little")),
    "parquet": rb"PAR1[\x15\x00-\x08]",
    "npy": rb"\x93NUMPY",
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x20]",
}
_REFUSED = {
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF": "it is one image; use fl.decode, or pass its folder",
    rb"ARROW1": "it is an Arrow or Feather file; save it as Parquet",
    rb"\x80[\x02-\x05]": "it is a pickle, and feedline never unpickles data",
}
_NUMBER = r"[-+]?(?:\d|\.\d|inf|nan)[\w.+-]*"
_SPARSE_ROW = re.compile(rf"(?:{_NUMBER}(?:[,:]{_NUMBER})*|)(?:(?:^|\s+)(?:qid|\d+):{_NUMBER})+\s*")
_IMAGE_NAME = re.compile(
    rf"""\w(?:{"|".join(map(re.escape, IMAGE_EXTENSIONS))})(?:$|[\s,;|"'])""", re.IGNORECASE
)


def format_of(location: str) -> Format:
    start = files.read_start(location, _PACKED_START_BYTES)
    if not tfrecord.is_record(start):
        start = _unpacked(start)[:_START_BYTES]
    if not start:
        raise DataError("it is empty", location)
    if tfrecord.is_record(start):
        return "tfrecord"
    if tar.is_header(start[: tar.BLOCK]):
        return "tar"
    for name, magic in _MAGICS.items():
        if re.match(magic, start):
            return name
    for magic, cause in _REFUSED.items():
        if re.match(magic, start):
            raise DataError(cause, location)
    refuse_known_bad_file(start, location)
    text = as_text(start, "replace")
    if re.search(r"[\0-\x08]", text):
        raise DataError(f"its format is unknown: it starts with {start[:16]!r}", location)
    return _format_of_text(text, len(start) < _START_BYTES)


def _format_of_text(text: str, whole: bool) -> Format:
    if text.lstrip().startswith(("{", "[")):
        if COCO_KEY.search(text) and text.lstrip().startswith("{"):
            return "coco"
        if re.match(r'\s*(\[\s*)?\{\s*"', text):
            return "json"
    if not whole:  # the last word may be cut
        text = text[: max(map(text.rfind, " \t\r\n,")) + 1] or text
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"][:_LINES]
    rows = [line.partition("#")[0].strip() for line in lines]
    sparse = [row for row in rows if len(row.split()) > 1 or ":" in row]
    if sparse and 2 * sum(bool(_SPARSE_ROW.fullmatch(row)) for row in sparse) > len(sparse):
        return "libsvm"
    return "list" if any(map(_IMAGE_NAME.search, lines)) else "csv"


def _unpacked(start: bytes) -> bytes:
    # Text may begin like a compressed file.
    with contextlib.suppress(OSError, zlib.error, lzma.LZMAError):
        if tfrecord.is_compressed(start):
            return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(start, _START_BYTES) or start
        if start.startswith(b"BZh"):
            return bz2.BZ2Decompressor().decompress(start, _START_BYTES)
        if start.startswith(b"\xfd7zXZ"):
            return lzma.LZMADecompressor().decompress(start, _START_BYTES)
    return start
