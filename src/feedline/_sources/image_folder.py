"""A folder of images with a subfolder for each class."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from feedline import _checks
from feedline._errors import DataError, unreadable, warn
from feedline._runtime import files
from feedline._runtime.ranges import FileNames
from feedline._sources.image_files import IMAGE_EXTENSIONS, ClassNumbers, ImageFiles
from feedline._sources.splits import warn_of_split_folders
from feedline._types import PathLike


class NoImages(DataError):
    """A folder that holds something else, or nothing."""


class ImageFolder(ImageFiles):
    """The images below `root/<class>/`, labelled and ordered as torchvision's ImageFolder does.

    An empty class folder keeps its number. A folder that holds only images is one class, named
    after it. Links are followed; hidden files and `__MACOSX` are left out.

    Args:
        classes: the names in label order. Pass the training set's, so that a validation set that
            lacks a class keeps the same numbers.
        skip_other_classes: leave out folders that `classes` does not name. Otherwise they are an
            error.

    Attributes:
        classes: the name of each label.
    """

    def __init__(
        self,
        root: PathLike,
        *,
        classes: Iterable[str] | None = None,
        skip_other_classes: bool = False,
    ) -> None:
        location = files.locate("root", root)
        self.root = location if files.is_remote(location) else Path(location)
        if _checks.boolean("skip_other_classes", skip_other_classes) and classes is None:
            raise ValueError("skip_other_classes needs classes")
        images = images_by_class(location)
        if classes is None:
            _warn_of_numeric_names(list(images))
            warn_of_split_folders(self.root, images)
        numbers = ClassNumbers(images.keys() if classes is None else classes)

        names: list[str] = []
        labels: list[int] = []
        for folder, found in images.items():
            if (label := numbers.get(folder)) is not None:
                names += found
                labels += [label] * len(found)
            elif found and not skip_other_classes:
                raise DataError(
                    f"the class {folder!r} is not in `classes`; add it, "
                    "or pass skip_other_classes=True",
                    self.root,
                )
        if not names:
            raise DataError("it holds no images of any of `classes`", self.root)
        super().__init__(
            FileNames(names, files.join(location, "")), np.array(labels, np.int64), numbers.names
        )


def images_by_class(root: str) -> dict[str, list[str]]:
    """Paths relative to `root`, under the sorted class names."""
    remote = files.is_remote(root)
    images, loose = _remote_images(root) if remote else _local_images(Path(root))
    if not any(images.values()):
        if not loose:
            raise NoImages(f"it holds no images; looked for {' '.join(IMAGE_EXTENSIONS)}", root)
        return {(Path(root) if remote else Path(root).resolve()).name: loose}
    if loose:
        warn(
            f"{root}: {len(loose)} images such as {loose[0]} lie outside the class folders "
            "and are left out"
        )
    return images


def _local_images(root: Path) -> tuple[dict[str, list[str]], list[str]]:
    """Those of each class, and those beside the class folders."""
    folders, loose = _list(root)
    ancestors = frozenset([_identity(root)])
    images = {
        folder: [name for _, names in sorted(_walk(root, folder, ancestors)) for name in names]
        for folder in folders
    }
    return images, loose


def _remote_images(url: str) -> tuple[dict[str, list[str]], list[str]]:
    names = sorted(files.names_in(url, depth=None), key=posixpath.split)
    if not names:
        files.status(url)  # a wrong address is not an empty folder
    images: dict[str, list[str]] = {}
    for name in names:
        found = images.setdefault(name.partition("/")[0] if "/" in name else "", [])
        if name.lower().endswith(IMAGE_EXTENSIONS):
            found.append(name)
    loose = images.pop("", [])
    return dict(sorted(images.items())), loose


def _walk(
    root: Path, folder: str, ancestors: frozenset[tuple[int, int]]
) -> Iterator[tuple[str, list[str]]]:
    identity = _identity(root / folder)
    if identity in ancestors:  # a link to a folder above
        return
    subfolders, images = _list(root / folder)
    yield folder, [f"{folder}/{name}" for name in images]
    for subfolder in subfolders:
        yield from _walk(root, f"{folder}/{subfolder}", ancestors | {identity})


def _list(folder: Path) -> tuple[list[str], list[str]]:
    """The subfolders and the images. A broken link counts as an image, to be named when read."""
    subfolders, images = [], []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if name[0] == "." or name == "__MACOSX":
                    continue
                if entry.is_dir():
                    subfolders.append(name)
                elif name.lower().endswith(IMAGE_EXTENSIONS):
                    images.append(name)
    except OSError as error:
        raise unreadable(error.filename or folder, error) from error
    return sorted(subfolders), sorted(images)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


def _warn_of_numeric_names(names: list[str]) -> None:
    if not all(name.isdecimal() for name in names):
        return
    for label, (name, expected) in enumerate(zip(names, sorted(names, key=int), strict=True)):
        if name != expected:
            warn(
                f"the class folders have numeric names but sort as text, so {name!r} gets label "
                f"{label}; for numeric order pass classes=sorted(names, key=int)"
            )
            return
