"""Makes a portable index from the indexes of a source's shards."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline._runtime import files
from feedline._runtime.index_cache import Index, from_json
from feedline._sources.indexing import Shard
from feedline._sources.sharded import portable_index
from feedline._sources.sharded.labels import NAME, label_kind
from feedline._sources.sharded.portable_index import Listed
from feedline._sources.sharded.scanner import COUNT, KIND, Scanner, bounds_between, is_in_sequence
from feedline._types import Ints


def index_path(path: Path | None, locations: list[str]) -> Path:
    """Returns where to write the index: `path`, or by default beside the shards."""
    if path is not None:
        if path.exists() and path.suffix != ".index":
            raise FileExistsError(f"{path} exists, and only a file named *.index is replaced")
        return path
    folder = portable_index.common_folder(locations)
    if folder is None or files.is_remote(folder):
        raise ValueError(
            "remote shards need --output FILE; upload that beside them as "
            f"{portable_index.NAME}, or pass it as index="
        )
    return Path(folder, portable_index.NAME)


def write_index(
    path: Path,
    shards: Sequence[Shard],
    counts: Ints,
    scans: Sequence[tuple[Scanner, Mapping[int, Index]]],
) -> None:
    """Writes the index.

    Args:
        counts: how many samples each shard has.
        scans: each scanner that the source used, with what it gave. The last has all shards.
    """
    scanner, indexes = scans[-1]
    names = portable_index.relative_names([location for location, _ in shards])
    listed, bounds = [], {}
    summaries: dict[str, int] = {}
    words: set[Any] = set()
    for number, (name, (_, status)) in enumerate(zip(names, shards, strict=True)):
        index, count, summary = indexes[number], int(counts[number]), -1
        labels = [label for label in from_json(index["labels"]) if label_kind(label)]
        words.update(label if label_kind(label) == NAME else None for label in labels)
        if count == len(index["starts"]) and is_in_sequence(index):
            summary = summaries.setdefault(_summary(scanner, index, labels), len(summaries))
            bounds[number] = bounds_between(index["ends"], status.size)
        largest = max((label for label in labels if type(label) is int), default=0)
        listed.append(Listed(name, status.size, count, summary, largest))
    tables = [(used.options, found) for used, found in scans]
    all_words = sorted(words) if words and None not in words else None
    portable_index.write(path, scanner.name, listed, bounds, tables, all_words)


def _summary(scanner: Scanner, index: Index, labels: list[Any]) -> str:
    """Returns all about a shard that the fields of a source, and their types, depend on."""
    fields = []
    for column, name in enumerate(scanner.fields):
        entries = index["entries"][:, column]
        counts = np.unique(entries[entries[:, KIND] > 0, COUNT]).tolist()
        # The lengths of files and of texts decide no type.
        is_typed = name not in ("image", "label", "text", "json") and len(counts) == 1
        fields.append((np.unique(entries[:, KIND]).tolist(), counts * is_typed))
    forms = {
        (type(label).__name__, len(label) if isinstance(label, list) else 0, _is_whole(label))
        for label in labels
    }
    return repr((sorted(scanner.contents(index)), fields, sorted(forms)))


def _is_whole(label: Any) -> bool:
    """Returns whether a label has only integers, or floats that are whole numbers."""
    if isinstance(label, list):
        return all(type(number) is int for number in label)
    return not isinstance(label, float) or label.is_integer()
