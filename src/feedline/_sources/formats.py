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
from feedline._signatures import Signature, identify
from feedline._sources.annotation_files import COCO_KEY
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.sharded import tar, tfrecord_file
from feedline._sources.text import as_text

Format: TypeAlias = Literal[
    "recordio", "parquet", "tar", "tfrecord", "npy", "idx", "coco", "json", "libsvm", "list", "csv"
]

_START_BYTES = 64 << 10
# bzip2 gives nothing before the end of its first block.
_PACKED_START_BYTES = 1 << 20
_LINES = 20
_FORMATS: dict[Signature, Format] = {
    Signature.RECORDIO: "recordio",
    Signature.PARQUET: "parquet",
    Signature.NPY: "npy",
    Signature.IDX: "idx",
}
_REFUSED = {
    **dict.fromkeys(
        (Signature.JPEG, Signature.PNG, Signature.GIF, Signature.WEBP),
        "it is one image; use fl.decode, or pass its folder",
    ),
    Signature.ARROW: "it is an Arrow or Feather file; save it as Parquet",
    Signature.PICKLE: "it is a pickle, and feedline never unpickles data",
}
_NUMBER = r"[-+]?(?:\d|\.\d|inf|nan)[\w.+-]*"
_SPARSE_ROW = re.compile(rf"(?:{_NUMBER}(?:[,:]{_NUMBER})*|)(?:(?:^|\s+)(?:qid|\d+):{_NUMBER})+\s*")
_IMAGE_NAME = re.compile(
    rf"""\w(?:{"|".join(map(re.escape, IMAGE_EXTENSIONS))})(?:$|[\s,;|"'])""", re.IGNORECASE
)


def format_of(location: str) -> Format:
    start = files.read_start(location, _PACKED_START_BYTES)
    if not tfrecord_file.is_record(start):
        start = _unpacked(start)[:_START_BYTES]
    if not start:
        raise DataError("it is empty", location)
    if tfrecord_file.is_record(start):
        return "tfrecord"
    if tar.is_header(start[: tar.BLOCK]):
        return "tar"
    if found := identify(start, _FORMATS):
        return _FORMATS[found]
    if found := identify(start, _REFUSED):
        raise DataError(_REFUSED[found], location)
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
        if tfrecord_file.is_compressed(start):
            return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(start, _START_BYTES) or start
        if Signature.BZIP2.matches(start):
            return bz2.BZ2Decompressor().decompress(start, _START_BYTES)
        if Signature.XZ.matches(start):
            return lzma.LZMADecompressor().decompress(start, _START_BYTES)
    return start
