"""Numbers the class folders of a root, or refuses a layout that can be read in two ways."""

import os
import posixpath
import re
from pathlib import Path

from feedline._codecs.audio.samples import AUDIO_EXTENSIONS
from feedline._codecs.extensions import VIDEO_EXTENSIONS
from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.class_names import ORDERS, in_order, is_numeral
from feedline._sources.folder_listing import IMAGES, Files, Listing, Medium, list_folder, neighbours
from feedline._sources.image_files import composed
from feedline._sources.spelling import literal
from feedline._sources.splits import sibling_splits, splits_in, training_splits, words_in

_IMAGES = re.compile(r"(?i)(jpe?g|png)?_?(image|img)s?")
_MASKS = re.compile(
    r"(?i)(mask|label|trimap|ann|annot|annotation|gt|ground_?truth|seg)s?|segment.*"
)
# The files in which labelling tools describe a whole data set.
_DESCRIPTION = re.compile(
    r"(?i)(.*/)?(data(set)?\.ya?ml|obj\.data|_annotations\.[\w.]+|_classes\.csv|_darknet\.labels"
    r"|instances_\w+\.json|ImageSets/.+)"
)
_MOST_SPLITS = 4


def classes_of(root: str, listing: Listing, order: str | None) -> list[str]:
    """The class folders' names in label order. Raises DataError for an ambiguous layout.

    Args:
        order: one of ORDERS, if the user has chosen one.
    """
    names = [name for name, found in listing.folders.items() if found.images or not found.others]
    words = [name for name in names if not is_numeral(name)]
    # The lines to paste must name some order, and by value is the likelier one.
    names = in_order(names, "text" if words else order or "numeric")
    _refuse_wrong_level(root, listing, names)
    _refuse_strays(root, listing, names)
    if order == "numeric" and words:
        raise DataError(
            f'the class folder {words[0]!r} is not a number; pass classes="text", or a list', root
        )
    _refuse_missing_classes(root, names, order, listing.medium)
    if order is None and names != sorted(names):
        label, name = next((i, name) for i, name in enumerate(sorted(names)) if name != names[i])
        raise DataError(
            f"the class folders are numbers, and {name!r} is class {names.index(name)} by value "
            f'but class {label} as text, as torchvision sorts; pass classes="numeric" or '
            'classes="text"',
            root,
        )
    return names


def _refuse_wrong_level(root: str, listing: Listing, names: list[str]) -> None:
    """Raises DataError if the folders are splits, masks or whole data sets, and not classes."""
    filled, medium = listing.filled, listing.medium

    def refusal(cause: str, instead: str) -> DataError:
        return DataError(
            f"{cause}; {instead}. To keep these folders as the classes, "
            f"pass classes={literal(names)}",
            root,
        )

    def opening(folder: str) -> str:
        others = (name for found in listing.folders.values() for name in found.others)
        usual = (f"annotations/instances_{folder}.json", f"{folder}/_annotations.coco.json")
        if coco := next((name for name in others if name in usual), None):
            return f"fl.open({literal(files.join(root, coco))})"
        return f"{medium.source}({literal(files.join(root, folder))})"

    if splits := sibling_splits(listing.folders) or _splits_by_content(filled):
        first = min(splits, key=lambda name: (name not in filled, "train" not in splits_in(name)))
        cause = f"{' and '.join(splits)} are splits, not classes"
        raise refusal(cause, f"open one, as in {opening(first)}")
    first, images = next(iter(filled.items()))
    if len(filled) == 1 and all(name.count("/") > 1 for name in images) and len(_inner(images)) > 1:
        cause = f"{first} would be the only class, and it holds folders"
        raise refusal(cause, f"open {opening(first)}")
    if all(len(_inner(own)) > 1 and sibling_splits(_inner(own)) for own in filled.values()):
        splits = sibling_splits(_inner(images))
        split = min(splits, key=lambda name: "train" not in splits_in(name))
        line = _one_split(root, f"{split}/*{posixpath.splitext(images[0])[1]}", medium)
        cause = f"each class folder holds the splits {' and '.join(splits)}, which would be mixed"
        raise refusal(cause, f"open one, as in {line}")
    pictures, masks = (list(filter(kind.fullmatch, filled)) for kind in (_IMAGES, _MASKS))
    if pictures and masks:
        cause = f"{pictures[0]} and {masks[0]} are images and their masks, not classes"
        image, mask = (literal(f"{found[0]}/{{id}}.*") for found in (pictures, masks))
        line = f"fl.Files({literal(root)}, image=fl.Image({image}), mask=fl.Mask({mask}))"
        raise refusal(cause, f"pair them by their names, as in {line}")
    for name in filled if len(filled) > 1 else ():
        if sign := _sign_of_data_set(listing.folders[name]):
            cause = f"{name} holds {sign}, so it seems to be a data set of its own, not a class"
            raise refusal(cause, f"open one, as in fl.open({literal(files.join(root, name))})")


def _one_split(root: str, pattern: str, medium: Medium) -> str:
    """The line that opens the files which fit `pattern` in each class folder."""
    if medium == IMAGES:
        paths = f"sorted(pathlib.Path({literal(root)}).glob({literal(f'*/{pattern}')}))"
        return f"fl.ImageList((p, p.parts[-3]) for p in {paths})"
    field = medium.field.format(literal(f"{{label}}/{pattern}"))
    return f"fl.Files({literal(root)}, {field}, label=fl.Label())"


