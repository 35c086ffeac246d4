"""Notices a folder that holds several splits of a data set, and is read as one."""

import re
from collections.abc import Iterable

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
