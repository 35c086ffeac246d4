"""Turns a text file into lines."""

import codecs

from feedline._errors import DataError
from feedline._runtime import files
from feedline._types import PathLike


def read_lines(path: PathLike) -> list[str]:
    """UTF-8, or UTF-16 with a byte-order mark, with any line ends.

    Other bytes are kept as the file system spells them, since they may be part of a file name.
    """
    with files.reading(str(path)) as file:
        data = file.read()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        text = data.decode("utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise DataError("it is not text in UTF-8, or in UTF-16 with a byte-order mark", path)
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
