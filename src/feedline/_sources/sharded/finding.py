"""Finds a source's shards, and the portable index that spares it from reading them."""

from collections.abc import Callable
from typing import Any

from feedline._errors import DataError, warn
from feedline._runtime import files
from feedline._sources.patterns import expand_all, shards_at
from feedline._sources.sharded.portable_index import NAME, PortableIndex, common_folder

# So many remote shards are asked for their size and version, though the index lists them.
_ASKED = 64


def find_indexed(
    paths: Any, is_shard: Callable[[str], object], suffixes: str, index: Any, kind: str
) -> tuple[list[tuple[str, files.Status]], PortableIndex | None]:
    """`find_shards`, with the index that the argument `index` means."""
    locations = expand_all("paths", paths)
    portable = _open(index, locations, is_shard, kind)
    if portable is None:
        return shards_at(locations, is_shard, suffixes), None

    def statuses(wanted: list[str]) -> list[files.Status]:
        assumed = list(map(portable.assumed_status, wanted))
        step = -(-len(wanted) // _ASKED)
        rows = [row for row, status in enumerate(assumed) if not status or row % step == 0]
        asked = dict(zip(rows, files.statuses([wanted[row] for row in rows]), strict=True))
        if any(assumed[row] and not portable.describes(wanted[row], asked[row]) for row in rows):
            return files.statuses(wanted)
        return [asked.get(row) or status for row, status in enumerate(assumed)]  # type: ignore[misc]

    return shards_at(locations, is_shard, suffixes, statuses=statuses), portable


def _open(
    index: Any, locations: list[str], is_shard: Callable[[str], object], kind: str
) -> PortableIndex | None:
    if index is False:
        return None
    if index is not None and index is not True:
        return PortableIndex(files.locate("index", index), kind)
    first = locations[0]
    is_named = len(locations) > 1 or is_shard(files.without_query(first))
    is_folder = not is_named and files.status(first).is_folder
    beside = files.join(
        first if is_folder else common_folder(locations) or files.parent(first), NAME
    )
    if index:
        return PortableIndex(beside, kind)
    try:
        if not files.offers(beside):
            return None
    except DataError as error:  # under a name that the user has given
        raise type(error)(error.cause, first) from None
    try:
        return PortableIndex(beside, kind)
    except DataError as error:
        warn(f"{error}. The shards are read instead")
        return None
