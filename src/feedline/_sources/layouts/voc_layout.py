"""Finds the splits, images and annotation files of a data set in Pascal VOC's layout."""

import re
from typing import NamedTuple

from feedline._errors import DataError
from feedline._sources.layouts.tree import Tree, by_split, spread, stem_of, without_extension
from feedline._sources.spelling import literal
from feedline._sources.text import read_lines, read_text_start

CLASS_MAPS, OBJECT_MAPS = "SegmentationClass", "SegmentationObject"
VOC_FOLDERS = ("ImageSets", "JPEGImages", "Annotations", CLASS_MAPS, OBJECT_MAPS)

# Folders named for their content separate a sample's files, and are no part of its name.
_CONTENT_FOLDER = re.compile(
    r"(?i)(?<![^/])((jpeg|png)?_?(image|img)s?|annot\w*|anns?|labels?|xmls?)/"
)


class VocSample(NamedTuple):
    """The files of one sample, as paths within the data set.

    `annotation` is "" if the image needs none. A file that it does need may be missing.
    """

    name: str
    image: str
    annotation: str


def holds_voc(tree: Tree) -> bool:
    """Whether a tree has VOC's folders, or images with XML files in VOC's format."""
    if {"ImageSets", "JPEGImages"} <= set(tree.folders):
        return True
    if not (documents := tree.ending(".xml")):
        return False
    stems = set(map(stem_of, tree.images))
    some = spread([name for name in documents if stem_of(name) in stems])
    starts = (read_text_start(tree.at(name)) for name in some)
    return any(re.search(r"<annotation[\s>]", start) for start in starts)


def voc_root(tree: Tree) -> Tree:
    """The tree of the data set itself, which VOC's archives keep in VOCdevkit/VOC2012."""
    roots = sorted(
        {name.partition("/ImageSets/")[0] for name in tree.names if "/ImageSets/" in name}
    )
    if "ImageSets" in tree.folders or not roots:
        return tree
    if len(roots) > 1:
        line = f"fl.Voc({literal(tree.at(roots[0]))})"
        raise DataError(f"it holds {' and '.join(roots)}; open one, as in {line}", tree.root)
    return tree.below(roots[0])


def voc_splits(tree: Tree, with_maps: bool) -> dict[str, list[VocSample]]:
    """The samples of each split. `with_maps` prefers the lists in ImageSets/Segmentation."""
    pictures = [name for name in tree.images if not name.startswith("Segmentation")]
    images, documents = _by_name(pictures, tree), _by_name(tree.ending(".xml"), tree)
    if not (lists := _lists(tree, with_maps)):
        names = {image: name for name, image in images.items()}
        return {
            split: [VocSample(names[i], i, documents.get(names[i], "")) for i in inside]
            for split, inside in by_split(pictures).items()
        }
    splits = {}
    for split, file in lists.items():
        lines = (line.strip().replace("\\", "/") for line in read_lines(tree.at(file)))
        listed = [
            _listed_name(line, images) for line in lines if line.strip("\x1a") and line[:2] != "# "
        ]
        # A test split comes without annotations. In any other, one that is missing is a fault.
        is_annotated = any(name in documents for name in listed)
        splits[split] = [
            VocSample(
                name,
                images.get(name, f"JPEGImages/{name}.jpg"),
                documents.get(name, f"Annotations/{name}.xml" * is_annotated),
            )
            for name in listed
        ]
    return splits


def stray_annotations(tree: Tree) -> list[str]:
    """The locations of the XML files that have no image."""
    names = set(map(_name_of, tree.images))
    return [tree.at(file) for file in tree.ending(".xml") if _name_of(file) not in names]


def _listed_name(line: str, images: dict[str, str]) -> str:
    spellings = (line, without_extension(line), line.split()[0])
    return next((name for name in spellings if name in images), line)


def _lists(tree: Tree, with_maps: bool) -> dict[str, str]:
    """The file in ImageSets that lists each split."""
    for folder in ("Segmentation/",) * with_maps + ("Main/", "Segmentation/", ""):
        pattern = re.compile(rf"ImageSets/{folder}([^/]+)\.txt")
        found = {match[1]: match[0] for match in map(pattern.fullmatch, tree.names) if match}
        # Beside train.txt, a list such as cat_train.txt says which images show one class.
        splits = {
            name: file
            for name, file in found.items()
            if not any(name.endswith(f"_{other}") for other in found)
        }
        if splits:
            return splits
    return {}


def _name_of(file: str) -> str:
    """The name that an image and its XML file share."""
    return _CONTENT_FOLDER.sub("", without_extension(file))


def _by_name(names: list[str], tree: Tree) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in names:
        if (other := found.setdefault(_name_of(name), name)) != name:
            raise DataError(f"{other} and {name} would be one sample; remove one", tree.root)
    return found
