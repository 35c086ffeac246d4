"""The classes and colours of painted masks, from the files in which tools list them."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from feedline._errors import DataError
from feedline._sources.layouts.delimited import body_rows, head_of
from feedline._sources.layouts.tree import Tree
from feedline._sources.text import read_lines

Color: TypeAlias = tuple[int, int, int]
# A line's number, its class, and its red, green and blue if it has a colour.
_Entry: TypeAlias = tuple[int, str, list[str]]

_CHANNELS = ("red", "green", "blue")
_NEEDS = "it must have a name, and red, green and blue from 0 to 255"
_FILE = re.compile(r"(?i)(label_?map|label_?colou?rs|class_?dict\w*)\.(txt|csv)")
_RGB = r"(?P<r>\d+)[\s,;]+(?P<g>\d+)[\s,;]+(?P<b>\d+)"
# CVAT's `cat:255,0,0::`, a table's `cat,255,0,0`, and CamVid's `255 0 0 cat`.
_LINES = (
    re.compile(rf"{_RGB}[\s,;]+(?P<name>.*\D.*)"),
    re.compile(rf"(?P<name>.+?)\s*[:,;\t]\s*{_RGB}(:.*)?"),
    re.compile(r"(?P<name>[^:]+)::.*"),
)


class Palette(NamedTuple):
    """`colors` has the class of each colour."""

    names: list[str]
    colors: dict[Color, int]


def is_palette(name: str) -> bool:
    return _FILE.fullmatch(name) is not None


def palette_in(tree: Tree) -> Palette | None:
    """Classes are numbered in the order of the lines."""
    if (file := next(map(tree.at, filter(is_palette, tree.top)), None)) is None:
        return None
    palette = Palette([], {})
    for line, name, levels in _rows(file) if file.lower().endswith(".csv") else _lines(file):
        if levels:
            if not (name and all(re.fullmatch(r"\d{1,3}(\.0*)?", level) for level in levels)):
                raise DataError(_NEEDS, file, line=line)
            red, green, blue = (int(float(level)) for level in levels)
            if (color := (red, green, blue)) in palette.colors or max(color) > 255:
                raise DataError(f"{color} is no colour, or is taken", file, line=line)
            palette.colors[color] = len(palette.names)
        palette.names.append(name)
    return palette if palette.names else None


def _rows(file: str) -> Iterator[_Entry]:
    """Of a table whose header names the channels."""
    data = "\n".join(read_lines(file)).encode(errors="replace")
    head = head_of(data, file)
    columns = [name.lower() for name in head.rows[0]]
    places = [
        at for each in _CHANNELS for at, name in enumerate(columns) if name in (each, each[0])
    ]
    if len(places) != 3:
        yield from _lines(file)
        return
    named = [at for at, name in enumerate(columns) if re.search("name|class|label", name)]
    named = [at for at in named if not columns[at].endswith(("id", "index"))]
    for (_, line), cells in body_rows(data, head.delimiter, head.skipped + 1):
        if not cells[0].startswith(("#", "\x1a")):
            if len(cells) != len(columns) or not named:
                raise DataError(_NEEDS, file, line=line)
            yield line, cells[named[0]], [cells[at] for at in places]


def _lines(file: str) -> Iterator[_Entry]:
    lines = ((number, line.strip(" \t,;\x1a")) for number, line in enumerate(read_lines(file), 1))
    kept = [(number, line) for number, line in lines if line and not line.startswith("#")]
    matches = [
        next(filter(None, (form.fullmatch(line) for form in _LINES)), None) for _, line in kept
    ]
    # A file of this name may also be a plain list of classes, which says nothing of masks.
    for (number, _), found in zip(kept, matches, strict=True) if any(matches) else ():
        if found is None:
            raise DataError(_NEEDS, file, line=number)
        levels = [found[each[0]] for each in _CHANNELS] if "r" in found.groupdict() else []
        yield number, found["name"].strip(), levels


def voc_colors() -> dict[Color, int]:
    """VOC deals the bits of a number to red, green and blue in turn, highest bit first."""

    def level(number: int, channel: int) -> int:
        return sum((number >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3))

    return {(level(n, 0), level(n, 1), level(n, 2)): n for n in range(256)}
