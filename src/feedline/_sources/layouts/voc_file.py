"""Parses an annotation file of Pascal VOC."""

import math
import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from feedline._errors import DataError

VOC_CLASSES = (
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair"),
    *("cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)

_DATABASE = re.compile(r"\bVOC ?20(0[5-9]|1[0-2])\b")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class VocObject(NamedTuple):
    """One object, with the line of the file on which it starts."""

    name: str
    box: tuple[float, ...]
    difficult: bool
    line: int


class VocFile(NamedTuple):
    """The content of one annotation file.

    Attributes:
        size: the image's height and width as the file states them, or zeros.
        is_original: whether the file is one of the VOC challenge's own.
    """

    size: tuple[int, int]
    objects: list[VocObject]
    is_original: bool = False


def parse_voc(data: bytes, file: str) -> VocFile:
    """Parses an annotation file, or raises DataError. Parts such as a person's head are ignored."""
    root, lines = _tree(data, file)
    if root.tag != "annotation":
        raise DataError(f"its root is <{root.tag}>, and not VOC's <annotation>", file)

    def number(parent: Element, tag: str, default: str = "") -> float:
        text = (parent.findtext(tag) or "").strip() or default
        try:
            if math.isfinite(value := float(text)) and abs(value) < 2**31:
                return value
        except ValueError:
            pass
        line = lines[next(iter(parent.findall(tag)), parent)]
        raise DataError(f"<{tag}> must hold a number, not {text[:40]!r}", file, line=line)

    objects = []
    for each in root.findall("object"):
        name, line = (each.findtext("name") or "").strip(), lines[each]
        difficult = _FLAGS.get((each.findtext("difficult") or "").strip().lower())
        if not name or difficult is None:
            cause = "an object needs a <name>, and its <difficult> must be 0 or 1"
            raise DataError(cause, file, line=line)
        left, top, right, bottom = (number(each, f"bndbox/{tag}") for tag in _CORNERS)
        box = min(left, right), min(top, bottom), max(left, right), max(top, bottom)
        objects.append(VocObject(name, box, difficult, line))
    height, width = (int(number(root, f"size/{tag}", "0")) for tag in ("height", "width"))
    # Converters copy the challenge's header too, but seldom for its classes alone.
    is_original = bool(_DATABASE.search(root.findtext("source/database") or ""))
    is_original &= all(each.name in VOC_CLASSES and min(each.box) >= 1 for each in objects)
    return VocFile((height, width), objects, is_original)


def _tree(data: bytes, file: str) -> tuple[Element, dict[Element, int]]:
    """Parses XML without expanding entities. Returns the root, and the line of each element."""
    parser, builder, lines = expat.ParserCreate(), TreeBuilder(), {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        lines[builder.start(tag, attributes)] = parser.CurrentLineNumber

    def refuse(*_: object) -> None:
        cause = "it uses an entity of its own, and feedline expands none"
        raise DataError(cause, file, line=parser.CurrentLineNumber)

    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(data, True)
    except DataError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two are of encodings
        line = getattr(error, "lineno", None)
        raise DataError(f"it is not valid XML: {error}", file, line=line) from None
    return builder.close(), lines
