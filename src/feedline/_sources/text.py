"""Turns bytes into text, lines or JSON."""

import codecs
import json
from typing import Any

from feedline._errors import DataError
from feedline._runtime import files
from feedline._types import PathLike

# UTF-32 comes first, since one of its marks begins with one of UTF-16.
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}


def wide_encoding(start: bytes) -> str | None:
    """The encoding that a byte-order mark names, if it is UTF-16 or UTF-32."""
    return next((name for marks, name in _MARKS.items() if start.startswith(marks)), None)


def as_text(data: bytes, errors: str = "strict") -> str:
    """Decodes UTF-8, or the encoding that a byte-order mark names."""
    return data.decode(wide_encoding(data) or "utf-8-sig", errors)


def as_utf8(data: bytes, path: PathLike) -> bytes:
    """A file's text in UTF-8, without a byte-order mark or DOS's end mark. Raises DataError."""
    try:
        return (data if data.isascii() else as_text(data).encode()).removesuffix(b"\x1a")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError("it is not UTF-8; save it in that encoding", path, line=line) from None


def parse_json(data: bytes, path: PathLike, lines_above: int = 0) -> Any:
    """The value of a JSON text that starts below `lines_above` in its file. Raises DataError."""
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        line = lines_above + error.lineno
        raise DataError(f"it is not valid JSON: {error.msg}", path, line=line) from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"it is not valid JSON: {error}", path) from None


def read_text_start(location: str, count: int = 64 << 10) -> str:
    """The text of a file's first `count` bytes, for recognising its format."""
    return as_text(files.read_start(location, count), "replace")


def read_lines(path: PathLike) -> list[str]:
    """The lines of a file in UTF-8, or in what a byte-order mark says, with any line ends.

    Other bytes are kept as the file system spells them, since they may be part of a file name.
    """
    with files.reading(str(path)) as file:
        return lines_of(file.read(), path)


def lines_of(data: bytes, path: PathLike) -> list[str]:
    """As `read_lines`, for the content of a file that has been read."""
    text = as_text(data, "replace" if wide_encoding(data) else "surrogateescape")
    if "\0" in text:
        raise DataError("it is not text in UTF-8, or in UTF-16 with a byte-order mark", path)
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
