"""The arguments that name a data set, and the source that they open."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from feedline import (
    Audio,
    DataError,
    Files,
    ImageFolder,
    Label,
    Source,
    Text,
    Typed,
    Video,
    Voc,
    Yolo,
)
from feedline import open as open_source
from feedline._interface.formats import SplitNeeded, class_names
from feedline._interface.media import medium_of
from feedline._interface.support import Ints, plain
from feedline.cli import _options, _terminal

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


@dataclass(frozen=True)
class Data:
    """`source` gives images if the data can be taken for images, and `opened` is the original."""

    path: str | list[str]
    options: list[_options.Option]
    opened: Source
    source: Source

    @classmethod
    def open(cls, paths: Sequence[str], settings: Sequence[str] | None) -> "Data":
        path = paths[0] if len(paths) == 1 else list(paths)
        options = list(map(_options.parse, settings or ()))
        source = opened = _opened(path, {option.name: option.value for option in options})
        if declared := undeclared_media(opened):
            source = Typed(opened, **declared)
        elif opened.schema.pictures or not opened.schema._media:
            with contextlib.suppress(ValueError):  # arrays that are not pixels
                source = opened._adapted(images=True)
        return cls(path, options, opened, source)

    @classmethod
    def of_each_split(
        cls, paths: Sequence[str], settings: Sequence[str] | None
    ) -> dict[str, "Data"]:
        """All splits if there are some and none was chosen, or else the data under ""."""
        try:
            return {"": cls.open(paths, settings)}
        except SplitNeeded as error:
            if not error.splits:
                raise
            return {s: cls.open(paths, [*(settings or ()), f"split={s!r}"]) for s in error.splits}

    @property
    def split(self) -> str | None:
        return next((str(option.value) for option in self.options if option.name == "split"), None)

    @property
    def has_images(self) -> bool:
        return "image" in self.source.schema.pictures

    @property
    def medium(self) -> str | None:
        """The field of its videos or sounds, if it has no images."""
        own = (n for n, kind in self.source.schema.items() if isinstance(kind, Video | Audio))
        return None if self.has_images else next(own, None)

    @property
    def classes(self) -> dict[int, str]:
        return class_names(self.opened)

    def require_images(self, command: str) -> None:
        if not self.has_images:
            raise ValueError(f"{command} needs images, and {self.opened!r} has none")

    def require_outside(self, output: Path, argument: str) -> None:
        """A new file or folder among the images would be a sample or a class from then on."""
        root = self.opened.root if isinstance(self.opened, ImageFolder) else None
        if isinstance(self.opened, Files | Voc | Yolo):
            root = Path(self.opened.keys[0]).parent
        if isinstance(root, Path) and output.resolve().is_relative_to(root.resolve()):
            raise typer.BadParameter(
                f"{plain(output)} would become part of the data; choose a place outside "
                f"{plain(root)}",
                param_hint=argument,
            )

    def shuffled(self, seed: int = 0, limit: int = 0) -> Ints:
        """The start of a shuffled epoch, which is cheap to read even where blocks are costly."""
        count = min(limit or len(self.source), len(self.source))
        return self.opened._shuffled(seed, 0)[np.arange(count)]

    def some(self, limit: int) -> Ints:
        """All samples in order, or `limit` random ones if there are more. 0 is no limit."""
        if 0 < limit < len(self.source):
            return self.shuffled(limit=limit)
        return np.arange(len(self.source))


def undeclared_media(source: Source) -> dict[str, Any]:
    """The kinds for shards with a field such as "mp4" or "flac", which they deliver as bytes."""
    schema, kinds = source.schema, {"video": Video, "audio": Audio}
    for name in () if schema._media else schema:
        if (medium := medium_of(f".{name}")) in kinds:
            assert medium
            others = {n: kind() for n, kind in (("label", Label), ("text", Text)) if n in schema}
            return {medium: kinds[medium](name), **others}
    return {}


def _opened(path: str | list[str], options: dict[str, Any]) -> Source:
    try:
        with _terminal.progress("Opening", None):
            source = open_source(path, **options)
    except TypeError as error:
        if unknown := re.search(r"unexpected keyword argument ('\w+')", str(error)):
            raise _options.refusal(f"the source for this data takes no {unknown[1]}") from None
        raise
    if not len(source):
        raise DataError("it holds no samples", path if isinstance(path, str) else path[0])
    return source
