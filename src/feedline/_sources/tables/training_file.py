"""Finds the training files that a validation or test file belongs to."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from feedline._runtime import files
from feedline._sources.splits import splits_in, training_splits
from feedline._sources.tables.plain_file import PlainFile


def training_shards(held_out: Sequence[PlainFile]) -> list[str]:
    """The local training files whose name or folder differs from these files' only by its split."""
    found: list[Path] = []
    if not files.is_remote(held_out[0].origin):
        with contextlib.suppress(OSError):
            path = Path(held_out[0].origin)
            found = _namesakes(path, path.parent) if splits_in(path.name) else []
            found = found or _in_training_folder(path)
    own = {file.origin for file in held_out}
    return [] if own.intersection(map(str, found)) else list(map(str, found))


def _in_training_folder(path: Path) -> list[Path]:
    if not splits_in(path.parent.name):
        return []
    above = path.parent.parent
    folders = [one.name for one in above.iterdir() if one.is_dir()]
    for folder in training_splits(path.parent.name, sorted(folders)):
        same = above / folder / path.name
        return [same] if same.is_file() else _namesakes(path, above / folder)
    return []


def _namesakes(path: Path, folder: Path) -> list[Path]:
    """All training shards in a folder that match a file, since any one shard may lack a class."""
    names = [one.name for one in folder.iterdir() if one.suffix == path.suffix and one.is_file()]
    unnumbered = re.sub(r"\d+", "", path.name)
    return [folder / name for name in training_splits(unnumbered, sorted(names))]
