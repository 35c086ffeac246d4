"""Spells paths as the disk has them, and values as a line of Python has them."""

import functools
import json
import os
import posixpath
import sys
import unicodedata
from collections.abc import Iterable

from feedline._runtime import files


def as_on_disk(paths: Iterable[str], root: str) -> list[str]:
    """The paths with their slashes and accents as the files below `root` have them.

    It asks the disk only about names that have several spellings, and about each folder once.
    """
    if files.is_web(root):
        # A client drops everything from a bare "#" on, and would ask for another file.
        paths = (path if files.is_remote(path) else path.replace("#", "%23") for path in paths)
    ascii_locale = sys.getfilesystemencoding() == "ascii"

    def encodable(name: str) -> str:
        return os.fsdecode(name.encode(errors="surrogateescape")) if ascii_locale else name

    def exists(path: str) -> bool:
        return os.path.lexists(posixpath.join(root, path))

    def respelled(path: str) -> str:
        if path.isascii():
            return path
        folder, slash, name = path.rpartition("/")
        folder = respelled_folder(folder) + slash
        # macOS may store an accent as a character of its own, and finds the file either way.
        names = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
        spellings = [folder + encodable(spelling) for spelling in dict.fromkeys(names)]
        return next(filter(exists, spellings), spellings[0]) if spellings[1:] else spellings[0]

    def with_slashes(path: str) -> str:
        return path.replace("\\", "/") if "\\" in path and not exists(encodable(path)) else path

    respelled_folder = functools.cache(respelled)
    return [respelled(with_slashes(path)) for path in paths]


def literal(value: object) -> str:
    """The value as Python source, with the double quotes of the docs."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    is_text = isinstance(value, str) and value.isprintable()
    return json.dumps(value, ensure_ascii=False) if is_text else repr(value)
