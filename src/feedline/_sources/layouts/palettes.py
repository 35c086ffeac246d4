"""The classes and colours of painted masks, from the files in which tools list them."""

import re
from typing import NamedTuple, TypeAlias

from feedline._errors import DataError
from feedline._sources.layouts.tree import Tree
from feedline._sources.text import read_lines

Color: TypeAlias = tuple[int, int, int]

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
    for number, line in enumerate(read_lines(file), 1):
        if not (line := line.replace('"', "").strip(" \t,;\x1a")) or line.startswith("#"):
            continue
        if found := next(filter(None, (form.fullmatch(line) for form in _LINES)), None):
            if "r" in found.groupdict():
                color = int(found["r"]), int(found["g"]), int(found["b"])
                if color in palette.colors or max(color) > 255:
                    raise DataError(f"{color} is no colour, or is taken", file, line=number)
                palette.colors[color] = len(palette.names)
            palette.names.append(found["name"].strip())
        elif palette.names:
            raise DataError("it must have a name, and red, green and blue", file, line=number)
    return palette if palette.names else None


def voc_colors() -> dict[Color, int]:
    """VOC deals the bits of a number to red, green and blue in turn, highest bit first."""

    def level(number: int, channel: int) -> int:
        return sum((number >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3))

    return {(level(n, 0), level(n, 1), level(n, 2)): n for n in range(256)}
