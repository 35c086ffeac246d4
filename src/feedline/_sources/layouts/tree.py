"""Lists the files below a folder once, for all the layouts that look into it."""

import functools
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypeVar

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.base import Source
from feedline._sources.folder_listing import SYSTEM_NAMES, neighbours
from feedline._sources.splits import is_split, split_of

# The function that opens each split with the user's options. Data without splits has only "".
Export: TypeAlias = dict[str, Callable[..., Source]]
_Item = TypeVar("_Item")

# A limit lets the listing follow links, even those that loop.
DEEPEST = 8


class Tree:
    """The files below a folder.

    Attributes:
        names: their sorted paths, relative to `root`.
    """

    def __init__(self, root: str, names: list[str] | None = None, depth: int = DEEPEST) -> None:
        self.root = root.rstrip("/") or "/"
        if names is None:
            if not files.is_web(root) and not files.status(root).is_folder:
                raise DataError("it is a file, not a folder", root)
            listed = files.names_in(root, depth)
            names = [name for name in listed if SYSTEM_NAMES.isdisjoint(name.split("/"))]
        self.names = names

    def __contains__(self, name: str) -> bool:
        return name in self._set

    @functools.cached_property
    def _set(self) -> frozenset[str]:
        return frozenset(self.names)

    @functools.cached_property
    def images(self) -> list[str]:
        """The names of all images."""
        return self.ending(*IMAGE_EXTENSIONS)

    @functools.cached_property
    def top(self) -> list[str]:
        """The names of the files directly in the root."""
        return [name for name in self.names if "/" not in name]

    @functools.cached_property
    def folders(self) -> list[str]:
        """The folders directly in the root that hold any file."""
        return sorted({name.partition("/")[0] for name in self.names if "/" in name})

    def ending(self, *extensions: str) -> list[str]:
        """The names that have one of these lower-case endings, in any case."""
        return [name for name in self.names if name.lower().endswith(extensions)]

    def at(self, name: str) -> str:
        """The location of a name."""
        return files.join(self.root, name) if name else self.root

    def below(self, folder: str) -> "Tree":
        """The tree of a subfolder, without listing it again."""
        start = f"{folder}/"
        inside = [name.removeprefix(start) for name in self.names if name.startswith(start)]
        return Tree(self.at(folder), inside) if folder else self


def splits_beside(folder: str) -> list[str]:
    """The locations of the other splits, if the folder is one, such as export/valid."""
    above, own = posixpath.split(folder)
    others = neighbours(above) if is_split(own) else []
    return [files.join(above, name) for name in others if is_split(name) and name != own]


def by_split(names: Iterable[str]) -> dict[str, list[str]]:
    """Groups relative paths by the split that their folders name, or under "" if they name none."""
    splits: dict[str, list[str]] = {}
    for folder, inside in by_folder(names).items():
        splits.setdefault(split_of(folder), []).extend(inside)
    return {split: sorted(inside) for split, inside in splits.items()}


def split_of_file(name: str) -> str:
    """The split that a file's folders name, or else its own name, as `train-0.tar` does; or ""."""
    words = re.findall(r"[^\W_]+", stem_of(name))
    return split_of(name.rpartition("/")[0]) or next(filter(is_split, reversed(words)), "")


def by_folder(names: Iterable[str]) -> dict[str, list[str]]:
    """Groups relative paths by their folders."""
    folders: dict[str, list[str]] = {}
    for name in names:
        folders.setdefault(name.rpartition("/")[0], []).append(name)
    return folders


def without_extension(name: str) -> str:
    """The path without its last extension."""
    return posixpath.splitext(name)[0]


def stem_of(name: str) -> str:
    """The file's name without its folders and its last extension."""
    return without_extension(name.rpartition("/")[2])


def is_image(name: str) -> bool:
    """Whether a file is named like an image."""
    return name.lower().endswith(IMAGE_EXTENSIONS)


def spread(items: Sequence[_Item], most: int = 16) -> Sequence[_Item]:
    """At most `most` items, evenly spaced over the sequence."""
    return items[:: len(items) // most + 1]
