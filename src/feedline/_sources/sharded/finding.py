"""Finds a source's shards, and the index or the counts that spare it from reading them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from feedline._errors import DataError, warn
from feedline._runtime import files
from feedline._sources.indexing import Shard
from feedline._sources.patterns import expand_all, shards_at
from feedline._sources.sharded.catalogs import (
    Catalog,
    PortableCatalog,
    catalog_beside,
    named_catalog,
)
from feedline._sources.sharded.portable_index import (
    NAME,
    PortableIndex,
    common_folder,
    is_portable_index,
)

# So many remote shards are asked for their size and version, though the index lists them.
_ASKED = 64
# Up to so many samples, a portable index is loaded whole, which makes each read cheaper. For local
# files it makes them much cheaper, since native threads can then do the reading.
_LOADED_WHOLE_IF_REMOTE, _LOADED_WHOLE_IF_LOCAL = 1 << 18, 1 << 24
# Loading a shard's index takes as long as so many of its samples do.
_SAMPLES_PER_SHARD = 256
_SIGNATURE_BYTES = 64


class Found(NamedTuple):
    """A source's shards. With a catalog, they may be read lazily."""

    shards: list[Shard]
    portable: PortableIndex | None = None
    catalog: Catalog | None = None


def find_indexed(
    paths: Any, is_shard: Callable[[str], object], suffixes: str, index: Any, kind: str
) -> Found:
    """Returns the shards that `paths` means, with what the argument `index` means.

    Args:
        suffixes: the names that `is_shard` accepts, in words.
        kind: the format that a portable index must be for.
    """
    locations = expand_all("paths", paths)
    if index is False:
        return Found(shards_at(locations, is_shard, suffixes))
    if index is None or index is True:
        portable = _beside(locations, is_shard, kind, is_required=bool(index))
    elif is_portable_index(
        files.read_start((named := expand_all("index", index))[0], _SIGNATURE_BYTES)
    ):
        if named[1:]:
            raise ValueError(f"index names {len(named)} files; one holds all of a source's shards")
        portable = PortableIndex(named[0], kind)
    else:
        shards = shards_at(locations, is_shard, suffixes)
        return Found(shards, catalog=named_catalog(named, shards))

    if portable is None:
        shards = shards_at(locations, is_shard, suffixes)
        return Found(shards, catalog=catalog_beside(shards) if _are_remote(shards) else None)
    shards = shards_at(locations, is_shard, suffixes, statuses=lambda of: _statuses(portable, of))
    catalog = PortableCatalog.of(portable, shards)
    limit = _LOADED_WHOLE_IF_REMOTE if _are_remote(shards) else _LOADED_WHOLE_IF_LOCAL
    is_large = catalog and catalog.counts.sum() + _SAMPLES_PER_SHARD * len(shards) > limit
    return Found(shards, portable, catalog if is_large else None)


def _are_remote(shards: list[Shard]) -> bool:
    return all(files.is_url(location) for location, _ in shards)


def _statuses(portable: PortableIndex, locations: list[str]) -> list[files.Status]:
    """Takes the sizes of remote shards from the index, if it is right about a sample of them."""
    assumed = list(map(portable.assumed_status, locations))
    step = -(-len(locations) // _ASKED)
    rows = [row for row, status in enumerate(assumed) if not status or row % step == 0]
    asked = dict(zip(rows, files.statuses([locations[row] for row in rows]), strict=True))
    if any(assumed[row] and portable.number_of(locations[row], asked[row]) is None for row in rows):
        return files.statuses(locations)
    return [asked.get(row) or status for row, status in enumerate(assumed)]  # type: ignore[misc]


def _beside(
    locations: list[str], is_shard: Callable[[str], object], kind: str, is_required: bool
) -> PortableIndex | None:
    """Returns the portable index in the shards' folder."""
    first = locations[0]
    is_named = len(locations) > 1 or is_shard(files.without_query(first))
    is_folder = not is_named and files.status(first).is_folder
    beside = files.join(
        first if is_folder else common_folder(locations) or files.parent(first), NAME
    )
    if is_required:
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
