"""Recognises images with masks, in folders side by side or in one, and finds their templates."""

import collections
import functools
import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from feedline._errors import DataError
from feedline._fields.image import Image
from feedline._fields.mask import Mask
from feedline._sources.class_names import MOST_CLASSES, in_label_order
from feedline._sources.image_files import ClassNumbers
from feedline._sources.layouts.matched_files import Files
from feedline._sources.layouts.palettes import (
    Color,
    Palette,
    colors_in,
    has_colors_of,
    is_painted,
    palette_in,
)
from feedline._sources.layouts.templates import Template, escaped
from feedline._sources.layouts.tree import Export, Tree, by_folder, splits_beside, spread, stem_of
from feedline._sources.spelling import literal
from feedline._sources.splits import split_of
from feedline._sources.text import read_lines

_SPLIT = r"(?:(?<![a-z])|(?<=train)|(?<=val)|(?<=test))"
_IMAGE_WORDS = r"(?:jpe?g|png|left)?_?(?:image|img|photo|input|rgb|sat)s?(?:8bit)?"
_MASK_WORDS = (
    r"(?:mask|label|trimap|annotation|annot|ann|gt|ground[_ ]?truth|target|seg)s?(?:fine|coarse)?"
    r"|segmentations?(?:_?class)?|seg_?maps?|labelids"
)
_OF_IMAGES = re.compile(rf"(?i){_SPLIT}(?:{_IMAGE_WORDS})(?![a-z])")
_OF_MASKS = re.compile(rf"(?i){_SPLIT}(?:{_MASK_WORDS})(?![a-z])")
_AFFIXES = re.compile(rf"(?i)((?:{_IMAGE_WORDS})[-_.]?(?=\d))?(.+?)([-_.](?:{_IMAGE_WORDS}))?")
_MASK_SUFFIX = re.compile(rf"(?i).+[-_.](?:{_MASK_WORDS})")
# Colours are numbered without a list only where reading all masks takes a moment.
_MOST_SCANNED, _MOST_COLORS = 2000, 64


class _Pairing(NamedTuple):
    """The templates of one split. A test split may have no masks."""

    image: str
    mask: str | None


def names_content(folder: str) -> bool:
    """Whether a folder is named for what its files are, such as `images` or `train_masks`."""
    return _place(folder) != (folder.lower(),)


def mask_folders(tree: Tree) -> Export | None:
    """The export for images with masks, or None."""
    folders = by_folder(tree.images)
    masks: dict[tuple[str, ...], list[str]] = {}
    for folder in filter(_OF_MASKS.search, folders):
        masks.setdefault(_place(folder), []).append(folder)
    splits: dict[str, list[str]] = {}
    for folder in (folder for folder in folders if not _OF_MASKS.search(folder)):
        splits.setdefault(split_of(folder), []).append(folder)
    pairings = {split: _pairing(own, folders, masks, tree.root) for split, own in splits.items()}
    found = {split: each for split, each in pairings.items() if each and (each.mask or split)}
    if not (templates := [each.mask for each in found.values() if each.mask]):
        return None
    return {
        split: functools.partial(_opened, tree, each, templates) for split, each in found.items()
    }


def _place(folder: str) -> tuple[str, ...]:
    """What is left of a folder's path without the words for images and masks."""
    parts = (_OF_MASKS.sub("", _OF_IMAGES.sub("", part)) for part in folder.split("/"))
    return tuple(
        filter(None, (re.sub(r"(?i)^[-_ ]*(dir$)?|[-_ ]+$", "", p).lower() for p in parts))
    )


def _pairing(
    own: list[str],
    folders: dict[str, list[str]],
    masks: dict[tuple[str, ...], list[str]],
    root: str,
) -> _Pairing | None:
    """The templates for one split, or None. Raises DataError if an image has several masks.

    Args:
        own: the split's folders of images.
        folders: the images in each folder of the tree.
        masks: the folders of masks, under what `_place` leaves of their paths.
    """
    pairs = [(folder, other) for folder in own for other in masks.get(_place(folder), ())]
    if not pairs:  # Roboflow keeps a.jpg and a_mask.png in one folder
        marked = (
            f
            for f in own
            if any(
                _MASK_SUFFIX.fullmatch(stem_of(n)) for n in [*spread(folders[f]), *folders[f][1:2]]
            )
        )
        pairs = [(folder, folder) for folder in marked]
    if not pairs:
        names = [name for folder in own for name in folders[folder]]
        shape = _shape(own)
        return None if shape is None else _Pairing(f"{shape}{{id}}{_extension(names)}", None)
    image_folder, mask_folder = pairs[0]
    images, partners = folders[image_folder], folders[mask_folder]
    if image_folder == mask_folder:
        partners = [name for name in images if _MASK_SUFFIX.fullmatch(stem_of(name))]
        images = sorted(set(images).difference(partners))
    if not (forms := _forms(images, partners)):
        return None
    is_one_each = len(dict(pairs)) == len(pairs)
    shapes = [_shape(side) for side in zip(*(pairs if is_one_each else pairs[:1]), strict=True)]
    if shapes[0] is None or shapes[1] is None:
        return None
    choices = [
        _Pairing(
            f"{shapes[0]}{image}{_extension(images)}", f"{shapes[1]}{mask}{_extension(partners)}"
        )
        for image, mask in forms
    ]
    if len(choices) > 1 or not is_one_each:
        others = [each.mask for each in choices] if is_one_each else [m for _, m in pairs[:4]]
        raise DataError(
            f"its images have several masks each ({', '.join(map(str, others))}); choose, as in "
            f"{_line(root, choices[0])}",
            root,
        )
    return choices[0]