def _sign_of_data_set(found: Files) -> str | None:
    """A file which shows that a folder has its own labels, if there is one.

    A file beside each image is no such sign, since class folders often have boxes or captions too.
    """
    if description := next(filter(_DESCRIPTION.fullmatch, found.others), None):
        return description
    if found.images[-1].count("/") < 2:  # no subfolders, as in most class folders
        return None
    examples = {name.rpartition("/")[0]: name for name in [*found.images, *found.others]}
    parts = {part: name for folder, name in examples.items() for part in folder.split("/")[1:]}
    labels = [name for part, name in parts.items() if _MASKS.fullmatch(part)]
    return labels[0] if labels and any(map(_IMAGES.fullmatch, parts)) else None


def _inner(images: list[str]) -> set[str]:
    """The names of a class folder's subfolders. Most have none, which its last image shows."""
    if images[-1].count("/") < 2:
        return set()
    return {name.split("/", 2)[1] for name in images if name.count("/") > 1}


def _splits_by_content(filled: dict[str, list[str]]) -> list[str]:
    """A folder that is named like a split, with those that hold the same class folders."""
    for name in filter(splits_in, filled if len(filled) <= _MOST_SPLITS else ()):
        inner = _inner(filled[name])
        alike = [other for other, images in filled.items() if len(inner & _inner(images)) > 1]
        if len(alike) > 1:
            return alike
    return []


def _refuse_strays(root: str, listing: Listing, names: list[str]) -> None:
    """Raises DataError for folders without images, broken links, and many images in no class."""
    remedy, noun = f"pass classes={literal(names)}", listing.medium.noun
    for name, found in listing.folders.items():
        if found.others and not found.images:
            raise DataError(
                f"the folder {name!r} holds no {noun}, only files such as {found.others[0]}, and "
                f"as a class it would take a number; to leave it out, {remedy}",
                root,
            )
    for name in listing.top.others:
        link = Path(root, name)
        if not link.suffix and link.is_symlink() and not os.path.exists(link):  # noqa: PTH110
            raise DataError(
                f"the link {name!r} leads nowhere, and may be a class; mend it, or {remedy}", root
            )
    loose, sizes = listing.top.images, list(map(len, listing.filled.values()))
    # A cover picture is plainly no sample, but a class's worth of images may be.
    if len(loose) > 1 and (len(sizes) == 1 or len(loose) * len(sizes) > sum(sizes)):
        pattern = files.join(root, f"*{posixpath.splitext(loose[0])[1]}")
        raise DataError(
            f"{len(loose):,} {noun}s such as {loose[0]} lie outside the class folders; open them "
            f"with fl.open({literal(pattern)}), or to leave them out, {remedy}, "
            "skip_other_classes=True",
            root,
        )


def _refuse_missing_classes(root: str, names: list[str], order: str | None, medium: Medium) -> None:
    """Raises DataError if a held-out split would number its classes unlike the training split."""
    own = set(map(composed, names))
    siblings = {
        folder: {composed(name): name for name in neighbours(folder)}
        for folder in _training_folders(root)
    }
    if any(theirs.keys() == own for theirs in siblings.values()):
        return
    for folder, theirs in siblings.items():
        if not own < theirs.keys():
            continue
        numeric = all(map(is_numeral, theirs))
        orders = [order or each for each in ORDERS] if numeric else ["text"]
        for each in dict.fromkeys(orders):
            ranked = list(map(composed, in_order(theirs.values(), each)))
            before = ranked[: max(map(ranked.index, own))]
            lacking = (theirs[name] for name in before if name not in own)
            classes = (name for name in lacking if _is_class(files.join(folder, name), medium))
            if missing := next(classes, None):
                needs_order = numeric and in_order(theirs, "numeric") != sorted(theirs)
                option = f", classes={literal(order or 'numeric')}" if needs_order else ""
                raise DataError(
                    f"it lacks the class {missing!r} of {folder}, so its classes would get other "
                    f"numbers; pass classes={medium.source}({literal(folder)}{option}).classes",
                    root,
                )


def _training_folders(root: str) -> list[str]:
    """The training folders that belong to a held-out one.

    They are `train` for `val`, `train/images` for `val/images`, and `train/train` for `val/val`.
    """
    place = root.rstrip("/") if files.is_remote(root) else os.path.normpath(root)
    above, name = posixpath.split(place)
    higher, outer = posixpath.split(above)

    def training(folder: str, split: str) -> list[str]:
        return training_splits(split, neighbours(folder)) if splits_in(split) else []

    if beside := training(above, name):
        return [files.join(above, other) for other in beside]
    return [
        files.join(higher, f"{other}/{other if words_in(name) == words_in(outer) else name}")
        for other in training(higher, outer)
    ]


def _is_class(folder: str, medium: Medium) -> bool:
    """Whether a folder would be a class: it holds samples, is empty, or cannot be listed."""
    try:
        listing = list_folder(folder).of(medium)
    except DataError:
        return True
    parts = [listing.top, *listing.folders.values()]
    others = [name.lower() for part in parts for name in part.others]
    has_media = any(name.endswith(VIDEO_EXTENSIONS + AUDIO_EXTENSIONS) for name in others)
    return any(part.images for part in parts) or has_media or not others
