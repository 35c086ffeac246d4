"""Notices a folder that holds several splits of a data set, and is read as one."""

import re
from collections.abc import Iterable, Mapping

from feedline._errors import warn

_SPLITS = ("train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing")


def warn_of_split_files(folder: str, names: Iterable[str]) -> None:
    """For files such as `train-0.parquet` and `test-0.parquet`."""
    first_of: dict[frozenset[str], str] = {}
    for name in names:
        if splits := frozenset(re.findall("[a-z]+", name.lower())).intersection(_SPLITS):
            first_of.setdefault(splits, name)
    if len(first_of) > 1:
        warn(
            f"{folder}: {' and '.join(first_of.values())} are read as one data set; if they belong "
            "to different splits, name the files of one, or a pattern"
        )


def warn_of_split_folders(root: object, images: Mapping[str, list[str]]) -> None:
    """`images` has the paths below `root` for each class folder."""
    filled = {folder: names for folder, names in images.items() if names}
    splits = [folder for folder in filled if re.sub(r"\d+$", "", folder.lower()) in _SPLITS]
    if len(splits) > 1:
        warn(
            f"{root}: {' and '.join(splits)} are taken for classes; if they are splits, name the "
            "folder of one, and otherwise pass classes="
        )
    elif len(filled) == 1 and all(name.count("/") > 1 for name in next(iter(filled.values()))):
        warn(
            f"{root}: {next(iter(filled))} is taken for the only class; if the folders in it are "
            "the classes, name that folder, and otherwise pass classes="
        )
