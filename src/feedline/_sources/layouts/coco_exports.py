"""Finds the COCO files of an export, and the images of each."""

import functools
import posixpath
import re
from typing import Any

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.annotated import coco_categories
from feedline._sources.annotated.coco import Coco
from feedline._sources.annotation_files import COCO_KEY
from feedline._sources.layouts.tree import Export, Tree, is_image, split_of_file, stem_of
from feedline._sources.spelling import literal
from feedline._sources.text import read_text_start
from feedline._types import PathLike

_MOST_FILES = 64
_FILE_NAME = re.compile(r'"file_name"\s*:\s*"([^"]+)"')
_USUAL_NAME = re.compile(r"/(annotations/instances_\w+|_annotations\.coco)\.json$")
_OF_OTHER_TASKS = re.compile(r"(captions|person_keypoints|stuff|panoptic|image_info|labels)_.*")


class CocoByFileName(Coco):
    """A COCO file whose images are found by their file names, without their folders.

    Label Studio names the images by their place on its server, and exports them without it.
    """

    def _read(self, *arguments: Any) -> list[str]:
        return list(map(_base_name, super()._read(*arguments)))


def coco_exports(tree: Tree) -> Export | None:
    """The export whose splits are the COCO files in a tree, or None."""
    documents = tree.ending(".json")
    if len(documents) > _MOST_FILES or not tree.images:
        return None
    found = [name for name in documents if _is_coco(tree.at(name))]
    found = [name for name in found if not _OF_OTHER_TASKS.fullmatch(stem_of(name))] or found
    splits: dict[str, str] = {}
    for name in found:
        subset = re.fullmatch(r"instances_(.+)", stem_of(name)) if len(found) > 1 else None
        split = split_of_file(name) or (subset[1] if subset else "")
        if (other := splits.setdefault(split, tree.at(name))) != tree.at(name):
            line = f"fl.open({literal(other)})"
            raise DataError(f"it has several COCO files for a split; open one, as in {line}", other)
    every = sorted(splits.values(), key=lambda file: "train" not in file[len(tree.root) :].lower())
    return {
        split: functools.partial(_opened, file, every) for split, file in splits.items()
    } or None


def _is_coco(file: str) -> bool:
    """Its name counts too, so that a damaged file is reported, and its labels not left out."""
    return bool(_USUAL_NAME.search(file) or COCO_KEY.search(read_text_start(file)))


def _opened(file: str, every: list[str], **options: Any) -> Coco:
    """Opens one split's file. If those in `every` list different categories, names match them."""
    if len(every) > 1 and options.get("classes") is None:
        listed = [coco_categories.listed_in(each, options.get("cache_dir")) for each in every]
        if any(own != listed[0] for own in listed if own):
            names = list(listed[0].values())
            names += dict.fromkeys(n for own in listed for n in own.values() if n not in names)
            options["classes"] = names
    return open_coco(file, **options)


def open_coco(location: str, images: PathLike | None = None, **options: Any) -> Coco:
    """Opens a COCO file, and looks for its images in the usual places unless `images` is given.

    It finds `val2017` from `annotations/instances_val2017.json`, or images beside the file.
    """
    if images is not None:
        return Coco(images, location, **options)
    folder = files.parent(location)
    above = files.parent(folder[:-1])
    stem = stem_of(files.without_query(location))
    splits = dict.fromkeys([stem.rpartition("_")[2], stem.partition("_")[2] or stem])
    usual = [start + split for split in splits for start in (above, f"{above}images/", folder)]
    usual += [f"{folder}images", folder, f"{folder}data", f"{above}images", above]
    named = [
        name.replace("\\\\", "/").replace("\\/", "/")
        for name in _FILE_NAME.findall(read_text_start(location))[:4]
    ]
    for source, names in ((Coco, named), (CocoByFileName, list(map(_base_name, named)))):
        for place in usual:
            if any(files.offers(posixpath.join(place, name)) for name in names):
                return source(place, location, **options)
    # The file may list its images further down, or spell their names with escapes.
    for place in usual[:-1]:
        if files.offers(place) and any(map(is_image, files.names_in(place))):
            return Coco(place, location, **options)
    raise DataError("its images are in none of the usual places; pass images=", location)


def _base_name(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]
