"""Finds sounds, videos and frames in folders and in list files."""

import posixpath
import re
from typing import NamedTuple

from feedline import DataError
from feedline._interface.formats import as_on_disk, list_folder, read_lines
from feedline._interface.support import files, warn

# A path may hold spaces if it has an extension.
_LINE = re.compile(r"(.+?\.\w+|\S+)\s+([+-]?\d{1,10})(?:\.0*)?(?:\s+(.*))?")


class Line(NamedTuple):
    """A line of a list file: a path, a label, and any further words."""

    path: str
    label: int
    rest: list[str]
    number: int


def read_list(file: str, root: str) -> list[Line]:
    """Reads the lines of `path label`. Relative paths start at `root`."""
    matches, others = {}, []
    for number, text in enumerate(map(str.strip, read_lines(file)), 1):
        if match := _LINE.fullmatch(text):
            matches[number] = match
        elif text:
            others.append(number)
    if not matches:
        raise DataError("none of its lines has a path and a label, as in 'cat/1.wav 0'", file)
    if others:
        warn(f"{file}: {len(others)} lines such as line {others[0]} lack a label and are left out")
    paths = as_on_disk((match[1] for match in matches.values()), root)
    return [
        Line(_located(path, root), int(match[2]), (match[3] or "").split(), number)
        for path, (number, match) in zip(paths, matches.items(), strict=True)
    ]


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


def _located(path: str, root: str) -> str:
    is_absolute = path.startswith("/") or files.is_remote(path)
    return path if is_absolute else files.join(root, path.removeprefix("./"))
