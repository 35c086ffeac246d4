"""The arguments that name a data set, and the source that they open."""

import ast
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import typer

from feedline._sources import opening
from feedline._sources.base import Source
from feedline._sources.class_names import class_names
from feedline._types import Ints
from feedline.cli import _terminal

Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH", help="A folder, files, a pattern or a URL.", show_default=False),
]
Options = Annotated[
    list[str] | None,
    typer.Option(
        "--option",
        "-o",
        metavar="NAME=VALUE",
        help="An argument for the source, such as label=species. May be repeated.",
        show_default=False,
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**64 - 1, help="Chooses another random order.")]

_SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")


@dataclass(frozen=True)
class Data:
    """`source` gives images if the data can be taken for images, and `opened` is the original."""

    path: str | list[str]
    options: dict[str, Any]
    opened: Source
    source: Source

    @classmethod
    def open(cls, paths: Sequence[str], settings: Sequence[str] | None) -> "Data":
        path = paths[0] if len(paths) == 1 else list(paths)
        options = dict(map(_option, settings or ()))
        with _terminal.progress("Opening", None):
            source = opened = opening.open(path, **options)
        with contextlib.suppress(ValueError):  # arrays that are not pixels
            source = opened._for_images()
        if len(splits := [name for name in class_names(opened).values() if name in _SPLITS]) > 1:
            _terminal.warn(
                f"{' and '.join(splits)} are taken for classes; if they are splits, "
                "name the folder of one"
            )
        return cls(path, options, opened, source)

    @property
    def has_images(self) -> bool:
        return self.source._has_images

    @property
    def classes(self) -> dict[int, str]:
        return class_names(self.opened)

    def require_images(self, command: str) -> None:
        if not self.has_images:
            raise ValueError(f"{command} needs images, and {self.opened!r} has none")

    def shuffled(self, seed: int = 0, limit: int = 0) -> Ints:
        """The start of a shuffled epoch, which is cheap to read even where blocks are costly."""
        count = min(limit or len(self.source), len(self.source))
        return self.opened._shuffled(seed, 0)[np.arange(count)]

    def some(self, limit: int) -> Ints:
        """All samples in order, or `limit` random ones if there are more. 0 is no limit."""
        if 0 < limit < len(self.source):
            return self.shuffled(limit=limit)
        return np.arange(len(self.source))


def _option(setting: str) -> tuple[str, Any]:
    name, equals, text = setting.partition("=")
    if not equals or not name.isidentifier():
        raise typer.BadParameter(f"write NAME=VALUE, not {setting!r}", param_hint="--option")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return name, text