def _shape(folders: Iterable[str]) -> str | None:
    """One template for some folders, with a key for each level at which they differ."""
    paths = [folder.split("/") for folder in folders]
    if len(set(map(len, paths))) > 1:
        return None
    keys = (f"{{folder{number or ''}}}" for number in range(len(paths[0])))
    levels = zip(*paths, strict=True)
    parts = [escaped(level[0]) if len(set(level)) == 1 else next(keys) for level in levels]
    return "".join(f"{part}/" for part in parts if part)


def _forms(images: list[str], masks: list[str]) -> list[tuple[str, str]]:
    """The templates for an image's and its mask's name that hold for most of the images."""
    stems, some = list(map(stem_of, masks)), spread(images)
    votes = collections.Counter[tuple[str, str]]()
    for found in filter(None, map(_AFFIXES.fullmatch, map(stem_of, some))):
        start, id_, end = found.groups("")
        for before, _, after in (stem.partition(id_) for stem in stems if id_ in stem):
            is_word = before in ("", start) or _OF_MASKS.fullmatch(before.rstrip("-_."))
            if is_word and re.fullmatch(r"([-_.][^\W\d].*)?", after):
                form = f"{escaped(start)}{{id}}{escaped(end)}"
                votes[form, f"{escaped(before)}{{id}}{escaped(after)}"] += 1
    return [form for form, count in votes.items() if 2 * count >= len(some)]


def _extension(names: list[str]) -> str:
    found = {posixpath.splitext(name)[1] for name in names}
    return found.pop() if len(found) == 1 else ".*"


def _line(root: str, pairing: _Pairing, kind: str = "Mask", more: str = "") -> str:
    """The call of fl.Files to paste."""
    image, mask = map(literal, pairing)
    return f"fl.Files({literal(root)}, image=fl.Image({image}), mask=fl.{kind}({mask}{more}))"


def _opened(
    tree: Tree, pairing: _Pairing, templates: list[str], classes: Iterable[str] | None = None
) -> Files:
    """Opens the images and masks of one split.

    Args:
        templates: those of the masks of all splits, across which colours are numbered.
        classes: the names of the masks' values.
    """
    if pairing.mask is None:
        return Files(tree.root, image=Image(pairing.image))
    if pairing.mask.lower().endswith((".jpg", ".jpeg")):
        raise DataError(
            "its masks are JPEG files, whose levels are not exact; to threshold them yourself, "
            f"read them as {_line(tree.root, pairing, 'Raster')}",
            tree.root,
        )
    palette, colors = palette_in(tree) or _pixel_values(tree), None
    masks = [
        file for text in templates for file in Template(text, Image._extensions).matches(tree.root)
    ]
    some = spread(masks)
    if any(map(is_painted, some)) or (palette and has_colors_of(palette.colors, some)):
        palette = palette if palette and palette.colors else _found_colors(tree, pairing, masks)
        colors = palette.colors
    source = Files(tree.root, image=Image(pairing.image), mask=Mask(pairing.mask, colors=colors))
    source.classes = ClassNumbers(classes).names if classes else palette.names if palette else []
    return source


def _pixel_values(tree: Tree) -> Palette | None:
    """The names in Roboflow's _classes.csv, whose rows are like `1, road`."""
    for name in tree.ending("_classes.csv")[:1]:
        rows = filter(None, (re.fullmatch(r"(\d+),(.+)", row) for row in read_lines(tree.at(name))))
        names = {int(row[1]): row[2].strip() for row in rows if int(row[1]) < MOST_CLASSES}
        return Palette(in_label_order(names), {})
    return None


def _found_colors(tree: Tree, pairing: _Pairing, masks: list[str]) -> Palette:
    """Numbers the colours of all splits in sorted order, as class folders are by their names."""
    is_whole = len(masks) <= _MOST_SCANNED and not splits_beside(tree.root)
    found: set[Color] = set()
    for file in masks if is_whole else spread(masks):
        if len(found) <= _MOST_COLORS:
            found |= colors_in(file, _MOST_COLORS + 1)
    colors = sorted(found)
    if not is_whole or len(colors) > _MOST_COLORS:
        listed = f", colors={colors if len(colors) <= _MOST_COLORS else '[...]'}"
        raise DataError(
            "its masks are painted, and no labelmap.txt says which class each colour is; list all "
            f"colours in class order, as in {_line(tree.root, pairing, more=listed)}",
            tree.root,
        )
    names = ["#{:02x}{:02x}{:02x}".format(*color) for color in colors]
    return Palette(names, {color: label for label, color in enumerate(colors)})
