"""Lists the files below a folder of images."""

import functools
import os
import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError, unreadable, warn
from feedline._runtime import files
from feedline._sources.splits import other_splits, splits_in

# What file systems, file servers and tools add, beside names that start with a dot.
SYSTEM_NAMES = frozenset(
    [
        *("@eaDir", "@tmp", "#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot"),
        *("$RECYCLE.BIN", "$Recycle.Bin", "System Volume Information", "lost+found", "__pycache__"),
        *("__MACOSX", "Thumbs.db", "thumbs.db", "ehthumbs.db", "desktop.ini", "Desktop.ini"),
        "Icon\r",
    ]
)


class Medium(NamedTuple):
    """What the samples of a folder are, with the words that messages use for them."""

    noun: str
    extensions: tuple[str, ...]
    source: str  # the class that opens such a folder
    field: str  # the declaration of such a file, with {} for its origin


IMAGES = Medium("image", IMAGE_EXTENSIONS, "fl.ImageFolder", "image=fl.Image({})")


@dataclass
class Files:
    """Paths relative to the root. `images` are the samples, in torchvision's order."""

    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    def of(self, medium: Medium) -> "Files":
        """The same files, with those of another medium as the samples."""
        found = Files(others=list(self.images))
        for name in sorted(self.others, key=lambda name: name.rpartition("/")[::2]):
            is_sample = name.lower().endswith(medium.extensions)
            (found.images if is_sample else found.others).append(name)
        return found


@dataclass
class Listing:
    """The files at the top of a root, and those below each of its folders, sorted by name."""

    top: Files
    folders: dict[str, Files]
    medium: Medium = IMAGES

    def of(self, medium: Medium) -> "Listing":
        """The same listing, with the files of `medium` as its samples."""
        if medium == self.medium:
            return self
        folders = {name: found.of(medium) for name, found in self.folders.items()}
        return Listing(self.top.of(medium), folders, medium)

    @property
    def filled(self) -> dict[str, list[str]]:
        """The images of the folders that have any."""
        return {name: found.images for name, found in self.folders.items() if found.images}


def list_folder(root: str, ignored: Collection[str] = SYSTEM_NAMES) -> Listing:
    """Leaves out hidden names, `ignored` ones, and links that loop or lead to another split."""
    return _list_remote(root, ignored) if files.is_remote(root) else _Walk(root, ignored).listing()


def neighbours(folder: str) -> list[str]:
    """The subfolders of a folder that the user did not name, and so may be unable to list."""
    try:
        names = files.folders_in(folder) if files.is_remote(folder) else scan(folder).folders
    except DataError:
        return []
    return [name for name in names if name[0] != "." and name not in SYSTEM_NAMES]


@dataclass
class Scan:
    """The sorted names in one local folder. `links` are some of `folders`."""

    folders: list[str]
    links: set[str]
    images: list[str]
    others: list[str]


def scan(folder: str, ignored: Collection[str] = SYSTEM_NAMES) -> Scan:
    """A broken link counts as a file, so that a missing image is named when it is read."""
    folders, links, images, others = [], set(), [], []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if name[0] == "." or name in ignored:
                    continue
                try:
                    is_folder = entry.is_dir()
                except OSError:
                    if not entry.is_symlink():
                        raise
                    is_folder = False
                if is_folder:
                    folders.append(name)
                    if entry.is_symlink():
                        links.add(name)
                elif name.lower().endswith(IMAGE_EXTENSIONS):
                    images.append(name)
                else:
                    others.append(name)
    except OSError as error:
        raise unreadable(error.filename or folder, error) from error
    return Scan(sorted(folders), links, sorted(images), sorted(others))


class _Walk:
    """Links inside the class folders are followed last, and only to what is not listed yet.

    So an image keeps the class of the folder that it lies in, and no web of links is endless.
    """

    def __init__(self, root: str, ignored: Collection[str]) -> None:
        self._root, self._ignored = root, ignored
        self._real_root = os.path.realpath(root)
        self._scans: dict[str, dict[str, Scan]] = {}
        # Each link that is still to follow, and where the folder that holds it really is.
        self._links: list[tuple[str, str]] = []
        # Real folders, each with the class that a link gave it to, or with "" if it needed none.
        self._listed: set[tuple[str, str]] = set()

    def listing(self) -> Listing:
        top = scan(self._root, self._ignored)
        for name in top.folders:
            place = posixpath.join(self._real_root, name)
            if real := self._target(name, self._real_root) if name in top.links else place:
                self._scans[name] = {}
                self._descend(name, real, linked=False)
        for link, holder in self._links:  # which grows meanwhile
            if real := self._target(link, holder):
                self._descend(link, real, linked=True)
        folders = {name: _gathered(scans) for name, scans in self._scans.items()}
        return Listing(Files(top.images, top.others), folders)

    def _descend(self, folder: str, real: str, linked: bool) -> None:
        top = folder.partition("/")[0]
        if linked and not self._listed.isdisjoint([(real, ""), (real, top)]):
            return
        self._listed.add((real, top if linked else ""))
        found = self._scans[top][folder] = scan(posixpath.join(self._root, folder), self._ignored)
        for name in found.folders:
            if name in found.links:
                self._links.append((f"{folder}/{name}", real))
            else:
                self._descend(f"{folder}/{name}", f"{real}/{name}", linked)

    @functools.cached_property
    def _above(self) -> set[str]:
        root = Path(os.path.normpath(self._root))
        return {os.path.realpath(folder) for folder in (root, *root.parents)}

    @functools.cached_property
    def _splits(self) -> list[str]:
        above, name = posixpath.split(os.path.normpath(self._root))
        others = other_splits(name, neighbours(above)) if splits_in(name) else []
        places = (os.path.realpath(posixpath.join(above, other)) for other in others)
        # The root itself may be a link to a part of one.
        return [place for place in places if not _is_within(self._real_root, place)]

    def _target(self, link: str, holder: str) -> str | None:
        """Where a link in the folder `holder` leads, unless it must not be followed."""
        target = os.path.realpath(posixpath.join(self._root, link))
        if any(_is_within(place, target) for place in (holder, *self._above)):
            return None
        for split in self._splits:
            if _is_within(target, split):
                warn(f"{self._root}: the link {link} leads into the split {split} and is left out")
                if "/" not in link and target != split:
                    self._scans[link] = {}  # a class, which keeps its number
                return None
        return target


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _gathered(scans: dict[str, Scan]) -> Files:
    found = Files()
    for folder in sorted(scans):
        found.images += [f"{folder}/{name}" for name in scans[folder].images]
        found.others += [f"{folder}/{name}" for name in scans[folder].others]
    return found


def _list_remote(url: str, ignored: Collection[str]) -> Listing:
    names = sorted(files.names_in(url, depth=None), key=posixpath.split)
    if not names:
        files.status(url)  # a wrong address is not an empty folder
    top, folders, unwanted = Files(), dict[str, Files](), frozenset(ignored)
    for name in names:
        parts = name.split("/")
        if len(parts) > 1 and parts[0] not in unwanted and parts[0] not in folders:
            folders[parts[0]] = Files()
        if unwanted.isdisjoint(parts):
            found = folders[parts[0]] if len(parts) > 1 else top
            (found.images if name.lower().endswith(IMAGE_EXTENSIONS) else found.others).append(name)
    return Listing(top, dict(sorted(folders.items())))
