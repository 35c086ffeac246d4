"""Finds sounds, videos and frames in folders and in list files."""

import posixpath
import re
from typing import NamedTuple

from feedline import DataError
from feedline._interface.formats import list_folder, read_lines
from feedline._interface.support import files, warn

# A path may hold spaces if it has an extension.
_LINE = re.compile(r"(.+?\.\w+|\S+)\s+([+-]?\d{1,10})(?:\s+(.*))?")


class Line(NamedTuple):
    """A line of a list file: a path, a label, and any further words."""

    path: str
    label: int
    rest: list[str]
    number: int


def read_list(file: str, root: str) -> list[Line]:
    """Reads the lines of `path label`. Relative paths start at `root`."""
    lines, others = [], []
    for number, text in enumerate(map(str.strip, read_lines(file)), 1):
        if match := _LINE.fullmatch(text):
            is_absolute = match[1].startswith("/") or files.is_remote(match[1])
            path = match[1] if is_absolute else files.join(root, match[1].removeprefix("./"))
            lines.append(Line(path, int(match[2]), (match[3] or "").split(), number))
        elif text:
            others.append(number)
    if not lines:
        raise DataError("none of its lines has a path and a label, as in 'cat/1.wav 0'", file)
    if others:
        warn(f"{file}: {len(others)} lines such as line {others[0]} lack a label and are left out")
    return lines


def files_by_folder(root: str, extensions: tuple[str, ...]) -> dict[str, list[str]]:
    """Returns the sorted paths below each subfolder, by its name. Those at the top are under ""."""
    listing = list_folder(root, ignored=["__MACOSX"])
    found = {
        folder: [
            files.join(root, name)
            for name in sorted([*own.images, *own.others], key=posixpath.split)
            if name.lower().endswith(extensions)
        ]
        for folder, own in [*listing.folders.items(), ("", listing.top)]
    }
    if not any(found.values()):
        raise DataError(f"it holds no files that end in {' '.join(extensions)}", root)
    return found


def files_by_class(root: str, extensions: tuple[str, ...]) -> dict[str, list[str]]:
    """Returns the paths below each class folder; or without any, those at the top under ""."""
    found = files_by_folder(root, extensions)
    loose = found.pop("")
    if not any(found.values()):
        return {"": loose}
    if loose:
        warn(
            f"{len(loose)} files such as {loose[0]} lie outside the class folders and are left out"
        )
    return found
