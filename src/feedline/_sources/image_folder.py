"""A folder of images with a subfolder for each class."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from feedline import _checks
from feedline._errors import DataError, warn
from feedline._runtime import files
from feedline._runtime.ranges import FileNames
from feedline._sources.annotation_files import refuse_unused_labels
from feedline._sources.class_names import order_in
from feedline._sources.folder_classes import classes_of
from feedline._sources.folder_listing import Listing, list_folder
from feedline._sources.image_files import ClassNumbers, ImageFiles
from feedline._types import Ints, PathLike


class NoImages(DataError):
    """Raised for a folder that is empty, or holds only other files than images."""


class ImageFolder(ImageFiles):
    """The images below `root/<class>/`, labelled and ordered as torchvision's ImageFolder does.

    An empty class folder keeps its number. A folder that holds only images is one class, named
    after it. Hidden files and system folders are left out. A layout that can be read in two ways,
    such as a root of splits, raises DataError with the line that settles it.

    Args:
        root: a local folder, a zip archive or a URL.
        classes: the names in label order. Pass the training set's, so that a validation set that
            lacks a class keeps the same numbers. "numeric" or "text" numbers the folders from 0,
            in the order of their names as numbers or as text.
        skip_other_classes: leave out folders that `classes` does not name, and images beside the
            folders. Otherwise such a folder is an error.

    Attributes:
        classes: the name of each label.
    """

    def __init__(
        self,
        root: PathLike,
        *,
        classes: Iterable[str] | Literal["numeric", "text"] | None = None,
        skip_other_classes: bool = False,
    ) -> None:
        location = files.locate("root", root)
        self.root = location if files.is_remote(location) else Path(location)
        order = order_in(classes)
        numbers = None if classes is None or order else ClassNumbers(classes)
        if _checks.boolean("skip_other_classes", skip_other_classes) and numbers is None:
            raise ValueError("skip_other_classes needs classes, as a list of names")
        listing = list_folder(location).of(self._medium)
        images = _by_class(location, listing)
        if numbers is None:
            # First, since a folder of annotations is better named as that than as a stray class.
            refuse_unused_labels(location, listing, list(images))
            names = classes_of(location, listing, order) if listing.filled else list(images)
            numbers = ClassNumbers(names)
        if not skip_other_classes:
            _refuse_other_classes(location, listing, images, numbers)
            _warn_of_loose_images(location, listing)
        super().__init__(*_labelled(location, images, numbers), numbers.names)


def unchecked_folder(root: PathLike) -> ImageFiles:
    """Opens a folder as rocAL does: every visible subfolder is a class, in the order of text."""
    location = files.locate("root", root)
    listing = list_folder(location, ignored=["__MACOSX"])
    images = _by_class(location, listing)
    _warn_of_loose_images(location, listing)
    return ImageFiles(*_labelled(location, images, ClassNumbers(list(images))), list(images))


def images_by_class(root: str) -> dict[str, list[str]]:
    """The images of each class folder, as paths relative to `root`, with the classes sorted."""
    listing = list_folder(root)
    _warn_of_loose_images(root, listing)
    return _by_class(root, listing)


def _by_class(root: str, listing: Listing) -> dict[str, list[str]]:
    if listing.filled:
        return {name: found.images for name, found in listing.folders.items()}
    if not listing.top.images:
        noun, extensions = listing.medium.noun, " ".join(listing.medium.extensions)
        raise NoImages(f"it holds no {noun}s; looked for {extensions}", root)
    return {
        (Path(root) if files.is_remote(root) else Path(root).resolve()).name: listing.top.images
    }


def _labelled(
    root: str, images: Mapping[str, list[str]], numbers: ClassNumbers
) -> tuple[FileNames, Ints]:
    names: list[str] = []
    labels: list[int] = []
    for folder, found in images.items():
        if (label := numbers.get(folder)) is not None:
            names += found
            labels += [label] * len(found)
    if not names:
        raise DataError("it holds no samples of any of `classes`", root)
    return FileNames(names, files.join(root, "")), np.array(labels, np.int64)


def _refuse_other_classes(
    root: str, listing: Listing, images: Mapping[str, list[str]], numbers: ClassNumbers
) -> None:
    for folder, found in images.items():
        if found and numbers.get(folder) is None:
            remedy = (
                "add it, or pass skip_other_classes=True"
                if listing.filled
                else f"its {listing.medium.noun}s lie in no class folders, so leave `classes` out"
            )
            raise DataError(f"the class {folder!r} is not in `classes`; {remedy}", root)


def _warn_of_loose_images(root: str, listing: Listing) -> None:
    if listing.filled and (loose := listing.top.images):
        warn(
            f"{root}: {len(loose)} {listing.medium.noun}s such as {loose[0]} lie outside the class "
            "folders and are left out"
        )
