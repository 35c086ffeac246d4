"""Path templates such as "masks/{id}_mask.png": filling them in, and matching files to them."""

import re
import string
from collections.abc import Mapping, Sequence
from typing import Any

from feedline._fields.kind import Kind
from feedline._fields.run_lengths import RunLengths
from feedline._runtime import files
from feedline._sources.layouts.tree import DEEPEST, Tree

_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*"}


class Template:
    """A path in which `{key}` is a value, `*` any part of a name, and `**/` any folders.

    Args:
        extensions: the only endings that a final `*` may stand for, if there are any.

    Attributes:
        keys: the names in braces, each once.
        folder: the folders before the first key or wildcard, with a final slash, or "".
    """

    def __init__(self, text: str, extensions: tuple[str, ...] = ()) -> None:
        # A picture's "{id}.*" does not mean its caption or its labels.
        self._endings = extensions if extensions and text.endswith("*") else ("",)
        self.text = text = text.removeprefix("./")
        try:
            self._parts = list(string.Formatter().parse(text))
        except ValueError as error:
            raise ValueError(f"the template {text!r} is faulty: {error}") from None
        self.keys = list(dict.fromkeys(key for _, key, _, _ in self._parts if key is not None))
        if "" in self.keys:
            raise ValueError(f"the template {text!r} needs a name between its braces")
        self.is_wild = any("*" in literal for literal, *_ in self._parts)
        start = re.split(r"[{}*]", text, maxsplit=1)[0]
        self.folder = start[: start.rfind("/") + 1]

    def filled(self, values: Mapping[str, Any]) -> str:
        """The path for these values of the keys. Raises ValueError if one is empty."""
        pieces = []
        for literal, key, form, _ in self._parts:
            pieces += [literal, "" if key is None else _text(key, values[key], form or "")]
        return "".join(pieces)

    def matches(self, root: str) -> dict[str, tuple[str, ...]]:
        """The files that fit, in sorted order, each with the values of `keys`."""
        folder, rest = located(self.folder, root), self.text[len(self.folder) :]
        if not files.offers(folder):
            return {}
        tree = Tree(folder, depth=DEEPEST if "**" in rest else rest.count("/") + 1)
        pattern = Template(rest)._pattern()
        names = tree.ending(*self._endings)
        return {tree.at(m[0]): m.groups() for m in map(pattern.fullmatch, names) if m}

    def _pattern(self) -> re.Pattern[str]:
        pieces, seen = [], list[str]()
        for literal, key, form, _ in self._parts:
            for piece in re.split(r"(\*\*/|\*)", literal):
                pieces.append(_WILDCARDS.get(piece, re.escape(piece)))
            if key in seen:
                pieces.append(f"(?:\\{seen.index(key) + 1})")
            elif key is not None:
                seen.append(key)
                pieces.append(r"(\d+)" if (form or "").endswith("d") else "([^/]+)")
        return re.compile("".join(pieces), re.DOTALL)


class Partners:
    """Finds the one file that a template gives for a sample's values."""

    def __init__(self, template: Template, root: str) -> None:
        self.template, self._root = template, root
        self._found: dict[tuple[str, ...], list[str]] = {}
        for file, values in template.matches(root).items() if template.is_wild else ():
            self._found.setdefault(values, []).append(file)

    def file_for(self, values: Sequence[Any]) -> str:
        """The file for these values of the template's keys. Raises ValueError if several fit."""
        named = dict(zip(self.template.keys, values, strict=True))
        found = self._found.get(tuple(_text(key, value, "") for key, value in named.items()), [])
        if len(found) > 1:
            raise ValueError(f"both {found[0]} and {found[1]} fit {self.template.text!r}")
        return found[0] if found else located(self.template.filled(named), self._root)


def file_extensions(kind: Kind) -> tuple[str, ...]:
    """The endings of the files that a kind decodes itself. It has none if it needs their text."""
    return () if isinstance(kind, RunLengths) else kind._extensions


def located(path: str, root: str) -> str:
    """The location of a path, which starts at `root` unless it is absolute or a URL."""
    if path.startswith("/") or files.is_remote(path):
        return path
    return files.join(root, path.removeprefix("./"))


def _text(key: str, value: Any, form: str) -> str:
    if value is None or value != value or value == "":
        raise ValueError(f"its {key!r} is empty")
    # pandas makes floats of a column of whole numbers that has a gap.
    is_whole = isinstance(value, float) and value.is_integer() and not form.endswith("f")
    if is_whole or (isinstance(value, str) and form.endswith("d")):
        value = int(value)
    return format(value, form)


def escaped(text: str) -> str:
    """The text with its braces doubled, so that a template takes it literally."""
    return text.replace("{", "{{").replace("}", "}}")
