"""The classes and colours of painted masks, from the files in which tools list them."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._codecs.options import MAX_PIXELS, Undecodable
from feedline._codecs.planes import Deferred, open_planes
from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.layouts.delimited import body_rows, head_of
from feedline._sources.layouts.tree import Tree
from feedline._sources.text import read_lines

Color: TypeAlias = tuple[int, int, int]
# A line's number, its class, and its red, green and blue if it has a colour.
_Entry: TypeAlias = tuple[int, str, list[str]]

# The colour that VOC gives to pixels that training should ignore.
VOID_COLOR = (224, 224, 192)

_BLACK = (0, 0, 0)
_CHANNELS = ("red", "green", "blue")
_NEEDS = "it must have a name, and red, green and blue from 0 to 255"
_FILE = re.compile(r"(?i)(label_?map|label_?colou?rs|(label_)?class_?dict\w*)\.(txt|csv)")
_RGB = r"(?P<r>\d+)[\s,;]+(?P<g>\d+)[\s,;]+(?P<b>\d+)"
# CVAT's `cat:255,0,0::`, a table's `cat,255,0,0`, and CamVid's `255 0 0 cat`.
_LINES = (
    re.compile(rf"{_RGB}[\s,;]+(?P<name>.*\D.*)"),
    re.compile(rf"(?P<name>.+?)\s*[:,;\t]\s*{_RGB}(:.*)?"),
    re.compile(r"(?P<name>[^:]+)::.*"),
)


class Palette(NamedTuple):
    """The name of each class, and the class of each colour."""

    names: list[str]
    colors: dict[Color, int]


def is_palette(name: str) -> bool:
    """Whether a file is named like a table of classes and colours."""
    return _FILE.fullmatch(name) is not None


def palette_in(tree: Tree) -> Palette | None:
    """Reads the colour table at the top of a tree, if any. Its lines are the classes in order."""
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
    """Yields the entries of a CSV file, by the names of the channels if its header has them."""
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
    """Yields the entries of a file whose lines have one of the forms in `_LINES`."""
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


def pixels_of(file: str, as_colors: bool) -> NDArray[Any] | None:
    """A mask's pixels as HWC, or None if it is damaged. That is reported when its sample is read.

    Args:
        as_colors: whether a file with a palette gives its colours, and not their indices.
    """
    try:
        with files.reading(file) as opened:
            planes = open_planes(opened.read(), MAX_PIXELS, as_colors)
        return np.atleast_3d(planes.load() if isinstance(planes, Deferred) else planes)
    except (Undecodable, DataError):
        return None


def is_painted(file: str) -> bool:
    """Whether a mask holds colours, and not grey levels or the indices of a palette."""
    pixels = pixels_of(file, as_colors=False)
    if pixels is None or pixels.shape[2] not in (3, 4) or pixels.dtype != np.uint8:
        return False
    return bool((pixels[..., 1:3] != pixels[..., :1]).any())


def colors_in(file: str, most: int) -> set[Color]:
    """At most `most` of the colours in which a mask is shown."""
    if (pixels := pixels_of(file, as_colors=True)) is None:
        return set()
    flat = pixels[..., [0, 1, 2] if pixels.shape[2] > 2 else [0, 0, 0]].reshape(-1, 3)
    starts = flat[np.append(True, (flat[1:] != flat[:-1]).any(axis=1))]
    return set(map(tuple, np.unique(starts, axis=0)[:most].tolist()))


def has_colors_of(colors: Collection[Color], masks: Iterable[str]) -> bool:
    """Whether the masks show only these colours, though they may be stored as greys or indices.

    Black alone proves nothing, since it is also the class number 0.
    """
    shown = {color for file in masks if colors for color in colors_in(file, len(colors) + 2)}
    return bool(shown - {_BLACK}) and shown <= {*colors, VOID_COLOR}


def colors_of_values(masks: Iterable[str]) -> dict[Color, int]:
    """The stored value behind each colour, for masks of grey levels or of VOC's palette."""
    shown = {color for file in masks for color in colors_in(file, 256)}
    is_grey = all(red == green == blue for red, green, blue in shown)
    return {(n, n, n): n for n in range(256)} if is_grey else voc_colors()


def voc_colors() -> dict[Color, int]:
    """The class of each colour in VOC's palette.

    It deals the bits of a class number to red, green and blue in turn, from their highest bit down.
    """

    def level(number: int, channel: int) -> int:
        return sum((number >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3))

    return {(level(n, 0), level(n, 1), level(n, 2)): n for n in range(256)}
